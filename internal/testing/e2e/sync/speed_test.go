package sync_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/load/parallel"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

var sizes = []string{"shoe-40", "shoe-41", "shoe-42", "shoe-43", "shoe-44", "shoe-45"}

// unpaid is how many holds a sale makes before it pays them.
const unpaid = 2000

// checkouts holds and then pays for a pair of shoes for each of n buyers: 2n events, under random ids.
func (r *rig) checkouts(n int, hold time.Duration, buyer func(i int) string) {
	for _, size := range sizes {
		r.stock(r.shop, client.NewStock{SKU: size, Quantity: 1e9})
	}
	for done := 0; done < n; done += unpaid {
		ids := make([]string, min(unpaid, n-done))
		r.check(parallel.Each(r.Context(), len(ids), 1000, func(ctx context.Context, i int) error {
			ids[i] = client.NewID()
			_, err := r.shop.Reserve(ctx, client.Order{ID: ids[i], Buyer: buyer(done + i), Items: one(sizes[i%len(sizes)]), Hold: hold})
			return err
		}))
		r.check(parallel.Each(r.Context(), len(ids), 1000, func(ctx context.Context, i int) error {
			_, err := r.shop.Confirm(ctx, ids[i])
			return err
		}))
	}
}

// statementsFor is what a writer must send for one event, to fill sync's tables under a catalog's name.
func statementsFor(catalog string, event *client.Event) *pgx.Batch {
	var batch pgx.Batch
	order, at := event.GetReservation(), event.GetTime().AsTime()
	id, created := order.GetReservationId(), order.GetCreateTime().AsTime()
	batch.Queue("INSERT INTO inventory.events VALUES ($1, $2, $3, $4, $5)", catalog, event.GetSequence(), at, event.GetKind().String(), id)
	switch order.GetState() {
	case client.StateHeld:
		batch.Queue("INSERT INTO inventory.reservations VALUES ($1, $2, $3, 'held', $4, $5, NULL, $3, '{}', NULL, false)",
			catalog, id, created, order.GetBuyerId(), order.GetExpireTime().AsTime())
		batch.Queue("INSERT INTO inventory.lines VALUES ($1, $2, $3, 1, $4, 1, 0, 0, NULL, false)", catalog, id, created, order.GetItems()[0].GetSku())
	case client.StateSold:
		batch.Queue(`UPDATE inventory.reservations SET state = 'sold', expire_time = NULL, sold_time = $4, update_time = $4
			WHERE (catalog, reservation_id, create_time) = ($1, $2, $3)`, catalog, id, created, at)
	}
	batch.Queue("UPDATE inventory.catalogs SET sequence = $2, cursor = $3 WHERE catalog = $1", catalog, event.GetSequence(), event.GetCursor())
	return &batch
}

// inTurn is the usual transaction: each prepared statement waits for the one before.
func (r *rig) inTurn(statements *pgx.Batch) error {
	return pgx.BeginFunc(r.Context(), r.db, func(tx pgx.Tx) error {
		for _, statement := range statements.QueuedQueries {
			if _, err := tx.Exec(r.Context(), statement.SQL, statement.Arguments...); err != nil {
				return err
			}
		}
		return nil
	})
}

// pipelined is that transaction at its best, in one round trip.
func (r *rig) pipelined(statements *pgx.Batch) error {
	return r.db.SendBatch(r.Context(), statements).Close()
}

// writeOneByOne gives each of the first events a transaction, and returns how many it wrote a second.
func (r *rig) writeOneByOne(catalog string, events int, transact func(*pgx.Batch) error) float64 {
	must(r.db.Exec(r.Context(), "INSERT INTO inventory.catalogs VALUES ($1)", catalog))(r)
	began := time.Now()
	for event, err := range r.shop.ReadEvents(r.Context(), "") {
		r.check(err)
		r.check(transact(statementsFor(catalog, event)))
		if event.GetSequence() == int64(events) {
			break
		}
	}
	return float64(events) / time.Since(began).Seconds()
}

func newRigWithBacklog(t *testing.T, orders int) *rig {
	r := newRig(t, 1)
	r.checkouts(orders, 10*time.Minute, func(int) string { return client.NewID() })
	return r
}

