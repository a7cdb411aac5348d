// Package sale runs a mixed load on real inventoryd processes while a test
// breaks their Redis, and then judges what the callers were told.
package sale

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	replicaCount = 2
	// Buyers is the number of callers in each catalog. The checker's work grows steeply with it.
	Buyers = 8
	// trafficWins is how many reservations Traffic waits for.
	trafficWins = 200
	// spareStock is for the SKUs that must never run out.
	spareStock = 1_000_000_000
	// lapsingSKU takes the holds that expire, bulkSKU the preload and scarceSKU the waiters. None is in the model.
	lapsingSKU, bulkSKU, scarceSKU = "lapsing", "bulk", "scarce"
)

type service = inventoryv1.InventoryServiceClient

// Config describes a sale.
type Config struct {
	Catalogs []string
	// Args are given to every inventoryd.
	Args []string
	// Preload is how many reservations the first catalog has before the sale.
	Preload int
}

// A Sale is a load that runs until Finish.
type Sale struct {
	Replicas []*proctest.Replica

	t        *testing.T
	apis     []service
	catalogs []*catalog
	began    time.Time

	// alive ends at a test's failure, and stops even the calls that are being retried.
	alive   context.Context
	closing atomic.Bool
	buyers  sync.WaitGroup

	answeredAt [replicaCount]atomic.Int64 // when each replica last answered a write in the first catalog

	mu            sync.Mutex
	unknown       map[string]int // calls with an unknown outcome, by message
	slowestResume time.Duration
}

// Start starts the replicas, stocks the catalogs and lets the buyers in.
func Start(t *testing.T, config Config) *Sale {
	t.Helper()
	s := &Sale{t: t, began: time.Now(), alive: t.Context(), unknown: map[string]int{}}
	for range replicaCount {
		replica := proctest.StartReplica(t, config.Args...)
		s.Replicas = append(s.Replicas, replica)
		s.apis = append(s.apis, proctest.API(t, replica.Addr()))
	}
	for _, name := range config.Catalogs {
		s.catalogs = append(s.catalogs, s.stock(name))
	}
	s.preload(s.catalogs[0], config.Preload, inventoryv1.State_STATE_SOLD, bulkOrder)
	for _, c := range s.catalogs {
		s.preload(c, firstWaiters, inventoryv1.State_STATE_EXPIRED, waitingOrder)
	}
	seed, _ := proctest.Soak(t)
	var followers sync.WaitGroup
	t.Cleanup(func() {
		s.buyers.Wait()
		followers.Wait()
		if t.Failed() {
			s.logErrors()
		}
	})
	for i, c := range s.catalogs {
		followers.Go(func() { s.follow(c) })
		for id := range Buyers {
			b := &buyer{sale: s, catalog: c, id: id, rand: rand.New(rand.NewPCG(seed, uint64(i*Buyers+id)))}
			s.buyers.Go(b.shop)
		}
	}
	return s
}

// logErrors says what callers were told, for a test that failed before its verdict.
func (s *Sale) logErrors() {
	const most = 10
	for _, c := range s.catalogs {
		s.t.Logf("the first of %d errors in %s: %q", len(c.errors), c.name, c.errors[:min(most, len(c.errors))])
	}
	messages := slices.SortedFunc(maps.Keys(s.unknown), func(a, b string) int { return s.unknown[b] - s.unknown[a] })
	s.t.Logf("the commonest unknown outcomes: %q", messages[:min(most, len(messages))])
}

func (s *Sale) stock(name string) *catalog {
	s.t.Helper()
	for sku, quantity := range map[string]int64{
		skus[0]: firstStock, skus[1]: firstStock, lapsingSKU: spareStock, bulkSKU: spareStock, scarceSKU: scarceStock,
	} {
		request := &inventoryv1.InitStockRequest{Catalog: name, Sku: sku, Quantity: new(quantity)}
		_, err := retry(s, 0, func(ctx context.Context, api service, _ bool) (*inventoryv1.InitStockResponse, error) {
			return api.InitStock(ctx, request)
		})
		if err != nil {
			s.t.Fatalf("stock %s: %v", name, err)
		}
	}
	return &catalog{name: name, promised: map[string]inventoryv1.State{}, done: map[action]int{}}
}

func bulkOrder(catalog, id string) *inventoryv1.ReserveRequest {
	return &inventoryv1.ReserveRequest{Catalog: catalog, ReservationId: id, Items: []*inventoryv1.Item{{Sku: bulkSKU, Quantity: 1}}}
}

// preload makes reservations that must end in a state.
func (s *Sale) preload(c *catalog, count int, end inventoryv1.State, order func(catalog, id string) *inventoryv1.ReserveRequest) {
	s.t.Helper()
	const batchSize = 2000
	for first := 0; first < count; first += batchSize {
		var batch inventoryv1.BatchReserveRequest
		for i := first; i < min(first+batchSize, count); i++ {
			id := fmt.Sprint("preloaded-", len(c.promised))
			c.promised[id] = end
			batch.Requests = append(batch.Requests, order(c.name, id))
		}
		proctest.Eventually(s.t, "a batch of the preload", func() bool {
			answer, err := s.apis[0].BatchReserve(s.alive, &batch)
			return err == nil && !slices.ContainsFunc(answer.GetResults(), func(r *inventoryv1.BatchReserveResult) bool {
				return r.GetResponse().GetReservation() == nil
			})
		})
	}
}

// Traffic waits until the named catalogs, or else all, have sold a good deal more.
// A fault with too little traffic around it proves nothing, so that fails the test.
func (s *Sale) Traffic(names ...string) {
	s.t.Helper()
	goals := map[*catalog]int{}
	for _, c := range s.catalogs {
		if len(names) == 0 || slices.Contains(names, c.name) {
			goals[c] = c.wins() + trafficWins
		}
	}
	for c, goal := range goals {
		proctest.Eventually(s.t, "sales in "+c.name, func() bool { return c.wins() >= goal })
	}
}

// Wins returns how many reservations the first catalog has acknowledged.
func (s *Sale) Wins() int { return s.catalogs[0].wins() }

// Unknown returns how many calls have ended in an unknown outcome whose message has the text.
func (s *Sale) Unknown(text string) (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for message, n := range s.unknown {
		if strings.Contains(message, text) {
			count += n
		}
	}
	return count
}

// Disturb runs fault, and waits until count more calls have failed with the text.
func (s *Sale) Disturb(count int, text string, fault func()) {
	s.t.Helper()
	goal := s.Unknown(text) + count
	fault()
	proctest.Eventually(s.t, fmt.Sprintf("%d errors with %q", count, text), func() bool { return s.Unknown(text) >= goal })
}

// Resumes waits until Redis is ready, and times how long every replica then takes to sell again.
func (s *Sale) Resumes(ready func() bool) {
	s.t.Helper()
	proctest.Eventually(s.t, "Redis to be ready", ready)
	since := s.now()
	for i := range s.answeredAt {
		proctest.Eventually(s.t, "selling to resume", func() bool { return s.answeredAt[i].Load() > since })
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.slowestResume = max(s.slowestResume, time.Duration(s.now()-since))
}

func (s *Sale) now() int64 { return int64(time.Since(s.began)) }
