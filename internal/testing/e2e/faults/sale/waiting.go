package sale

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	// Nobody takes up an offer, so these units pass from waiter to waiter.
	scarceStock = 2
	// firstWaiters last for ten seconds, so that a fault finds a list even where the buyers are slow to join.
	firstWaiters = 100
)

func waitingOrder(catalog, id string) *inventoryv1.ReserveRequest {
	return &inventoryv1.ReserveRequest{
		Catalog: catalog, ReservationId: id, BuyerId: id, Items: []*inventoryv1.Item{{Sku: scarceSKU, Quantity: 1}},
		Hold: durationpb.New(lapseTime), Wait: durationpb.New(24 * time.Hour),
	}
}

// wait joins the waiting list. Now and then it first releases the buyer's previous wait, which may have become an offer.
func (b *buyer) wait(id string) {
	if b.waiting != "" && b.rand.IntN(3) == 0 {
		b.leave(b.waiting)
	}
	_, answered := b.record(input{action: wait}, func(ctx context.Context, api service, isRetry bool) (output, error) {
		request := waitingOrder(b.catalog.name, id)
		request.IsRetry = isRetry
		_, err := api.Reserve(ctx, request)
		return output{}, err
	})
	if answered {
		b.waiting = id
		b.catalog.promise(id, inventoryv1.State_STATE_EXPIRED)
	}
}

func (b *buyer) leave(id string) {
	b.record(input{action: leave}, func(ctx context.Context, api service, _ bool) (output, error) {
		answer, err := api.Release(ctx, &inventoryv1.ReleaseRequest{Catalog: b.catalog.name, ReservationId: id})
		if err == nil {
			b.catalog.promise(id, answer.GetReservation().GetState())
		}
		return output{}, err
	})
}

// serveAllWaiters adds a unit for everyone, so that a place that was lost shows as a missing offer.
func (s *Sale) serveAllWaiters(c *catalog) {
	must(s, func(ctx context.Context, api service) (*inventoryv1.AdjustStockResponse, error) {
		return api.AdjustStock(ctx, &inventoryv1.AdjustStockRequest{Catalog: c.name, Sku: scarceSKU, RequestId: "for all", Delta: spareStock})
	})
	proctest.Eventually(s.t, "the waiting list to empty", func() bool { return s.countsOf(c, scarceSKU).GetWaiting() == 0 })
}

// A waitingList is the state of scarceSKU and its waiters, rebuilt from the ledger.
type waitingList struct {
	ids         []string
	total, held int64
	// handedOn counts the offers that were made while units were scarce.
	handedOn int
}

// replay applies the next event, and returns an error if it is unfair to a waiter.
func (l *waitingList) replay(event *inventoryv1.Event) error {
	if event.GetStock().GetSku() == scarceSKU {
		l.total = event.GetStock().GetTotal()
	}
	r := event.GetReservation()
	if len(r.GetItems()) == 0 || r.GetItems()[0].GetSku() != scarceSKU {
		return nil
	}
	id, kind := r.GetReservationId(), event.GetKind()
	place := slices.Index(l.ids, id)
	if place >= 0 {
		l.ids = slices.Delete(l.ids, place, place+1)
	}
	var fair bool
	switch kind {
	case inventoryv1.EventKind_EVENT_KIND_WAITING:
		fair = place < 0 && l.held >= l.total
		l.ids = append(l.ids, id)
	case inventoryv1.EventKind_EVENT_KIND_HELD:
		l.held++
		fair = len(l.ids) == 0 && l.held <= l.total
	case inventoryv1.EventKind_EVENT_KIND_OFFERED:
		l.held++
		fair = place == 0 && l.held <= l.total
		if l.total == scarceStock {
			l.handedOn++
		}
	default:
		if place < 0 {
			l.held--
		}
		fair = place < 0 || kind == inventoryv1.EventKind_EVENT_KIND_RELEASED
	}
	if !fair {
		return fmt.Errorf("%v for %s at place %d, with %d of %d units held and %d waiting", kind, id, place, l.held, l.total, len(l.ids))
	}
	return nil
}
