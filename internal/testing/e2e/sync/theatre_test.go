package sync_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/load/parallel"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

// takenSeats lists the seats that are held or sold, by hall.
const takenSeats = `
	SELECT string_agg(hall || ' ' || row_name || number, ',' ORDER BY hall, row_name, number)
	FROM inventory.seats JOIN inventory.reservations USING (catalog, reservation_id, create_time)
	WHERE state IN ('held', 'sold') AND NOT returned`

func (r *rig) reserve(order client.Order) {
	r.Helper()
	must(r.shop.Reserve(r.Context(), order))(r)
}

// wantTakenSeats compares the seats in the tables with the maps of some halls, whose rows must be in byte order.
func (r *rig) wantTakenSeats(halls ...string) {
	r.Helper()
	var want string
	for _, hall := range halls {
		for seats, err := range r.shop.WatchSeats(r.Context(), hall) {
			r.check(err)
			for _, row := range seats.Rows {
				for n := int32(1); n <= row.Seats; n++ {
					if !row.IsFree(n) {
						want += fmt.Sprint(",", hall, " ", row.Name, n)
					}
				}
			}
			break
		}
	}
	r.want(takenSeats, want[1:])
}

func (r *rig) openTheatre() {
	r.stock(r.shop, client.NewStock{SKU: "bar", Quantity: 100})
	r.stock(r.shop, client.NewStock{SKU: "circle", Rows: []client.Row{{Name: "A", Seats: 4}}})
	r.stock(r.shop, client.NewStock{SKU: "stalls", Rows: []client.Row{
		{Name: "A", Labels: []string{"5", "3", "1", "2", "4", "6"}, Aisles: []int32{3}}, {Name: "B", Seats: 6},
	}})
	r.stock(r.shop, client.NewStock{SKU: "adult", Quantity: 100, DrawsFrom: append(one("bar"), one("stalls")...)})
	r.stock(r.shop, client.NewStock{SKU: "child", Quantity: 100, DrawsFrom: one("stalls"), Rules: []client.Rule{client.MinPerOrder(1), client.MaxPerOrder(3)}})
}

func inRow(sku, row string, numbers ...int32) client.Item {
	item := client.Item{SKU: sku}
	for _, n := range numbers {
		item.Seats = append(item.Seats, client.Seat{Row: row, Number: n})
	}
	return item
}

// The writer sees the same steps one at a time, and then all in one transaction.
func TestTablesFollowATheatre(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	ctx := t.Context()
	r.openTheatre()
	steps := []func(){
		func() {
			block := []client.Item{inRow("stalls", "A", 1, 2, 3, 4), {SKU: "bar", Quantity: 2}, inRow("circle", "A", 1)}
			r.reserve(client.Order{ID: "block", Items: block, Hold: time.Hour, Override: true})
		},
		func() {
			r.reserve(client.Order{ID: "family", FromHold: "block", Hold: time.Hour, Items: append(one("adult"), one("child")...)})
		},
		func() {
			r.reserve(client.Order{ID: "critic", FromHold: "block", Hold: time.Hour, Items: one("circle")})
		},
		func() {
			rest := []client.Item{{SKU: "stalls", Quantity: 2}, {SKU: "bar", Quantity: 1}}
			r.reserve(client.Order{ID: "agent", FromHold: "block", Hold: time.Hour, Items: rest, Override: true})
			r.want("SELECT count(*) FROM inventory.lines WHERE reservation_id = 'block'", "2")
		},
		func() {
			r.want("SELECT count(*) FROM inventory.lines WHERE reservation_id = 'block'", "0")
			r.reserve(client.Order{ID: "guest", FromHold: "agent", Items: one("child")})
		},
		func() { must(r.shop.Release(ctx, "family"))(t) },
		func() { must(r.shop.Release(ctx, "critic"))(t) },
		func() {
			r.reserve(client.Order{ID: "slow", FromHold: "block", Hold: time.Millisecond, Items: one("child")})
			proctest.Eventually(t, "the hold to expire", func() bool { return must(r.shop.GetSold(ctx, "child"))(t).GetHeld() == 0 })
		},
		func() { must(r.shop.ConfirmWith(ctx, client.Confirmation{ID: "slow", Reacquire: true}))(t) },
		func() {
			_, _, err := r.shop.AddRows(ctx, "stalls", client.Row{Name: "C", Labels: []string{"W1", "W2"}})
			r.check(err)
			r.reserve(client.Order{ID: "ada", Buyer: "ada", Items: []client.Item{{SKU: "adult", Seats: []client.Seat{{Row: "C", Label: "W2"}}}}})
			must(r.shop.SetRules(ctx, "child", client.MaxPerOrder(2)))(t)
		},
		func() {
			taken := []client.Item{{SKU: "child", Seats: []client.Seat{{Row: "C", Label: "W2"}}}}
			r.reserve(client.Order{ID: "waiter", Buyer: "bob", Items: taken, Hold: time.Hour, Wait: time.Hour})
		},
		func() {
			_, _, err := r.shop.ReturnItems(ctx, client.Return{ReservationID: "ada"})
			r.check(err)
		},
		func() { must(r.shop.Confirm(ctx, "block"))(t) },
		func() { must(r.db.Exec(ctx, "DROP SCHEMA inventory CASCADE"))(t) },
	}
	for i, step := range steps {
		step()
		r.syncOnce()
		r.wantEqualTables(r.shop)
		if r.wantTakenSeats("circle", "stalls"); t.Failed() {
			t.Fatalf("after step %d", i)
		}
	}
	r.want("SELECT string_agg(detail->>'delta', ' ') FROM inventory.events WHERE kind = 'stock_adjusted'", "2")
	for heading, want := range map[string]string{
		"Who sits where":        `(?s) C +\| W2 +\| child +\| held +\| waiter +\| bob\n\(5 rows\)`,
		"What a block has sold": `(?s) agent +\| child +\| +1\n block +\| child +\| +1\n\(2 rows\)`,
	} {
		if got := r.runManual(heading); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s:\n%s", heading, got)
		}
	}
}

