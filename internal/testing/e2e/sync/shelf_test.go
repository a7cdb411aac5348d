package sync_test

import (
	"regexp"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

// run runs a command of inventoryctl on the catalog shop, which must succeed.
func (r *rig) run(args ...string) {
	r.Helper()
	r.wantExit(r.start(nil, append(args, "-c", "shop")...), 0, "")
}

func TestTablesFollowALaggingWarehouse(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.run("init", "mug", "20")
	r.run("init", "cup", "5")
	r.run("init", "pair", "100", "--pool", "mug=2")
	r.run("reserve", "mug=3", "pair", "--id", "order-1")
	r.run("reserve", "cup", "--id", "lapsed", "--hold", "1ms")
	moved := "--at=" + time.Now().Format(time.RFC3339Nano)
	// The catalog is compared after each step, and a second database gets all the steps at once.
	for _, step := range [][]string{
		{"set-on-hand", "mug", "21", "--at=now", "--reason", "night count"},
		{"adjust", "mug", "--add", "5", moved, "--request-id", "delivery"},
		{"ship", "order-1", moved, "--request-id", "parcel"},
		{"return", "order-1", "mug", "--shipped", moved},
		{"transfer", "mug", "cup", "4", "--request-id", "transfer"},
		{"reserve", "mug=2", "--exchange", "order-1", "--give-back", "mug=2", "--id", "gift"},
		{"reserve", "cup", "--exchange", "gift", "--give-back", "mug", "--shipped"},
		{"reserve", "cup=2", "--replaces", "lapsed"},
		{"adjust", "cup", "--remove", "50", "--allow-shortfall", "--request-id", "flood"},
	} {
		r.run(step...)
		proctest.Eventually(t, "the hold to be marked", func() bool { return must(r.shop.GetSold(t.Context(), "cup"))(t).GetHeld() == 0 })
		r.syncOnce()
		r.wantEqualTables(r.shop)
	}
	r.url = r.postgres.Create("second", "")
	r.db = r.postgres.Connect(r.url)
	r.syncOnce()
	r.wantEqualTables(r.shop)

	r.want(`SELECT string_agg(concat_ws(' ', detail->>'request_id', sku, coalesce(detail->>'delta', '0'), detail->>'requested_delta',
			detail ? 'effective_time'), ', ' ORDER BY sequence) FROM inventory.events WHERE kind = 'stock_adjusted' AND detail ? 'request_id'`,
		"delivery mug 0 5 t, transfer mug -4 -4 f, transfer cup 4 4 f, flood cup -9 -50 f")
	r.want(`SELECT string_agg(sku || ' ' || (detail->>'delta'), ', ' ORDER BY sequence)
			FROM inventory.events WHERE kind = 'stock_adjusted' AND NOT detail ? 'request_id'`, "mug 5, mug -1")
	r.want(`SELECT (detail->>'reason', detail ? 'effective_time') FROM inventory.events WHERE kind = 'total_set'`, `("night count",t)`)
	r.want(`SELECT count(*) FROM inventory.stock s
			WHERE total <> (SELECT sum((detail->>'delta')::bigint) FROM inventory.events e WHERE e.sku = s.sku)`, "0")

	// The two mugs that changed hands left the shelf once, and they are sold once.
	for heading, want := range map[string]string{
		"A day's shipments":    `\n shop +\| mug +\| +3\n shop +\| pair +\| +1\n\(2 rows\)`,
		"A day's sales as CSV": `^sold_time,.*\n.*,order-1,,mug,3,3,\n.*,order-1,,pair,1,0,\n.*,gift,,mug,2,1,\n.*,cup,1,0,\n.*,cup,2,0,\n$`,
	} {
		if got := r.runManual(heading); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s:\n%s", heading, got)
		}
	}
}

func TestSalesThatOutliveTheirEvents(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.run("init", "mug", "20")
	r.run("init", "hall", "--row=A=4")
	r.run("reserve", "mug=3", "--id", "shipped", "--buyer", "ada", "--meta", "price=4.50")
	r.run("reserve", "mug", "hall=2", "--id", "returned", "--hold", "1h")
	r.run("confirm", "returned")
	r.run("reserve", "mug=2", "--id", "exchanged")
	r.run("ship", "exchanged")
	r.run("release", "marker")
	r.run("update-catalog", "--retention", "50ms", "--sale-retention", "1h", "--yes")
	r.awaitPruned(r.shop, "marker")
	r.retain(r.shop, 0)
	r.wantExit(r.sync("--once"), 3, "--accept-pruned")
	r.syncOnce("--accept-pruned")
	r.want("SELECT count(*) FROM inventory.events WHERE reservation_id IS NOT NULL", "0")
	r.want("SELECT detail->'catalog'->>'sale_retention' FROM inventory.events ORDER BY sequence DESC LIMIT 1", "3600s")

	// Each order arrives whole with its next event.
	r.run("ship", "shipped", "mug=2")
	r.run("return", "returned", "hall", "--seat", "A:1")
	r.run("reserve", "mug=2", "--exchange", "exchanged", "--buyer", "bo", "--id", "gift")
	r.syncOnce()
	r.wantEqualTables(r.shop)
	r.want("SELECT string_agg(reservation_id, ' ') FROM inventory.reservations WHERE sold_time IS NOT NULL", "gift")

	// Orders that the tables have are updated, and keep the time of their sale.
	sold := r.value("SELECT max(sold_time) FROM inventory.reservations")
	r.run("release", "second-marker")
	r.syncOnce()
	r.retain(r.shop, 50*time.Millisecond)
	r.awaitPruned(r.shop, "second-marker")
	// The marker's row would outlast the marker, and so differ from the service.
	must(r.db.Exec(t.Context(), "DELETE FROM inventory.reservations WHERE reservation_id = 'second-marker'"))(t)
	r.run("ship", "shipped")
	r.run("return", "gift", "mug", "--shipped", "--write-off")
	r.syncOnce()
	r.wantEqualTables(r.shop)
	r.want("SELECT max(sold_time) FROM inventory.reservations", sold)
}
