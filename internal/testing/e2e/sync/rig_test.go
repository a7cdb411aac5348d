// Package sync_test runs `inventoryctl sync` between real servers and a real PostgreSQL.
package sync_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/load/parallel"
	"github.com/inventoryd/inventoryd/internal/testing/pgtest"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

// rig is a Redis, its replicas, and a database that sync has not touched yet.
type rig struct {
	*testing.T
	redis    *redistest.Server
	replicas []*proctest.Replica
	addrs    []string
	token    string
	client   *client.Client
	shop     *client.Catalog
	postgres *pgtest.Server
	url      string
	db       *pgx.Conn
}

func newRig(t *testing.T, replicas int) *rig {
	r := &rig{T: t, redis: redistest.Start(t), postgres: pgtest.Start(t)}
	var addrs []string
	r.replicas, addrs = proctest.StartReplicas(t, replicas, "--redis", r.redis.URL())
	r.connect(addrs...)
	return r
}

// connect makes the rig's clients, for the servers at some addresses.
func (r *rig) connect(addrs ...string) {
	c := must(client.New(addrs, client.WithToken(r.token)))(r)
	r.Cleanup(func() { c.Close() })
	r.addrs, r.client, r.shop = addrs, c, c.Catalog("shop")
	r.use(r.postgres.URL("postgres"))
}

// use makes a database the rig's.
func (r *rig) use(url string) { r.url, r.db = url, r.postgres.Connect(url) }

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) stock(catalog *client.Catalog, stock client.NewStock) {
	r.Helper()
	_, _, err := catalog.InitStockWith(r.Context(), stock)
	r.check(err)
}

func one(sku string) []client.Item { return []client.Item{{SKU: sku, Quantity: 1}} }

// sell sells a mug for each of the ids PREFIX0 to PREFIX(n-1).
func (r *rig) sell(catalog *client.Catalog, prefix string, n int) {
	r.Helper()
	r.stock(catalog, client.NewStock{SKU: "mug", Quantity: 1e12})
	r.check(parallel.Each(r.Context(), n, 256, func(ctx context.Context, i int) error {
		_, err := catalog.Reserve(ctx, client.Order{ID: fmt.Sprint(prefix, i), Items: one("mug")})
		return err
	}))
}

// start runs inventoryctl on the rig's replicas.
func (r *rig) start(env []string, args ...string) *proctest.Process {
	cmd := proctest.Command(r, proctest.Binary(r, proctest.Inventoryctl), args...)
	cmd.Env = append(append(cmd.Env, "INVENTORY_ADDR="+strings.Join(r.addrs, ",")), env...)
	if r.token != "" {
		cmd.Env = append(cmd.Env, "INVENTORY_TOKEN="+r.token)
	}
	return proctest.Start(r, cmd)
}

func (r *rig) sync(args ...string) *proctest.Process {
	return r.start(nil, append([]string{"sync", r.url}, args...)...)
}

func (r *rig) wantExit(p *proctest.Process, code int, text string) {
	r.Helper()
	if got := p.ExitCode(); got != code || !strings.Contains(p.Logs(), text) {
		r.Fatalf("got exit code %d, want %d and %q:\n%s", got, code, text, p.Logs())
	}
}

func (r *rig) syncOnce(args ...string) {
	r.Helper()
	r.wantExit(r.sync(append(args, "--once")...), 0, "Wrote ")
}

// value returns a query's one value as text.
func (r *rig) value(query string, args ...any) (text string) {
	r.Helper()
	r.check(r.db.QueryRow(r.Context(), "SELECT coalesce(("+query+")::text, 'NULL')", args...).Scan(&text))
	return text
}

func (r *rig) want(query, want string) {
	r.Helper()
	if got := r.value(query); got != want {
		r.Errorf("%s: got %s, want %s", query, got, want)
	}
}

// latest returns the sequence of a catalog's latest event.
func (r *rig) latest(catalog *client.Catalog) int64 {
	r.Helper()
	return must(catalog.Update(r.Context(), client.MustExist()))(r).GetSequence()
}

// position returns how far the tables have got, which is 0 before they exist.
func (r *rig) position(catalog *client.Catalog) (sequence int64) {
	_ = r.db.QueryRow(r.Context(), "SELECT sequence FROM inventory.catalogs WHERE catalog = $1", catalog.Name()).Scan(&sequence)
	return sequence
}

func (r *rig) awaitWritten(p *proctest.Process, catalog *client.Catalog) {
	r.Helper()
	latest := r.latest(catalog)
	p.WaitUntil("the tables to catch up", func() bool { return r.position(catalog) >= latest })
}
