package sdk_test

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// traffic counts the look-ups that were answered, and the streams that are open.
type traffic struct{ lookups, streams atomic.Int64 }

func (n *traffic) option() client.Option {
	return client.WithDialOptions(
		grpc.WithUnaryInterceptor(func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			err := invoke(ctx, method, request, reply, conn, options...)
			if err == nil && method == inventoryv1.InventoryService_GetReservation_FullMethodName {
				n.lookups.Add(1)
			}
			return err
		}),
		grpc.WithStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
			n.streams.Add(1)
			context.AfterFunc(ctx, func() { n.streams.Add(-1) })
			return open(ctx, desc, conn, method, options...)
		}))
}

func waiter(id string, wait time.Duration) client.Order {
	return client.Order{ID: id, Buyer: id, Items: sneaker(), Hold: time.Hour, Wait: wait}
}

func await(ctx context.Context, shop *client.Catalog, id string) <-chan client.Result {
	done := make(chan client.Result, 1)
	go func() {
		r, err := shop.AwaitOffer(ctx, id)
		done <- client.Result{Reservation: r, Err: err}
	}()
	return done
}

func restock(t *testing.T, shop *client.Catalog, units int) {
	t.Helper()
	_, _, err := shop.AdjustStock(t.Context(), client.Adjustment{SKU: "sneaker", Delta: int64(units)})
	check(t, err)
}

func TestWaitersShareOneStreamAndMissNoOffer(t *testing.T) {
	var seen traffic
	shop, replica := openShop(t, 0, seen.option())
	ctx, waiters := proctest.Context(t), proctest.Sized(t, 1000, 50_000)
	orders := make([]client.Order, waiters)
	for i := range orders {
		orders[i] = waiter(strconv.Itoa(i), time.Hour)
	}
	var offers []<-chan client.Result
	for i, result := range shop.BatchReserve(t.Context(), orders) {
		if check(t, result.Err); result.Reservation.GetState() != client.StateWaiting {
			t.Fatalf("joining gave %v", result.Reservation)
		}
		offers = append(offers, await(ctx, shop, orders[i].ID))
	}
	proctest.Eventually(t, "a look-up for each waiter", func() bool { return seen.lookups.Load() >= int64(waiters) })
	if n := seen.streams.Load(); n != 1 {
		t.Errorf("%d streams are open", n)
	}
	restock(t, shop, waiters/2)
	replica.Restart()
	restock(t, shop, waiters/2)
	for i, offer := range offers {
		result := <-offer
		if check(t, result.Err); result.Reservation.GetReservationId() != orders[i].ID || result.Reservation.GetState() != client.StateHeld {
			t.Fatalf("waiter %d got %v", i, result.Reservation)
		}
	}
	if n := seen.lookups.Load(); n != int64(waiters) {
		t.Errorf("%d waiters took %d look-ups", waiters, n)
	}
	proctest.Eventually(t, "the stream's end", func() bool { return seen.streams.Load() == 0 })
}

func TestOfferThatRacesTheStartOfTheWaitIsSeen(t *testing.T) {
	shop, _ := openShop(t, 0)
	ctx := proctest.Context(t)
	for i := range 50 {
		id := reserve(t, shop, waiter(strconv.Itoa(i), time.Hour)).GetReservationId()
		first, second := await(ctx, shop, id), await(ctx, shop, id)
		restock(t, shop, 1)
		check(t, errors.Join((<-first).Err, (<-second).Err))
	}
}

func TestHowAWaitEnds(t *testing.T) {
	shop, _ := openShop(t, 0)
	ctx := proctest.Context(t)
	reserve(t, shop, waiter("patient", time.Hour))
	reserve(t, shop, waiter("brief", 300*time.Millisecond))
	patient := await(ctx, shop, "patient")

	_, err := shop.AwaitOffer(ctx, "brief")
	if refusal, ok := errors.AsType[*client.RefusalError](err); !ok || !errors.Is(err, client.ErrEnded) || refusal.Reservation.GetState() != client.StateExpired {
		t.Errorf("a wait that ran out gave %v", err)
	}
	if _, err := shop.AwaitOffer(ctx, "nobody"); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("an unknown id gave %v", err)
	}
	short, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	if _, err := shop.AwaitOffer(short, "patient"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a caller who gave up got %v", err)
	}
	check(t, shop.Delete(ctx, true))
	if err := (<-patient).Err; !errors.Is(err, client.ErrNotFound) {
		t.Errorf("a deleted catalog gave %v", err)
	}
}
