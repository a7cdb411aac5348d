package cli_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

var oneAdult = []client.Item{{SKU: "adult", Quantity: 1}}

// fillArena makes a number of orders in a hall of as many seats: sales, holds, expired holds, holds
// from blocks, and waiters. It returns their ids.
func fillArena(t *testing.T, arena *client.Catalog, orders int) (ids []string) {
	const rowSeats = 100
	hall := client.NewStock{SKU: "hall"}
	for i := range orders / rowSeats {
		hall.Rows = append(hall.Rows, client.Row{Name: fmt.Sprint(i), Seats: rowSeats})
	}
	for _, stock := range []client.NewStock{hall, {SKU: "adult", Quantity: int64(orders), DrawsFrom: []client.Item{{SKU: "hall", Quantity: 1}}}} {
		if _, _, err := arena.InitStockWith(t.Context(), stock); err != nil {
			t.Fatal(err)
		}
	}
	all := make([]client.Order, orders)
	for i := range all {
		order := client.Order{ID: fmt.Sprint("order-", i), Items: oneAdult, Buyer: fmt.Sprint("fan-", i)}
		switch i % 10 {
		case 0:
			order.Items, order.Hold, order.Override = []client.Item{{SKU: "hall", Quantity: 1}}, time.Hour, true
		case 1:
			order.Hold, order.FromHold = time.Hour, all[i-1].ID
		case 2:
			order.Hold = time.Hour
		case 3:
			order.Hold = time.Millisecond
		case 4:
			order.Items, order.Hold, order.Wait = []client.Item{{SKU: "hall", Quantity: rowSeats + 1}}, time.Hour, time.Hour
		}
		all[i], ids = order, append(ids, order.ID)
	}
	for _, result := range arena.BatchReserve(t.Context(), all) {
		if result.Err != nil {
			t.Fatal(result.Err)
		}
	}
	return ids
}

// keepBuying pays for the orders, exchanges them and makes new ones, until ctx ends.
func keepBuying(ctx context.Context, arena *client.Catalog, ids []string) {
	for i := 0; ctx.Err() == nil; i = (i + 7) % len(ids) {
		// Any of these may be refused. The test judges only what is left.
		_, _ = arena.ConfirmWith(ctx, client.Confirmation{ID: ids[i], Reacquire: true})
		_, _ = arena.Reserve(ctx, client.Order{Items: oneAdult, Exchange: &client.Exchange{ReservationID: ids[i]}})
		_, _ = arena.Reserve(ctx, client.Order{Items: oneAdult, FromHold: ids[i], Hold: time.Hour})
		_, _ = arena.Reserve(ctx, client.Order{Items: oneAdult})
	}
}

func TestAnEventIsCancelledDuringItsSale(t *testing.T) {
	t.Parallel()
	orders := proctest.Sized(t, 3_000, 100_000)
	for _, target := range []string{"--all", "--sku=hall"} {
		t.Run(target, func(t *testing.T) {
			addr := proctest.StartReplica(t, "--redis", redistest.Start(t).URL()).Addr()
			arena := crowd.Catalog(t, []string{addr})
			ids := fillArena(t, arena, orders)
			ctx, stop := context.WithCancel(t.Context())
			var buyers sync.WaitGroup
			defer buyers.Wait()
			defer stop()
			buyers.Go(func() { keepBuying(ctx, arena, ids) })

			args := []string{"cancel-orders", target, "--reason=storm", "--yes"}
			first := proctest.Start(t, inventoryctl(t, addr, append(args, "--json")...))
			first.WaitLog("STATE_RELEASED")
			first.Signal(syscall.SIGINT)
			if code := first.ExitCode(); code != 130 || !strings.Contains(first.Logs(), "Run the command again") {
				t.Errorf("the interrupted run exits with %d", code)
			}
			t.Log(output(t, addr, args...))
			wantNothingLeft(t, arena, ids)
		})
	}
}

func wantNothingLeft(t *testing.T, arena *client.Catalog, ids []string) {
	payments := make([]client.Confirmation, len(ids))
	for i, id := range ids {
		payments[i] = client.Confirmation{ID: id, Reacquire: true}
	}
	for i, result := range arena.BatchConfirmWith(t.Context(), payments) {
		if !errors.Is(result.Err, client.ErrWrongState) && result.Reservation.GetState() != client.StateReturned && len(result.Reservation.GetItems()) > 0 {
			t.Fatalf("%s could still be paid: %v, %v", ids[i], result.Reservation, result.Err)
		}
	}
	for r, err := range arena.ListReservations(t.Context(), client.Filter{State: client.StateWaiting}) {
		t.Fatalf("a waiter is left: %v, %v", r, err)
	}
	if counts, err := arena.GetSold(t.Context(), "hall"); err != nil || counts.GetAvailable() != counts.GetTotal() {
		t.Errorf("the hall has %v, %v", counts, err)
	}
	if audit, err := arena.Audit(t.Context()); !audit.GetConsistent() {
		t.Errorf("Audit = %v, %v", audit, err)
	}
}

func TestSalesThatWerePrunedAreNotCalledCancelled(t *testing.T) {
	t.Parallel()
	addr := proctest.StartReplica(t).Addr()
	output(t, addr, "init", "ticket", "5")
	output(t, addr, "reserve", "ticket=2", "--id", "order-1")
	output(t, addr, "update-catalog", "--retention=1s", "--yes")
	proctest.Eventually(t, "the pruning", func() bool { return inventoryctl(t, addr, "reservation", "order-1").Run() != nil })
	out, err := inventoryctl(t, addr, "cancel-orders", "--all", "--reason=storm", "--yes").CombinedOutput()
	if err == nil || !strings.Contains(string(out), "no order was found for 2 units") {
		t.Errorf("got %v and\n%s", err, out)
	}
}
