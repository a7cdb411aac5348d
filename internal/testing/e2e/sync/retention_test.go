package sync_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

func (r *rig) retain(catalog *client.Catalog, retention time.Duration) {
	r.Helper()
	must(catalog.Update(r.Context(), client.Retention(retention)))(r)
}

func (r *rig) awaitPruned(catalog *client.Catalog, id string) {
	r.Helper()
	proctest.Eventually(r, id+" to be pruned", func() bool {
		_, err := catalog.GetReservation(r.Context(), id)
		return errors.Is(err, client.ErrNotFound)
	})
}

func TestRetentionWaitsForAStoppedWriter(t *testing.T) {
	t.Parallel()
	retention, stoppedFor := 100*time.Millisecond, time.Duration(0)
	if _, soaking := proctest.Soak(t); soaking {
		retention, stoppedFor = 5*time.Second, time.Minute
	}
	r := newRig(t, 1)
	r.sell(r.shop, "first-", 1)
	r.syncOnce()
	stopped := time.Now()
	r.retain(r.shop, retention)
	// A catalog with no reader shows that retention has been at work meanwhile.
	unread := r.client.Catalog("unread")
	r.retain(unread, retention)
	orders := 1
	for round := 0; round == 0 || time.Since(stopped) < stoppedFor; round++ {
		r.sell(r.shop, fmt.Sprint("order-", round, "-"), 500)
		r.sell(unread, fmt.Sprint("order-", round, "-"), 1)
		orders += 500
		time.Sleep(100 * time.Millisecond)
	}
	r.awaitPruned(unread, "order-0-0")

	r.syncOnce("-c", "shop")
	r.want("SELECT count(*) FROM inventory.reservations JOIN inventory.lines USING (catalog, reservation_id, create_time)", fmt.Sprint(orders))
	r.wantEveryEvent(r.shop)
	t.Logf("all %d orders arrived after a stop of %v, with a retention of %v", orders, time.Since(stopped).Round(time.Second), retention)

	// Once written, an order is pruned, and its id may come again.
	r.awaitPruned(r.shop, "order-0-0")
	r.sell(r.shop, "order-0-", 1)
	r.syncOnce("-c", "shop")
	r.want("SELECT count(*) FROM inventory.lines WHERE reservation_id = 'order-0-0'", "2")
}

func TestAPrunedStartMustBeAccepted(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.sell(r.shop, "early-", 1)
	must(r.shop.Reserve(t.Context(), client.Order{ID: "held", Items: one("mug"), Hold: time.Hour}))(t)
	r.retain(r.shop, 50*time.Millisecond)
	r.awaitPruned(r.shop, "early-0")
	r.wantExit(r.sync("--once"), 3, "--accept-pruned")
	r.syncOnce("--accept-pruned")

	// The payment brings the whole order, though its hold is in no event that is left.
	r.retain(r.shop, 0)
	must(r.shop.Confirm(t.Context(), "held"))(t)
	r.syncOnce()
	r.wantEqualTables(r.shop)
}

// Whichever copy is slower finds that the other has let its next events be pruned.
func TestTwoCopiesUnderAShortRetention(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.sell(r.shop, "first-", 1)
	r.syncOnce()
	r.retain(r.shop, time.Millisecond)
	copies := []*proctest.Process{r.sync(), r.sync()}
	const rounds, orders = 4, 1000
	for round := range rounds {
		r.sell(r.shop, fmt.Sprint(round, "-"), orders)
		r.awaitPruned(r.shop, fmt.Sprint(round, "-0"))
	}
	for _, p := range copies {
		p.WaitLog("Copying")
		r.awaitWritten(p, r.shop)
		p.Terminate()
	}
	r.want("SELECT count(*) FROM inventory.reservations", fmt.Sprint(1+rounds*orders))
	r.wantEveryEvent(r.shop)
}