func TestASeatOfADeletedTicketTypeHasNoHall(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.openTheatre()
	r.reserve(client.Order{ID: "family", Hold: time.Hour, Items: append(one("adult"), one("child")...)})
	must(r.shop.Release(t.Context(), "family"))(t)
	r.check(r.shop.DeleteStock(t.Context(), "child"))
	r.syncOnce()
	r.wantEqualTables(r.shop)
	r.want("SELECT string_agg(sku || '=' || coalesce(hall, 'none'), ' ' ORDER BY sku) FROM inventory.seats", "adult=stalls child=none")
}

func (r *rig) holdBlock(rows, seats int) {
	hall := client.NewStock{SKU: "hall"}
	for i := range rows {
		hall.Rows = append(hall.Rows, client.Row{Name: fmt.Sprintf("%03d-", i), Seats: int32(seats)})
	}
	r.stock(r.shop, hall)
	r.reserve(client.Order{ID: "block", Items: []client.Item{{SKU: "hall", Quantity: int64(rows * seats), Split: true}}, Hold: time.Hour, Override: true})
}

// Many changes of the block share each script call, in which its events come between theirs.
func TestTablesFollowARushOnABlock(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	r.holdBlock(20, 50)
	p := r.sync()
	r.check(parallel.Each(t.Context(), 1000, 100, func(ctx context.Context, i int) error {
		id := fmt.Sprint("order-", i)
		_, err := r.shop.Reserve(ctx, client.Order{ID: id, FromHold: "block", Items: one("hall"), Hold: time.Hour})
		var next error
		switch i % 3 {
		case 0:
			_, next = r.shop.Release(ctx, id)
		case 1:
			_, next = r.shop.Confirm(ctx, id)
		default:
			_, next = r.shop.Extend(ctx, "block", time.Now().Add(2*time.Hour))
		}
		return errors.Join(err, next)
	}))
	r.awaitWritten(p, r.shop)
	p.Terminate()
	for range 2 {
		r.syncOnce()
		r.wantEqualTables(r.shop)
		r.wantTakenSeats("hall")
		must(r.db.Exec(t.Context(), "DROP SCHEMA inventory CASCADE"))(t)
	}
}

func TestAnOrderFromABlockWritesOnlyItsOwnSeats(t *testing.T) {
	t.Parallel()
	const seats, draws, betweenChecks = 1000, 1000, 100
	r := newRig(t, 1)
	r.holdBlock(20, seats/20)
	r.syncOnce()
	// A row that is written again gets another xmin.
	first := r.value("SELECT min(xmin::text) FROM inventory.seats")
	p := r.sync()
	for i := 1; i <= draws; i++ {
		r.reserve(client.Order{FromHold: "block", Items: one("hall")})
		if i%betweenChecks == 0 {
			r.awaitWritten(p, r.shop)
			r.want("SELECT count(*) FROM inventory.seats WHERE reservation_id = 'block' AND xmin::text = '"+first+"'", strconv.Itoa(seats-i))
		}
	}
	// No event repeats the whole block.
	r.want("SELECT max(length(detail::text)) < 200 FROM inventory.events WHERE kind = 'hold_reduced'", "true")
	p.Terminate()
	r.syncOnce()
	r.wantEqualTables(r.shop)
}

func TestABlockFromBeforeAPrunedStartIsWrittenWhole(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.holdBlock(2, 5)
	r.sell(r.shop, "early-", 1)
	r.retain(r.shop, 50*time.Millisecond)
	r.awaitPruned(r.shop, "early-0")
	r.retain(r.shop, 0)
	r.reserve(client.Order{ID: "kept", FromHold: "block", Items: one("hall")})
	r.reserve(client.Order{ID: "dropped", FromHold: "block", Items: one("hall"), Hold: time.Hour})
	must(r.shop.Release(t.Context(), "dropped"))(t)
	r.syncOnce("--accept-pruned")
	r.wantEqualTables(r.shop)
	r.wantTakenSeats("hall")
}
