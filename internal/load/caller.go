package load

import (
	"context"
	"errors"
	"sync"

	rpccode "google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// failure is a call's error. The zero value means that it had none.
type failure struct {
	code    string
	message string
	unknown bool // The call may have taken effect.
	expired bool // A Confirm came after the hold expired.
}

func (f failure) none() bool { return f.code == "" }

func newFailure(code codes.Code, message string) failure {
	f := failure{code: rpccode.Code(code).String(), message: message}
	switch code {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.Internal, codes.Unknown:
		f.unknown = true
	}
	return f
}

func failureOf(err error) failure {
	if err == nil {
		return failure{}
	}
	s := status.Convert(err)
	f := newFailure(s.Code(), s.Message())
	if _, certain := errors.AsType[*client.Error](err); certain {
		f.unknown = false // The SDK returns this type only if nothing was changed.
	}
	return f
}

func entryFailure(e *inventoryv1.Error) failure {
	if e == nil {
		return newFailure(codes.Internal, "the batch had no result for a request")
	}
	return newFailure(codes.Code(e.Code), e.Message)
}

// caller makes one worker's calls in one of the modes, and stores each answer in its checkout.
type caller interface {
	reserve(ctx context.Context, batch []*checkout)
	confirm(ctx context.Context, batch []*checkout)
}

func (c *checkout) setAnswer(response *inventoryv1.ReserveResponse, f failure) {
	c.outcome, c.refused, c.failure = response.GetOutcome(), response.GetRefusal().GetSku(), f
	c.given = response.GetReservation().GetItems()
}

type unaryCaller struct {
	api inventoryv1.InventoryServiceClient
}

func (u unaryCaller) reserve(ctx context.Context, batch []*checkout) {
	for _, c := range batch {
		response, err := u.api.Reserve(ctx, &c.request)
		c.setAnswer(response, failureOf(err))
	}
}

func (u unaryCaller) confirm(ctx context.Context, batch []*checkout) {
	for _, c := range batch {
		_, err := u.api.Confirm(ctx, &inventoryv1.ConfirmRequest{Catalog: c.request.Catalog, ReservationId: c.request.ReservationId})
		c.failure = failureOf(err)
	}
}

type sdkCaller struct {
	catalogs []*client.Catalog
	items    []client.Item
}

func (s *sdkCaller) reserve(ctx context.Context, batch []*checkout) {
	for _, c := range batch {
		s.items = s.items[:0]
		for _, line := range c.request.Items {
			s.items = append(s.items, client.ItemOf(line))
		}
		reservation, err := s.catalogs[c.catalog].Reserve(ctx, client.Order{
			ID: c.request.ReservationId, Items: s.items, Buyer: c.request.BuyerId,
			Hold: c.request.Hold.AsDuration(), Wait: c.request.Wait.AsDuration(),
		})
		if refusal, ok := errors.AsType[*client.RefusalError](err); ok {
			c.outcome, c.refused, c.given, c.failure = refusal.Outcome, refusal.SKU, refusal.Reservation.GetItems(), failure{}
			continue
		}
		c.outcome, c.given, c.failure = inventoryv1.Outcome_OUTCOME_RESERVED, reservation.GetItems(), failureOf(err)
		if reservation.GetState() == client.StateWaiting {
			c.outcome = inventoryv1.Outcome_OUTCOME_WAITING
		}
	}
}

func (s *sdkCaller) confirm(ctx context.Context, batch []*checkout) {
	for _, c := range batch {
		_, err := s.catalogs[c.catalog].Confirm(ctx, c.request.ReservationId)
		c.failure = failureOf(err)
	}
}

type batchCaller struct {
	api      inventoryv1.InventoryServiceClient
	reserves inventoryv1.BatchReserveRequest
	confirms inventoryv1.BatchConfirmRequest
}

func (b *batchCaller) reserve(ctx context.Context, batch []*checkout) {
	b.reserves.Requests = b.reserves.Requests[:0]
	for _, c := range batch {
		b.reserves.Requests = append(b.reserves.Requests, &c.request)
	}
	response, err := b.api.BatchReserve(ctx, &b.reserves)
	if failAll(batch, len(response.GetResults()), err) {
		return
	}
	for i, result := range response.Results {
		if answer := result.GetResponse(); answer != nil {
			batch[i].setAnswer(answer, failure{})
		} else {
			batch[i].failure = entryFailure(result.GetError())
		}
	}
}

func (b *batchCaller) confirm(ctx context.Context, batch []*checkout) {
	b.confirms.Catalog, b.confirms.ReservationIds = batch[0].request.Catalog, b.confirms.ReservationIds[:0]
	for _, c := range batch {
		b.confirms.ReservationIds = append(b.confirms.ReservationIds, c.request.ReservationId)
	}
	response, err := b.api.BatchConfirm(ctx, &b.confirms)
	if failAll(batch, len(response.GetResults()), err) {
		return
	}
	for i, result := range response.Results {
		batch[i].failure = failure{}
		if result.GetReservation() == nil {
			batch[i].failure = entryFailure(result.GetError())
		}
	}
}

// failAll reports whether a batch failed as a whole, and if so stores the failure in each
// checkout.
func failAll(batch []*checkout, results int, err error) bool {
	f := failureOf(err)
	if err == nil && results != len(batch) {
		f = entryFailure(nil)
	}
	if f.none() {
		return false
	}
	for _, c := range batch {
		c.failure = f
	}
	return true
}

// releaseAll makes one call for each hold in every mode, since Release has no batch form.
func releaseAll(ctx context.Context, api inventoryv1.InventoryServiceClient, batch []*checkout) {
	releaseOne := func(c *checkout) {
		_, err := api.Release(ctx, &inventoryv1.ReleaseRequest{Catalog: c.request.Catalog, ReservationId: c.request.ReservationId})
		c.failure = failureOf(err)
	}
	var others sync.WaitGroup
	for _, c := range batch[1:] {
		others.Go(func() { releaseOne(c) })
	}
	releaseOne(batch[0])
	others.Wait()
}
