package sale_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// fromAnyone gives an order random ids, of the length that the SDK makes.
func fromAnyone(order *pb.ReserveRequest) *pb.ReserveRequest {
	order.ReservationId, order.BuyerId = client.NewID(), client.NewID()
	return order
}

func (s *shop) anEntry(int) *pb.ReserveRequest { return fromAnyone(s.waiter("", item("a", 1))) }

func (s *shop) announceDraw(units int) {
	s.init("a", int64(units))
	s.limitTo("a", 2)
	s.openIn("a", time.Hour)
}

func (s *shop) redisNumber(field string) int {
	n, err := strconv.Atoi(s.redis.Info(field))
	s.ok(err)
	return n
}

func (s *shop) usedMemory() int { return s.redisNumber("used_memory") }

// commandsRun includes the commands that scripts have run.
func (s *shop) commandsRun() int { return s.redisNumber("total_commands_processed") }

// A hundred buyers enter for each unit.
func TestALargeDraw(t *testing.T) {
	const entries, units, releases = 10_000, 100, 21
	s := newSite(t).newShop(t)
	s.announceDraw(units)
	s.fill(entries, s.anEntry)
	winners, _ := s.openDraw(units)
	s.compareReleases(winners[:releases], "commands", s.commandsRun)
	s.closeDraw()
	s.wantExpiredInSteps(entries - units - releases)
	s.want("audited", s.audit().GetReservations(), entries)
}

func TestSoakALargeDrawIsQuick(t *testing.T) {
	proctest.OnlyInSoak(t)
	const entries, units, releases = 1_000_000, 10_000, 201
	s := newSite(t, "--auto-aof-rewrite-percentage", "0").newShop(t)
	s.announceDraw(units)

	report := s.watchSlowLog()
	s.enterAgainstHolds(entries)
	report()

	report = s.watchSlowLog()
	winners, took := s.openDraw(units)
	if t.Logf("%d winners had their offers %v after the opening", units, took); took > 2*time.Second {
		t.Error("that is over 2 s")
	}
	s.compareReleases(winners[:releases], "µs", func() int { return s.scriptStat("usec") })
	report()

	report = s.watchSlowLog()
	s.closeDraw()
	report()
	s.want("audited", s.audit().GetReservations(), entries)
}

// closeDraw closes the sale, and waits until the losers have left the list while another catalog sells.
func (s *shop) closeDraw() {
	other := s.otherShop()
	start, stop := time.Now(), other.keepSelling()
	s.closeIn("a", 0)
	s.awaitWaiting("a", 0)
	s.t.Logf("the losers had ended %v after the closing", time.Since(start))
	stop()
}

// enterAgainstHolds fills the draw in rounds, between which another catalog takes the holds of a real checkout.
func (s *shop) enterAgainstHolds(entries int) {
	const rounds, sizes = 5, 6
	checkout := s.newShop(s.t)
	for i := range sizes {
		checkout.init(fmt.Sprint(i), 1e9)
	}
	checkout.limitTo("", 2)
	rate := func(in *shop, n int, order func(int) *pb.ReserveRequest) float64 {
		start := time.Now()
		in.fill(n, order)
		return float64(n) / time.Since(start).Seconds()
	}
	var entering, holding, ratios []float64
	bytes := 0
	for round := range rounds {
		before := s.usedMemory()
		entering = append(entering, rate(s, entries/rounds, s.anEntry))
		bytes += s.usedMemory() - before
		holding = append(holding, rate(checkout, entries/rounds/2, func(i int) *pb.ReserveRequest {
			return fromAnyone(checkout.hold("", "", 10*time.Minute, item(fmt.Sprint(i%sizes), 1)))
		}))
		ratios = append(ratios, entering[round]/holding[round])
	}
	s.t.Logf("%.0f entries a second against %.0f holds: %.2f of %.2f; %d bytes of Redis for each waiter",
		proctest.Median(entering), proctest.Median(holding), proctest.Median(ratios), ratios, bytes/entries)
	if proctest.Median(ratios) < 0.5 {
		s.t.Error("entering is less than half as fast")
	}
}