// wantFewTransactions checks that the tables have every order, and got at least 50 in the average transaction.
func (r *rig) wantFewTransactions(orders int) {
	r.want("SELECT count(*) FROM inventory.reservations WHERE state = 'sold'", fmt.Sprint(orders))
	// Rows of one transaction have the same xmin.
	if transactions := must(strconv.Atoi(r.value("SELECT count(DISTINCT xmin::text) FROM inventory.events")))(r); transactions > orders/50 {
		r.Errorf("%d orders took %d transactions", orders, transactions)
	}
}

func TestABacklogTakesFewTransactions(t *testing.T) {
	t.Parallel()
	const orders = 2000
	r := newRigWithBacklog(t, orders)
	r.syncOnce()
	r.wantFewTransactions(orders)
}

// wantBackupCost alternates runs without and with the backup, and compares their rates. It adds up the rounds,
// because only some of them need a new base.
func (r *rig) wantBackupCost(what string, rate func(args ...string) float64) {
	const rounds = 3
	var timeWithout, timeWith float64
	for range rounds {
		without, with := rate("--no-backup"), rate()
		r.Logf("%s: %.0f events a second without the backup, and %.0f with it (%.2fx)", what, without, with, with/without)
		timeWithout, timeWith = timeWithout+1/without, timeWith+1/with
	}
	if r.Logf("%s: %.2fx in all", what, timeWithout/timeWith); timeWithout/timeWith < 0.8 {
		r.Errorf("%s: want 0.8x", what)
	}
}

var backlogOrders = flag.Int("backlog", 100_000, "the orders of each backlog that measures the backup's cost")

// The first sync of a catalog reads a base. A later one reads the changes.
func TestSoakTheBackupCostsAFifthAtMost(t *testing.T) {
	proctest.OnlyInSoak(t)
	r := newRig(t, 1)
	buyer := func(int) string { return client.NewID() }
	drain := func(args ...string) float64 {
		before, began := r.position(r.shop), time.Now()
		r.syncOnce(append(args, "-c", r.shop.Name())...)
		return float64(r.position(r.shop)-before) / time.Since(began).Seconds()
	}
	empty := func() { must(r.db.Exec(t.Context(), "DROP SCHEMA IF EXISTS inventory CASCADE"))(t) }
	r.checkouts(*backlogOrders, 10*time.Minute, buyer)
	proctest.Binary(t, proctest.Inventoryctl) // The first round must not wait for the build.
	r.wantBackupCost("a base", func(args ...string) float64 {
		empty()
		return drain(args...)
	})
	t.Log("the base:", r.value(`SELECT format('%s as read, and %s as stored', pg_size_pretty(bytes),
		pg_size_pretty(pg_total_relation_size('inventory.backup_parts'))) FROM inventory.backups`))

	// Both databases then get the same changes.
	urls := map[bool]string{false: r.postgres.Create("without", ""), true: r.url}
	r.use(urls[false])
	drain("--no-backup")
	r.wantBackupCost("changes", func(args ...string) float64 {
		withBackup := len(args) == 0
		if !withBackup {
			r.checkouts(*backlogOrders/2, 10*time.Minute, buyer)
		}
		r.use(urls[withBackup])
		return drain(args...)
	})
}

func TestSoakABacklogDrainsFasterThanOneByOne(t *testing.T) {
	proctest.OnlyInSoak(t)
	const orders, rivalEvents, rounds = 250_000, 2 * unpaid, 5
	r := newRigWithBacklog(t, orders)
	var ratios []float64
	for range rounds {
		must(r.db.Exec(t.Context(), "DROP SCHEMA IF EXISTS inventory CASCADE"))(t)
		began := time.Now()
		r.syncOnce()
		rate := float64(r.latest(r.shop)) / time.Since(began).Seconds()
		r.wantFewTransactions(orders)
		usual, best := r.writeOneByOne("usual", rivalEvents, r.inTurn), r.writeOneByOne("best", rivalEvents, r.pipelined)
		t.Logf("%d events at %.0f a second; one by one %.0f (%.1fx), and pipelined %.0f (%.1fx)", r.latest(r.shop), rate, usual, rate/usual, best, rate/best)
		ratios = append(ratios, rate/usual)
	}
	if slices.Sort(ratios); ratios[rounds/2] < 50 {
		t.Error("want a median of 50x")
	}
}
