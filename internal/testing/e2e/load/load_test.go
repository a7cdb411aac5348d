// Package load_test runs `inventoryctl load` as a user does.
package load_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/inventoryd/inventoryd/internal/load"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

type command struct {
	*proctest.Process
	t      *testing.T
	stdout bytes.Buffer
}

func start(t *testing.T, addr, args string) *command {
	t.Helper()
	c := &command{t: t}
	cmd := proctest.Command(t, proctest.Binary(t, proctest.Inventoryctl), strings.Fields("load --timeout 1m --addr "+addr+" "+args)...)
	cmd.Stdout = &c.stdout
	c.Process = proctest.Start(t, cmd)
	return c
}

// exits waits for an exit code and for some text on either output.
func (c *command) exits(code int, text string) *command {
	c.t.Helper()
	if got := c.ExitCode(); got != code || !strings.Contains(c.stdout.String()+c.Logs(), text) {
		c.t.Fatalf("exit code %d, want %d and %q; the result was\n%s", got, code, text, &c.stdout)
	}
	return c
}

func (c *command) result() (r load.Result) {
	c.t.Helper()
	if err := json.Unmarshal(c.stdout.Bytes(), &r); err != nil {
		c.t.Fatal(err)
	}
	return r
}

func awaitSales(t *testing.T, api pb.InventoryServiceClient, catalog string) {
	proctest.Eventually(t, "the first sales", func() bool {
		counts, _ := api.GetSold(t.Context(), &pb.GetSoldRequest{Catalog: catalog, Sku: "item"})
		return counts.GetSold() > 0
	})
}

func TestLoad(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	a, b := proctest.StartReplica(t, "--redis", redis.URL()), proctest.StartReplica(t, "--redis", redis.URL())
	api, both := proctest.API(t, a.Addr()), a.Addr()+","+b.Addr()

	t.Run("no arguments", func(t *testing.T) {
		start(t, a.Addr(), "").exits(0, "PASS: 10,000 of 10,000 units sold")
	})
	t.Run("spread", func(t *testing.T) {
		r := start(t, both, "--mode unary --buyers 600 --stock 5 --concurrency 10 --json").exits(0, "").result()
		if r.Counts.Wins != 5 || len(r.Replicas) != 2 || r.Replicas[0].Requests+r.Replicas[1].Requests != 600 {
			t.Errorf("%d wins, spread as %v", r.Counts.Wins, r.Replicas)
		}
	})
	t.Run("checkout with a report", func(t *testing.T) {
		page := filepath.Join(t.TempDir(), "sale.html")
		start(t, both, "--checkout --skus 10 --hold 200ms --sku <script> --rate 500 --ramp 100ms --duration 300ms --report "+page).exits(0, "audit")
		if html, err := os.ReadFile(page); err != nil || !bytes.Contains(html, []byte("&lt;script&gt;-01")) || bytes.Count(html, []byte("<svg")) != 4 {
			t.Errorf("got %v and %s", err, html)
		}
	})
	t.Run("seats in tiers of one hall", func(t *testing.T) {
		start(t, both, "--skus 2 --stock 300 --row-seats 20 --pool 500 --alternatives 1 --quantity 4 --pick 0.2 --buyers 2000").
			exits(0, "PASS: 500 of 600 units sold").exits(0, "ok    no seat twice").exits(0, "ok    pools")
	})
	t.Run("a draw", func(t *testing.T) {
		start(t, both, "--stock 100 --buyers 1000 --hold 1m --pay 0.5 --release 0.5 --wait 1m --draw 1s").
			exits(0, "PASS: 100 of 100 units sold").exits(0, "ok    none passed over")
	})
	t.Run("threshold", func(t *testing.T) {
		start(t, a.Addr(), "--buyers 10 --max-p99 1us").exits(5, "FAIL  p99")
	})
	t.Run("bad usage", func(t *testing.T) {
		start(t, a.Addr(), "--pay 0.5").exits(2, "--hold")
		start(t, a.Addr(), "--report "+filepath.Join(t.TempDir(), "none", "sale.html")).exits(2, "--report")
		start(t, a.Addr(), "--existing --catalog shop").exits(2, "--yes")
	})
	t.Run("Ctrl-C", func(t *testing.T) {
		c := start(t, a.Addr(), "--catalog stopped --rate 100 --duration 1m")
		awaitSales(t, api, "stopped")
		c.Signal(syscall.SIGINT)
		c.exits(130, "INTERRUPTED")
	})
	t.Run("a replica is killed", func(t *testing.T) {
		c := start(t, both, "--catalog killed --mode unary --buyers 3000 --stock 2500 --concurrency 50 --json")
		awaitSales(t, api, "killed")
		b.Kill()
		if n := c.exits(0, "").result().Counts; n.Wins != 2500 || n.Refusals != 500 {
			t.Errorf("got %+v", n)
		}
	})
	if list, err := api.ListCatalogs(t.Context(), &pb.ListCatalogsRequest{}); err != nil || len(list.Catalogs) != 0 {
		t.Errorf("left behind: %v, %v", list, err)
	}
}

// The server's first order stands still, then writes its stale count over the others' sales.
func TestLoadFailsAServerThatOversells(t *testing.T) {
	t.Parallel()
	wrong := proctest.StartServer(t, proctest.Server{
		Program: proctest.Binary(t, "internal/bench/cmd/rival"),
		Args:    []string{"--technique", "unprotected", "--stall", "1s", "--redis", redistest.Start(t).URL()},
	})
	start(t, wrong.Addr(), "--mode unary --buyers 50 --stock 5 --keep --no-audit").exits(5, "FAIL  not oversold")
}
