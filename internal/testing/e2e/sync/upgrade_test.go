package sync_test

import (
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/pgtest"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

// schema1Release is the commit of the last release that wrote schema 1.
const schema1Release = "4db8f88"

// schema1Rows is every value that schema 1 has a column for.
const schema1Rows = `
	SELECT jsonb_agg(row ORDER BY row) FROM (
		SELECT to_jsonb(r) - '{from_hold,override}'::text[] FROM inventory.reservations r
		UNION ALL SELECT to_jsonb(l) FROM inventory.lines l
		UNION ALL SELECT to_jsonb(s) - '{hall,label}'::text[] FROM inventory.seats s
		UNION ALL SELECT to_jsonb(s) - '{min_per_order,max_per_order}'::text[] FROM inventory.stock s
		UNION ALL SELECT to_jsonb(e) FROM inventory.events e
		UNION ALL SELECT jsonb_build_array(catalog, sequence, cursor, archived) FROM inventory.catalogs
		UNION ALL SELECT to_jsonb(name) FROM inventory.reader) AS everything (row)`

func (r *rig) releasedSync(args ...string) *proctest.Process {
	args = append([]string{"sync", r.url, "--addr", r.addrs[0]}, args...)
	return proctest.Start(r, proctest.Command(r, proctest.Released(r, schema1Release, proctest.Inventoryctl), args...))
}

func TestTheReleasedDatabaseIsMigratedWhole(t *testing.T) {
	t.Parallel()
	ctx, redis := t.Context(), redistest.Start(t)
	released := proctest.StartServer(t, proctest.Server{Program: proctest.Released(t, schema1Release, proctest.Inventoryd), Args: []string{"--redis", redis.URL()}})
	r := &rig{T: t, redis: redis, postgres: pgtest.Start(t)}
	r.connect(released.Addr())
	r.sell(r.shop, "order-", 20)
	r.stock(r.shop, client.NewStock{SKU: "house", Quantity: 50})
	r.stock(r.shop, client.NewStock{SKU: "stalls", DrawsFrom: one("house"), Rows: []client.Row{{Name: "A", Seats: 10}}, Rules: []client.Rule{client.PerBuyerLimit(9)}})
	r.reserve(client.Order{ID: "sold", Buyer: "ada", Items: []client.Item{inRow("stalls", "A", 1, 2)}, Metadata: map[string]string{"price": "9"}})
	r.reserve(client.Order{ID: "block", Buyer: "bob", Items: []client.Item{inRow("stalls", "A", 5, 6, 7)}, Hold: time.Hour})
	r.reserve(client.Order{ID: "waiter", Buyer: "cy", Items: []client.Item{inRow("stalls", "A", 1)}, Hold: time.Hour, Wait: time.Hour})
	_, _, err := r.shop.ReturnItems(ctx, client.Return{ReservationID: "sold", Items: []client.Item{inRow("stalls", "A", 2)}})
	r.check(err)
	r.wantExit(r.releasedSync("--once"), 0, "Wrote ")
	r.want("SELECT max(version) FROM inventory.migrations", "1")
	before := r.value(schema1Rows)

	released.Terminate()
	r.connect(proctest.StartReplica(t, "--redis", redis.URL()).Addr())
	lagging := r.releasedSync()
	lagging.WaitLog("Copying")
	r.syncOnce()
	r.want("SELECT max(version) FROM inventory.migrations", "2")
	r.want(schema1Rows, before)
	r.wantEqualTables(r.shop)
	r.wantTakenSeats("stalls")

	// A copy of the release that still runs stops, and does not write an order without its new values.
	r.reserve(client.Order{ID: "staff", Items: one("mug"), Override: true})
	r.wantExit(lagging, 1, "violates not-null constraint")
	r.wantExit(r.releasedSync(), 3, "upgrade it")

	r.reserve(client.Order{ID: "guest", Buyer: "di", FromHold: "block", Items: one("stalls")})
	r.syncOnce()
	r.wantEqualTables(r.shop)
	r.wantTakenSeats("stalls")

	r.wantRestorable()
}

func TestOnlySyncCanAdvanceTheReaderThatTheReleaseMade(t *testing.T) {
	t.Parallel()
	const writer, shopFront = "a-token-for-the-writer", "a-token-for-the-shop-front"
	r := newRigWithTokens(t, writer+" reserve name=sync", shopFront+" reserve name=front")
	withTokens, admin := r.addrs[0], r.token
	r.token = ""
	r.connect(proctest.StartServer(t, proctest.Server{Program: proctest.Released(t, schema1Release, proctest.Inventoryd), Args: []string{"--redis", r.redis.URL()}}).Addr())
	r.sell(r.shop, "order-", 1)
	r.wantExit(r.releasedSync("--once"), 0, "Wrote ")
	r.token = admin
	r.connect(withTokens)
	r.syncOnce("--token", writer, "--no-backup")

	r.token = shopFront
	r.connect(withTokens)
	_, err := r.shop.AdvanceReader(t.Context(), r.value(readerName), r.value("SELECT cursor FROM inventory.catalogs"))
	if status.Code(err) != codes.PermissionDenied {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestMigrationFindsTheHallOfATicketType(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.openTheatre()
	r.reserve(client.Order{ID: "family", Items: []client.Item{inRow("adult", "B", 1), inRow("child", "B", 2), inRow("circle", "A", 1)}})
	r.wantExit(r.releasedSync("--once"), 0, "Wrote ")
	r.syncOnce()
	r.wantEqualTables(r.shop)
	r.wantTakenSeats("circle", "stalls")
}
