package sale_test

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// fill makes n reservations, in batches. Orders with a wait must join the waiting list, and all others must be reserved.
func (s *shop) fill(n int, order func(i int) *pb.ReserveRequest) {
	const batch = 1000
	share(n/batch, 4, func(b int) {
		requests := make([]*pb.ReserveRequest, batch)
		for i := range requests {
			requests[i] = order(b*batch + i)
		}
		want := reserved
		if requests[0].GetWait() != nil {
			want = onTheList
		}
		for _, result := range s.batch(requests...) {
			if result.GetResponse().GetOutcome() != want {
				s.t.Errorf("got %v", result)
				return
			}
		}
	})
}

// watchSlowLog returns a function that fails the test if a Redis command has taken over 50 ms since. Only the soak calls it.
func (s *shop) watchSlowLog() func() {
	s.redis.Do("CONFIG", "SET", "slowlog-log-slower-than", "1000", "slowlog-max-len", "100000")
	s.redis.Do("SLOWLOG", "RESET")
	return func() {
		var longest time.Duration
		entries, _ := redis.Values(s.redis.Do("SLOWLOG", "GET", "-1"), nil)
		for _, entry := range entries {
			micros := entry.([]any)[2].(int64)
			longest = max(longest, time.Duration(micros)*time.Microsecond)
		}
		if s.t.Logf("the longest script call took %v", longest); longest > 50*time.Millisecond {
			s.t.Error("that is over 50 ms")
		}
	}
}

// otherShop returns another catalog on the same site, stocked for keepSelling.
func (s *shop) otherShop() *shop {
	other := s.newShop(s.t)
	other.init("b", 1e9)
	return other
}

// keepSelling sells "b" one unit at a time, until stop is called. The test fails if it had no turn meanwhile.
func (s *shop) keepSelling() (stop func()) {
	var done atomic.Bool
	var seller sync.WaitGroup
	var sales int
	var slowest time.Duration
	seller.Go(func() {
		for ; !done.Load(); sales++ {
			began := time.Now()
			s.wantOutcome(s.order(client.NewID(), item("b", 1)), reserved)
			slowest = max(slowest, time.Since(began))
		}
	})
	return func() {
		done.Store(true)
		seller.Wait()
		if s.t.Logf("another catalog made %d sales meanwhile, the slowest in %v", sales, slowest); sales < 2 {
			s.t.Error("the other catalog did not sell meanwhile")
		}
	}
}

// wantExpiredInSteps checks that n reservations expired, and that no script call ended more than
// half of them. The events of one script call all have the same time.
func (s *shop) wantExpiredInSteps(n int) {
	s.t.Helper()
	events, byCall, most := s.eventsOf(pb.EventKind_EVENT_KIND_EXPIRED), map[time.Time]int{}, 0
	for _, event := range events {
		at := event.GetTime().AsTime()
		byCall[at]++
		most = max(most, byCall[at])
	}
	s.want("expired", int64(len(events)), int64(n))
	if s.t.Logf("one script call ended at most %d of %d", most, n); most > n/2 {
		s.t.Error("that is over half of them")
	}
}

func TestManyHoldsExpireAtOnce(t *testing.T) {
	const holds = 20_000
	s := newSite(t).newShop(t)
	other := s.otherShop()
	resume := s.holdUntilOverdue(holds, 2*time.Second)
	resume()
	s.buyExpiredUnits(holds, other)
	s.wantExpiredInSteps(holds)
	s.audit()
}

func TestSoakManyHoldsExpireInShortScriptCalls(t *testing.T) {
	proctest.OnlyInSoak(t)
	const holds = 200_000
	s := newSite(t).newShop(t)
	other := s.otherShop()
	resume := s.holdUntilOverdue(holds, 5*time.Second)
	report := s.watchSlowLog()
	resume()
	s.buyExpiredUnits(holds, other)
	report()
	s.audit()
}

// holdUntilOverdue holds every unit of "a", and returns when all the holds are overdue.
// The replicas are stopped until resume is called, so that no sweep has begun by then.
func (s *shop) holdUntilOverdue(holds int, length time.Duration) (resume func()) {
	s.init("a", int64(holds))
	// The holds end at the same instant, except those that are made too close to it.
	instant := time.Now().Add(length)
	s.fill(holds, func(i int) *pb.ReserveRequest {
		return s.hold(fmt.Sprint("hold", i), fmt.Sprint("buyer", i), max(time.Until(instant), 500*time.Millisecond), item("a", 1))
	})
	// The last member of the index only keeps its key alive. The one before lists the latest holds.
	ends, err := redis.Strings(s.redis.Do("ZRANGE", format.KeyExpiry.Of(s.catalog), -2, -2, "WITHSCORES"), nil)
	s.ok(err)
	last, _ := strconv.ParseInt(ends[1], 10, 64)
	signal := func(signal syscall.Signal) {
		for _, replica := range s.replicas {
			replica.Signal(signal)
		}
	}
	signal(syscall.SIGSTOP)
	time.Sleep(time.Until(time.UnixMilli(last + 1)))
	return func() { signal(syscall.SIGCONT) }
}

// buyExpiredUnits sends 100 buyers who together need every unit of "a", while another catalog sells.
func (s *shop) buyExpiredUnits(units int, other *shop) {
	start, stop := time.Now(), other.keepSelling()
	crowd(100, func(i int) bool {
		return s.wantOutcome(s.order(fmt.Sprint("buyer", i), item("a", int64(units/100))), reserved) != nil
	})
	s.t.Logf("%d holds were sold again after %v", units, time.Since(start))
	stop()
	s.wantCounts("a", int64(units), 0)
}

