//go:build interop

// Package interop_test runs the programs under examples/ through Envoy, and the
// grpcurl commands of the README. `make interop` builds the examples first.
package interop_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/inventoryd/inventoryd/internal/testing/deploytest"
	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// example has the commands of docs/other-languages.md, which run in its folder.
type example struct{ name, sale, ledger string }

var (
	examples = []example{
		{"java", "java -cp target/classes:target/dependency/* com.example.shop.Sale", "java -cp target/classes:target/dependency/* com.example.shop.Ledger"},
		{"python", ".venv/bin/python sale.py", ".venv/bin/python ledger.py"},
		{"node", "node dist/src/sale.js", "node dist/src/ledger.js"},
	}
	modes = []string{"unary", "batched"}
)

// shop is Redis, three replicas that want a token, and Envoy.
type shop struct {
	t        testing.TB
	redis    *redistest.Server
	replicas []*proctest.Replica
	addrs    []string
	envoy    *proctest.Process
	addr     string
	api      pb.InventoryServiceClient // goes to the last replica, which no test breaks
}

const token = "a-token-for-the-examples"

func openShop(t testing.TB) *shop {
	tokens := filepath.Join(t.TempDir(), "tokens")
	must(t, os.WriteFile(tokens, []byte(token+" admin\n"), 0o600))
	s := &shop{t: t, redis: redistest.Start(t), addr: proctest.FreeAddr(t)}
	s.replicas, s.addrs = proctest.StartReplicas(t, 3, "--redis", s.redis.URL(), "--tokens-file", tokens)
	s.startEnvoy()
	s.api = pb.NewInventoryServiceClient(proctest.Dial(t, s.addrs[2:], grpc.WithPerRPCCredentials(bearer{})))
	return s
}

type bearer struct{}

func (bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + token}, nil
}

func (bearer) RequireTransportSecurity() bool { return false }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *shop) startEnvoy() {
	s.envoy = deploytest.StartEnvoy(s.t, s.addr, s.addrs)
	s.envoy.WaitHealthy(s.addr)
}

func (s *shop) run(e example, command string) *proctest.Process {
	words := strings.Fields(command)
	cmd := proctest.Command(s.t, words[0], words[1:]...)
	cmd.Dir = filepath.Join(proctest.Root(s.t), "examples", e.name)
	cmd.Env = append(cmd.Env, "INVENTORY_ADDR="+s.addr, "INVENTORY_TOKEN="+token)
	return proctest.Start(s.t, cmd)
}

// stock gives the SKU more units than any example can buy.
func (s *shop) stock() {
	_, err := s.api.InitStock(s.t.Context(), &pb.InitStockRequest{Sku: crowd.SKU, Quantity: new(int64(1e9))})
	must(s.t, err)
}

// counts is empty while Redis is away.
func (s *shop) counts() *pb.GetSoldResponse {
	counts, _ := s.api.GetSold(s.t.Context(), &pb.GetSoldRequest{Sku: crowd.SKU})
	return counts
}

// progress waits until the sale has sold some more.
func (s *shop) progress(sale *proctest.Process) {
	var first *pb.GetSoldResponse
	sale.WaitUntil("the sale to go on", func() bool {
		now := s.counts()
		first = cmp.Or(first, now)
		return now.GetSold() > first.GetSold()+1000
	})
}

// finish takes stock away until the example has bought the rest, and returns what it says of its sale.
func (s *shop) finish(sale *proctest.Process) (wins, rate int64) {
	sale.WaitUntil("the stock to run out", func() bool {
		counts := s.counts()
		// A removal fails if buyers were quicker, and the next look makes up for it.
		_, _ = s.api.AdjustStock(s.t.Context(), &pb.AdjustStockRequest{Sku: crowd.SKU, RequestId: rand.Text(), Delta: -counts.GetAvailable() * 9 / 10})
		return counts != nil && counts.GetAvailable() == 0
	})
	must(s.t, sale.Wait())
	_, err := fmt.Sscanf(sale.Logs(), "won %d at %d", &wins, &rate)
	must(s.t, err)
	if counts := s.counts(); counts.GetSold() != wins || counts.GetTotal() != wins {
		s.t.Fatalf("the example won %d, and GetSold says %v", wins, counts)
	}
	return wins, rate
}

// Envoy hides a killed replica, so Envoy and Redis are killed as well: one shows
// the example its library's own errors, and the other the server's.
func TestASaleThroughKillsCountsItsWinsExactly(t *testing.T) {
	for _, e := range examples {
		for _, mode := range modes {
			t.Run(e.name+"/"+mode, func(t *testing.T) {
				t.Parallel()
				s := openShop(t)
				s.stock()
				ledger, sale := s.run(e, e.ledger), s.run(e, e.sale+" "+mode)
				s.progress(sale)

				s.replicas[0].Signal(syscall.SIGSTOP)
				time.Sleep(200 * time.Millisecond) // calls gather on it
				s.replicas[0].Kill()
				s.progress(sale)
				s.envoy.Kill()
				s.startEnvoy()
				s.progress(sale)
				s.redis.Restart()
				s.progress(sale)

				wins, _ := s.finish(sale)
				ledger.WaitUntil("the ledger's end", func() bool { return int64(strings.Count(ledger.Logs(), "\n")) >= wins })
				ids := strings.Fields(ledger.Logs())
				if distinct := slices.Compact(slices.Sorted(slices.Values(ids))); int64(len(ids)) != wins || len(distinct) != len(ids) {
					t.Errorf("for %d wins the ledger's reader printed %d ids, %d of them distinct", wins, len(ids), len(distinct))
				}
			})
		}
	}
}

func TestAnErrorEndsASaleWithItsReason(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	_, err := s.api.InitStock(t.Context(), &pb.InitStockRequest{Sku: "another", Quantity: new(int64(1))})
	must(t, err)
	for _, e := range examples {
		for _, mode := range modes {
			// An error that left the outcome unknown would begin by saying so.
			if sale := s.run(e, e.sale+" "+mode); sale.ExitCode() != 1 || !strings.HasPrefix(sale.Logs(), "ERROR_REASON_SKU_NOT_FOUND: ") {
				t.Errorf("%s, %s: %s", e.name, mode, sale.Logs())
			}
		}
	}
}

// BenchmarkCheckouts reports each example's own rate over a sale of eight seconds.
func BenchmarkCheckouts(b *testing.B) {
	for _, e := range examples {
		for _, mode := range modes {
			b.Run(e.name+"/"+mode, func(b *testing.B) {
				s := openShop(b)
				s.stock()
				sale := s.run(e, e.sale+" "+mode)
				time.Sleep(8 * time.Second)
				_, rate := s.finish(sale)
				b.ReportMetric(float64(rate), "checkouts/s")
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}
