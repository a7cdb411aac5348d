package recovery_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

func (r *rig) moveTo(target *rig) string { return "move -c shop --to " + target.replica.Addr() }

// sale is buyers who take one mug after another. After any failure they send the same order to
// the next deployment.
type sale struct {
	stop   context.CancelFunc
	buyers sync.WaitGroup
	won    atomic.Int64

	mu           sync.Mutex
	lastWin      time.Time
	longestPause time.Duration
}

func startSale(buyers int, think time.Duration, rigs ...*rig) *sale {
	t := rigs[0].T
	rigs[0].stock(client.NewStock{SKU: "mug", Quantity: 1e12})
	selling, stop := context.WithCancel(t.Context())
	s := &sale{stop: stop}
	t.Cleanup(s.buyers.Wait)
	prefix := client.NewID()[:4]
	for buyer := range buyers {
		s.buyers.Go(func() {
			for n, at := 0, 0; selling.Err() == nil; n++ {
				order := client.Order{ID: fmt.Sprint(prefix, "-", buyer, "-", n), Buyer: fmt.Sprint("buyer-", buyer), Items: items("mug", 1)}
				for {
					_, err := rigs[at].shop.Reserve(t.Context(), order)
					if err == nil {
						break
					} else if t.Context().Err() != nil {
						return
					}
					at = (at + 1) % len(rigs)
					time.Sleep(10 * time.Millisecond)
				}
				s.win()
				time.Sleep(think)
			}
		})
	}
	s.goesOn(t)
	return s
}

func (s *sale) win() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.won.Add(1) > 1 {
		s.longestPause = max(s.longestPause, time.Since(s.lastWin))
	}
	s.lastWin = time.Now()
}

func (s *sale) goesOn(t *testing.T) {
	t.Helper()
	goal := s.won.Load() + 20
	proctest.Eventually(t, "the sale to go on", func() bool { return s.won.Load() >= goal })
}

// end waits for the orders under way, and returns how many mugs the buyers were told that they have.
func (s *sale) end() int64 {
	s.stop()
	s.buyers.Wait()
	return s.won.Load()
}

func TestMoveThereAndBackAndOnInMidSale(t *testing.T) {
	t.Parallel()
	a, b, c := newRig(t), newRig(t), newRig(t)
	s := startSale(4, 5*time.Millisecond, a, b, c)
	for _, step := range [][2]*rig{{a, b}, {b, a}, {a, b}, {b, c}} {
		step[0].run(step[0].moveTo(step[1]), 0, "It is selling")
		s.goesOn(t)
	}

	// The second deployment is sealed, and so would take the first one's stale catalog.
	a.run(a.moveTo(b), 0, "already")
	b.wantFrozen()
	a.run(a.moveTo(c), 3, "has moved to "+b.replica.Addr())
	c.wantSold("mug", s.end())
	c.wantAuditPasses()

	c.run("delete-catalog -c shop --force --yes", 0)
	b.run(b.moveTo(c), 3, "was deleted there")
}

func TestRefusedMoveLeavesBothSelling(t *testing.T) {
	t.Parallel()
	a, b := newRig(t), newRig(t)
	a.run(a.moveTo(b), 6, "no catalog")
	a.openShop()
	a.run(a.moveTo(a), 3, "has not moved")
	a.run("move -c shop --to "+proctest.FreeAddr(t), 1, "name another with --to")
	a.run("freeze -c shop", 0)
	a.run(a.moveTo(b), 3, "thaw it first")
	a.run("thaw -c shop --yes", 0)
	b.openShop()
	a.run(a.moveTo(b), 3, "has not moved")
	a.trade()
	b.trade()
}

func TestMoveIsNotRepeatedOntoATargetThatHasLostItsSales(t *testing.T) {
	t.Parallel()
	a, b := newRig(t), newRig(t)
	a.openShop()
	a.run(a.moveTo(b), 0)
	b.trade()
	b.redis.LoseData(nil)
	b.awaitFreeze()
	a.run(a.moveTo(b), 3, "events are missing", "restore it there")
	a.wantFrozen()
	b.wantFrozen()
}

func TestMoveDoesNotReplaceASealedCatalogThatSoldMore(t *testing.T) {
	t.Parallel()
	a, b, c := newRig(t), newRig(t), newRig(t)
	a.openShop()
	a.run(a.moveTo(b), 0)
	b.trade()
	b.run(b.moveTo(c), 0)
	a.run("thaw -c shop --yes --force", 0)
	a.run(a.moveTo(b), 3, "with events that this copy lacks", "thaw --force")
	b.wantFrozen()
}

func TestSealedCatalogSellsOnlyByForce(t *testing.T) {
	t.Parallel()
	a, b := newRig(t), newRig(t)
	a.openShop()
	a.run("backup shop.backup -c shop", 0)
	a.run(a.moveTo(b), 0)
	a.run("restore shop.backup --yes", 3, "has moved")
	a.run("backup shop.backup -c shop", 3, "back it up there")
	a.run("backup sealed.backup -c shop --force", 0)
	a.run("restore sealed.backup -c copy --yes", 0, "thaw --force --catalog copy")
	a.run("thaw -c shop --yes", 3, "--force")
	if _, err := a.shop.Thaw(t.Context()); err == nil || errors.Is(err, client.ErrOutcomeUnknown) {
		t.Errorf("a thaw without force got %v", err)
	}
	a.wantFrozen()
	a.run("thaw -c shop --yes --force", 0, "Thawed")
	a.trade()
}

func TestMoveUsesTheOtherDeploymentsOwnCredentials(t *testing.T) {
	t.Parallel()
	const token = "admin-0123456789abcdef"
	tokens := filepath.Join(t.TempDir(), "tokens")
	must(0, os.WriteFile(tokens, []byte(token+" admin\n"), 0o600))(t)
	ca := proctest.NewAuthority(t)
	cert, key := ca.Issue()
	target := proctest.StartServer(t, proctest.Server{
		Program: proctest.Binary(t, proctest.Inventoryd),
		Args:    []string{"--tokens-file", tokens, "--tls-cert", cert, "--tls-key", key, "--tls-client-ca", ca.CertFile},
		Dial:    []grpc.DialOption{grpc.WithTransportCredentials(credentials.NewTLS(ca.ClientConfig(ca)))},
	})
	r := newRig(t)
	r.openShop()
	move := []string{"move", "-c", "shop", "--to", target.Addr()}
	r.wantExit(r.start(move...), 1, "--to-tls")
	move = append(move, "--to-tls-ca", ca.CertFile, "--to-tls-cert", cert, "--to-tls-key", key)
	r.wantExit(r.start(append(move, "--token", token)...), 1, "--to-token")
	r.wantExit(r.start(append(move, "--to-token", token)...), 0, "It is selling")
}