// scriptStat returns Redis's sum of "calls" or "usec" over the scripts that it has run.
func (s *shop) scriptStat(name string) int {
	sum, _ := strconv.Atoi(regexp.MustCompile(`\b` + name + `=(\d+)`).FindStringSubmatch(s.redis.Info("cmdstat_evalsha"))[1])
	return sum
}

func TestWatchersShareTheirReads(t *testing.T) {
	s := newSite(t).newShop(t)
	s.init("a", 100)
	var connections []pb.InventoryServiceClient // a connection has a limit on its streams
	for range 10 {
		connections = append(connections, proctest.API(t, s.replicas[0].Addr()))
	}
	const changes = 5
	var sold int64
	// rate returns Redis's script calls a second while a number of watchers follow some sales.
	rate := func(watchers int) float64 {
		ctx, cancel := context.WithCancel(s.ctx)
		defer cancel()
		streams := make([]pb.InventoryService_WatchStockClient, watchers)
		until := func(i int) {
			for {
				response, err := streams[i].Recv()
				if s.ok(err); err != nil || response.GetStocks()[0].GetSold() == sold {
					return
				}
			}
		}
		share(watchers, 500, func(i int) {
			var err error
			streams[i], err = connections[i%len(connections)].WatchStock(ctx, &pb.WatchStockRequest{Catalog: s.catalog, Skus: []string{"a"}})
			s.ok(err)
			until(i)
		})
		before, start := s.scriptStat("calls"), time.Now()
		for range changes {
			s.wantOutcome(s.order(fmt.Sprint(sold), item("a", 1)), reserved)
			sold++
			share(watchers, 500, until)
		}
		return float64(s.scriptStat("calls")-before-changes) / time.Since(start).Seconds()
	}
	one, many := rate(1), rate(5000)
	// The shared poll makes two script calls ten times a second. So short a run may include an extra poll at each end.
	if t.Logf("script calls a second: %.1f for one watcher, %.1f for 5,000", one, many); many > 40 {
		t.Error("the watchers read for themselves")
	}
}

// residentMiB returns the memory of the first replica.
func (s *shop) residentMiB() int {
	out, err := exec.Command("ps", "-o", "rss=", "-p", fmt.Sprint(s.replicas[0].Pid())).Output()
	s.ok(err)
	kib, _ := strconv.Atoi(strings.TrimSpace(string(out)))
	return kib >> 10
}

// fillCatalog makes SKUs and reservations through one replica, and sends the shop's later calls to the other.
func (s *shop) fillCatalog(skus, reservations int) {
	s.only = s.each[1]
	s.initMany("sku-", skus, 1000)
	s.fill(reservations, func(i int) *pb.ReserveRequest {
		request := s.order(fmt.Sprintf("%020d", i), item(fmt.Sprint("sku-", i%skus), 1))
		if i%10 == 0 {
			request.Hold = durationpb.New(time.Hour)
		}
		return request
	})
	s.only = s.each[0]
}

func TestCatalogOfManyPagesIsListedAuditedAndDeleted(t *testing.T) {
	const skus, reservations = 2000, 10_000
	s := newSite(t).newShop(t)
	s.fillCatalog(skus, reservations)
	for _, step := range s.walks(skus, reservations) {
		step.run()
	}
}

// A catalog and one four times its size are listed, audited and deleted.
func TestSoakLargeCatalog(t *testing.T) {
	proctest.OnlyInSoak(t)
	site := newSite(t, "--auto-aof-rewrite-percentage", "0")
	var took [2]map[string]time.Duration
	var memory [2]int
	for round, part := range []int{4, 1} {
		skus, reservations := 100_000/part, 2_000_000/part
		s := site.newShop(t)
		s.fillCatalog(skus, reservations)

		took[round] = map[string]time.Duration{}
		report := s.watchSlowLog()
		for _, step := range s.walks(int64(skus), int64(reservations)) {
			start := time.Now()
			step.run()
			took[round][step.name], memory[round] = time.Since(start), max(memory[round], s.residentMiB())
		}
		t.Logf("%d SKUs, %d reservations: %v, with %d MiB in the replica", skus, reservations, took[round], memory[round])
		report()
	}
	for name, long := range took[1] {
		if long > 8*took[0][name]+50*time.Millisecond {
			t.Errorf("%s grew faster than the data", name)
		}
	}
	if memory[1] > memory[0]+100 {
		t.Error("the replica's memory grew with the reservations")
	}
}

// A walk is an operation that visits a whole catalog.
type walk struct {
	name string
	run  func()
}

func (s *shop) walks(skus, reservations int64) []walk {
	pages := func(want int64, page func(token string) (int, string)) func() {
		return func() {
			var total int64
			for token, more := "", true; more; more = token != "" {
				var n int
				n, token = page(token)
				total += int64(n)
			}
			s.want("listed", total, want)
		}
	}
	return []walk{
		{"ListStock", pages(skus, func(token string) (int, string) {
			page, err := s.api().ListStock(s.ctx, &pb.ListStockRequest{Catalog: s.catalog, PageSize: 1000, PageToken: token})
			s.ok(err)
			return len(page.GetStocks()), page.GetNextPageToken()
		})},
		{"ListReservations", pages(reservations, func(token string) (int, string) {
			page, err := s.api().ListReservations(s.ctx, &pb.ListReservationsRequest{Catalog: s.catalog, PageSize: 1000, PageToken: token})
			s.ok(err)
			return len(page.GetReservations()), page.GetNextPageToken()
		})},
		{"Audit", func() { s.want("audited", s.audit().GetReservations(), reservations) }},
		{"DeleteCatalog", func() {
			s.ok(errorOf(s.api().DeleteCatalog(s.ctx, &pb.DeleteCatalogRequest{Catalog: s.catalog, Force: true})))
		}},
	}
}