// openDraw lets the opening time come. It returns the winners as a reader of the
// ledger learns of them, and how long after the opening it had them all.
func (s *shop) openDraw(units int) (winners []string, took time.Duration) {
	ctx, cancel := context.WithTimeout(s.ctx, time.Minute)
	defer cancel()
	events, err := s.api().ReadEvents(ctx, &pb.ReadEventsRequest{Catalog: s.catalog, FromEnd: true, Follow: true})
	if err == nil {
		_, err = events.Recv()
	}
	const notice = 300 * time.Millisecond
	opening := time.Now().Add(notice)
	if s.openIn("a", notice); s.t.Failed() {
		s.t.FailNow() // No offer would ever come.
	}
	for err == nil && len(winners) < units {
		var page *pb.ReadEventsResponse
		page, err = events.Recv()
		for _, event := range page.GetEvents() {
			if event.GetKind() == offered {
				winners = append(winners, event.GetReservation().GetReservationId())
			}
		}
	}
	if err != nil {
		s.t.Fatalf("after %d of %d offers: %v", len(winners), units, err)
	}
	return winners, time.Since(opening)
}

// compareReleases releases some holds, in turn with holds of a catalog in which only ten buyers wait.
// The long list may at most double the cost of a release, as measured by one of Redis's counters.
func (s *shop) compareReleases(holds []string, unit string, counter func() int) {
	short := s.newShop(s.t)
	short.init("a", 1)
	short.limitTo("a", 2)
	short.wantOutcome(short.waiter("holder", item("a", 1)), reserved)
	line := append([]string{"holder"}, short.lineUp("waiter", 10, item("a", 1))...)
	cost := func(in *shop, id string) int {
		before := counter()
		s.ok(in.release(id))
		return counter() - before
	}
	var many, ten []int
	for i, id := range holds {
		many, ten = append(many, cost(s, id)), append(ten, cost(short, line[i]))
		line = append(line, fmt.Sprint("next", i))
		short.join(line[len(line)-1], item("a", 1))
	}
	s.t.Logf("a release with its offer costs Redis %d %s with %d waiting, and %d with ten", proctest.Median(many), unit, s.counts("a").GetWaiting(), proctest.Median(ten))
	if proctest.Median(many) > 2*proctest.Median(ten) {
		s.t.Error("that is over twice as much")
	}
}

func TestManyWaitsRunOutAtOnce(t *testing.T) {
	s := newSite(t).newShop(t)
	other := s.otherShop()
	s.waitTogether(5000, time.Second)
	s.outlastOtherWaiters(other)
}

func TestSoakManyWaitsRunOutInShortScriptCalls(t *testing.T) {
	proctest.OnlyInSoak(t)
	s := newSite(t, "--auto-aof-rewrite-percentage", "0").newShop(t)
	other := s.otherShop()
	s.waitTogether(200_000, 8*time.Second)
	report := s.watchSlowLog()
	s.outlastOtherWaiters(other)
	report()
}

// waitTogether lines up waiters for "a" whose waits run out at the same instant.
func (s *shop) waitTogether(waiters int, length time.Duration) {
	s.init("a", 0)
	instant := time.Now().Add(length)
	s.fill(waiters, func(i int) *pb.ReserveRequest {
		entry := s.anEntry(i)
		entry.Wait = durationpb.New(max(time.Until(instant), 500*time.Millisecond))
		return entry
	})
}

// outlastOtherWaiters joins the list, and must get the next unit once all other waits have run out.
func (s *shop) outlastOtherWaiters(other *shop) {
	s.join("patient", item("a", 1))
	stop := other.keepSelling()
	s.awaitWaiting("a", 1)
	stop()
	s.addUnits("a", 1)
	s.wantState(pb.State_STATE_HELD, "patient")
	s.audit()
}

func TestAFullRedisRefusesEntriesAndStillDraws(t *testing.T) {
	const units, entries = 10, 1000
	s := newSite(t).newShop(t)
	s.announceDraw(units)
	s.fill(entries, s.anEntry)
	s.redis.Do("CONFIG", "SET", "maxmemory", s.usedMemory()/2)
	if got := s.batch(s.anEntry(0))[0].GetError(); got.GetReason() != pb.ErrorReason_ERROR_REASON_STORE_FULL || !got.GetNotApplied() {
		t.Errorf("an entry got %v", got)
	}
	winners, _ := s.openDraw(units)
	s.ok(s.confirm(winners[0]))
	s.ok(s.release(winners[1]))
	s.want("waiting", s.counts("a").GetWaiting(), entries-units-1)
	s.closeIn("a", 0)
	s.awaitWaiting("a", 0)
	s.redis.Do("CONFIG", "SET", "maxmemory", 0)
	s.want("audited", s.audit().GetReservations(), entries)
}
