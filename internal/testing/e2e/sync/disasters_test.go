package sync_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

// disasters is a game in which Redis and its operator do all that they can to the shop, in any order.
type disasters struct {
	*rig
	random    *rand.Rand
	snapshots []func()
	file      string
	// orders has every id that was tried, and copied those that the shop had when a sync succeeded.
	orders, copied []string
}

// try runs a command that the state of the shop may rule out.
func (d *disasters) try(args ...string) {
	p := d.start(nil, append(args, "-c", "shop")...)
	d.Logf("%v: exit code %d\n%s", args, p.ExitCode(), p.Logs())
}

func (d *disasters) order() {
	id := fmt.Sprint("order-", len(d.orders))
	d.orders = append(d.orders, id)
	_, _, _ = d.shop.InitStock(d.Context(), "mug", 1000) // If this fails, so does the order.
	_, err := d.shop.Reserve(d.Context(), client.Order{ID: id, Items: one("mug"), Hold: time.Duration(d.random.IntN(2)) * time.Hour})
	d.Log(id, err)
}

func (d *disasters) idsIn(catalog *client.Catalog) (ids []string) {
	for reservation, err := range catalog.ListReservations(d.Context(), client.Filter{}) {
		d.check(err)
		ids = append(ids, reservation.GetReservationId())
	}
	return ids
}

// copy runs sync. It must either bring the tables up to date, or leave the shop frozen.
func (d *disasters) copy() {
	p := d.sync("--once", "--keep=0s")
	code := p.ExitCode()
	d.Logf("sync: exit code %d\n%s", code, p.Logs())
	check := must(d.shop.CheckCursor(d.Context(), ""))(d)
	switch {
	case code == 3 && (check.GetCatalog().GetFrozen() || strings.Contains(p.Logs(), "deleted before all its events")):
	case code != 0:
		d.Fatalf("sync has failed on %v", check)
	case check.GetExists():
		if ids := d.idsIn(d.shop); len(ids) > 0 {
			d.wantEqualTables(d.shop)
			d.copied = append(d.copied, ids...)
		}
	}
}

func (d *disasters) play(steps int) {
	restore := func(args ...string) { d.try(append([]string{"restore", "--yes"}, args...)...) }
	moves := slices.Concat(slices.Repeat([]func(){d.order}, 6), slices.Repeat([]func(){d.copy}, 5), []func(){
		func() { d.try("confirm", fmt.Sprint("order-", d.random.IntN(1+len(d.orders)))) },
		func() { d.try("return", fmt.Sprint("order-", d.random.IntN(1+len(d.orders)))) },
		func() { d.snapshots = append(d.snapshots, d.snapshot()) },
		func() {
			i := d.random.IntN(len(d.snapshots))
			d.Log("back to snapshot", i)
			d.snapshots[i]()
		},
		func() { d.try("delete-catalog", "--force", "--yes") },
		func() { d.try("thaw", "--yes") },
		func() { d.try("thaw", "--yes") },
		func() { d.try("backup", d.file, "--force") },
		func() { restore(d.file) },
		func() { restore(d.url) },
		func() { restore(d.url, "--from-catalog", fmt.Sprint("shop@", 1+d.random.IntN(2))) },
		func() { restore(d.url, "--until", fmt.Sprint(1+d.random.IntN(1+len(d.orders)))) },
	})
	for range steps {
		moves[d.random.IntN(len(moves))]()
	}
}

// wantNoOrderGone restores the last generation under each name, and looks for every order that was ever copied.
func (d *disasters) wantNoOrderGone() {
	collect := func(query string) []string {
		return must(pgx.CollectRows(must(d.db.Query(d.Context(), query))(d), pgx.RowTo[string]))(d)
	}
	var restores []*proctest.Process
	for i, name := range collect("SELECT DISTINCT catalog FROM inventory.backups WHERE ready") {
		restores = append(restores, d.start(nil, "restore", d.url, "--yes", "--from-catalog", name, "-c", fmt.Sprint("check-", i)))
	}
	var restored []string
	for i, p := range restores {
		p.ExitCode()
		restored = append(restored, d.idsIn(d.client.Catalog(fmt.Sprint("check-", i)))...)
	}
	inTables := collect("SELECT reservation_id FROM inventory.reservations")
	for _, id := range d.copied {
		if !slices.Contains(restored, id) || !slices.Contains(inTables, id) {
			d.Fatalf("%s is gone: the backups have %v, and the tables %v", id, restored, inTables)
		}
	}
}

func TestNoSeriesOfDisastersTakesAnOrderFromPostgreSQL(t *testing.T) {
	t.Parallel()
	seed, soaking := proctest.Soak(t)
	games, steps := uint64(1), 30
	if soaking {
		games, steps = 6, 70
	}
	for game := range games {
		t.Run(fmt.Sprint("seed ", seed, " game ", game), func(t *testing.T) {
			t.Parallel()
			d := &disasters{rig: newRig(t, 1), random: rand.New(rand.NewPCG(seed, game)), file: t.TempDir() + "/shop.backup"}
			d.snapshots = append(d.snapshots, d.snapshot())
			d.order()
			d.copy()
			d.play(steps)
			d.try("thaw", "--yes")
			d.order()
			d.copy()
			d.wantNoOrderGone()
		})
	}
}
