package sale_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const freedUnits = 100

// A wayToFree is one way in which the units of "a" become free. If taken is "held" or "sold", each unit
// starts in that state, under the id "held-N" or "sold-N". Otherwise the SKU starts with no units.
type wayToFree struct {
	taken string
	free  func(s *shop)
}

func eachUnit(free func(s *shop, n int)) func(*shop) {
	return func(s *shop) { share(freedUnits, 10, func(n int) { free(s, n) }) }
}

func behindAPause(sku string) func(*shop) {
	return func(s *shop) {
		s.setPaused(sku, true)
		s.addUnits("a", freedUnits)
		s.setPaused(sku, false)
	}
}

func behindAnOpening(sku string) func(*shop) {
	return func(s *shop) {
		s.openIn(sku, time.Hour)
		s.addUnits("a", freedUnits)
		s.openIn(sku, 200*time.Millisecond)
	}
}

var waysToFree = map[string]wayToFree{
	"release": {"held", eachUnit(func(s *shop, n int) { s.ok(s.release(fmt.Sprint("held-", n))) })},
	"expiry": {"held", eachUnit(func(s *shop, n int) {
		brief := s.swapHold(fmt.Sprint("brief-", n), fmt.Sprint("held-", n), item("a", 1))
		brief.Hold = durationpb.New(100 * time.Millisecond)
		s.wantOutcome(brief, reserved)
	})},
	"swap": {"held", eachUnit(func(s *shop, n int) {
		s.wantOutcome(s.swapHold(fmt.Sprint("other-", n), fmt.Sprint("held-", n), item("b", 1)), reserved)
	})},
	"return": {"sold", eachUnit(func(s *shop, n int) {
		s.ok(s.giveBack(&pb.ReturnItemsRequest{ReservationId: fmt.Sprint("sold-", n)}))
	})},
	"exchange": {"sold", eachUnit(func(s *shop, n int) {
		s.wantOutcome(s.exchange(fmt.Sprint("other-", n), fmt.Sprint("sold-", n), item("b", 1)), reserved)
	})},
	"restock": {free: eachUnit(func(s *shop, _ int) { s.addUnits("a", 1) })},
	"recount": {free: func(s *shop) {
		s.ok(errorOf(s.api().SetTotal(s.ctx, &pb.SetTotalRequest{Catalog: s.catalog, Sku: "a", Total: new(int64(freedUnits)), Version: 1})))
	}},
	"shelf count":        {free: func(s *shop) { s.ok(errorOf(s.countShelf("a", freedUnits, time.Now()))) }},
	"resume":             {free: behindAPause("a")},
	"resume the catalog": {free: behindAPause("")},
	"opening":            {free: behindAnOpening("a")},
	"open the catalog":   {free: behindAnOpening("")},
}

func TestWaitersComeFirst(t *testing.T) {
	tests := map[string]func(*shop){}
	for name, way := range waysToFree {
		tests[name] = way.againstPollers
	}
	newSite(t).runAudited(t, tests)
}

func (way wayToFree) againstPollers(s *shop) {
	s.init("a", 0)
	s.init("b", freedUnits)
	if way.taken != "" {
		s.addUnits("a", freedUnits)
		share(freedUnits, 10, func(n int) {
			order := s.order(fmt.Sprint(way.taken, "-", n), item("a", 1))
			if way.taken == "held" {
				order.Hold = durationpb.New(time.Hour)
			}
			s.wantOutcome(order, reserved)
		})
	}
	waiters := s.lineUp("waiter", freedUnits, item("a", 1))
	stop := s.pollFor("a", proctest.Sized(s.t, 50, 1000))
	defer stop()
	way.free(s)
	proctest.Eventually(s.t, "the units to go to someone", func() bool { return s.counts("a").GetWaiting() == 0 || s.t.Failed() })
	stop()
	s.wantOffers(waiters...)
}

// pollFor returns once a number of clients are all asking for a unit as fast as they can. None may get one.
func (s *shop) pollFor(sku string, clients int) (stop func()) {
	polling, cancel := context.WithCancel(s.ctx)
	var started, all sync.WaitGroup
	started.Add(clients)
	for i := range clients {
		all.Go(func() {
			begun := sync.OnceFunc(started.Done)
			defer begun()
			for order := s.order(fmt.Sprint("poller", i), item(sku, 1)); polling.Err() == nil; begun() {
				if s.reserve(order).GetOutcome() == reserved {
					s.t.Errorf("poller %d got a unit", i)
					return
				}
			}
		})
	}
	started.Wait()
	return func() {
		cancel()
		all.Wait()
	}
}

// The test looks only at Redis until the end, so that no call of its own can move the offer.
func TestAnOfferMovesOnWithNobodyCalling(t *testing.T) {
	s := newSite(t).newShop(t)
	s.init("a", 0)
	waiters := []string{"third", "second", "first"}
	for _, id := range waiters {
		request := s.waiter(id, item("a", 1))
		request.Hold = durationpb.New(300 * time.Millisecond)
		s.wantOutcome(request, onTheList)
	}
	s.only = s.each[0]
	s.addUnits("a", 1)
	s.replicas[0].Kill()
	s.only = s.each[1]
	proctest.Eventually(t, "the list to empty", func() bool { return s.redis.Do("ZCARD", format.KeyQueue.Of(s.catalog)) == int64(1) })
	s.wantOffers(waiters...)
	s.audit()
}

func TestTheOrderOfTheList(t *testing.T) {
	newSite(t).runAudited(t, map[string]func(*shop){
		"a party holds up nobody and keeps the front": func(s *shop) {
			s.init("a", 0)
			s.join("party", item("a", 4))
			singles := s.lineUp("single", 3, item("a", 1))
			s.addUnits("a", 2)
			s.wantOffers(singles[:2]...)
			s.addUnits("a", 4)
			s.wantOffers(singles[0], singles[1], "party")
			s.wantAhead(singles[2], 0)
		},
		"units that no waiter can use are on sale": func(s *shop) {
			s.init("a", 3)
			s.join("party", item("a", 4))
			s.wantOutcome(s.waiter("single", item("a", 1)), reserved)
		},
		"order is across carts that share a pool": func(s *shop) {
			s.init("hall", 0)
			s.initDrawing("early", 9, "hall")
			s.initDrawing("regular", 9, "hall")
			var ids []string
			for i, sku := range []string{"regular", "early", "hall", "early", "regular", "hall"} {
				ids = append(ids, fmt.Sprint(9-i))
				s.join(ids[i], item(sku, 1))
			}
			s.addUnits("hall", 5)
			s.wantOffers(ids[:5]...)
			s.ok(s.release(ids[1]))
			s.wantOffers(ids...)
		},
		"a waiter gets an alternative": func(s *shop) {
			s.init("a", 0)
			s.init("b", 0)
			s.join("either", &pb.Item{Sku: "a", Quantity: 1, Alternatives: []string{"b"}})
			s.join("only b", item("b", 1))
			s.addUnits("b", 1)
			s.wantOffers("either")
			s.want("held of b", s.counts("b").GetHeld(), 1)
		},
		"a pair waits for seats side by side": func(s *shop) {
			s.initRow("stalls", 3)
			for n := range int32(3) {
				s.wantOutcome(s.hold(fmt.Sprint(n+1), "", time.Hour, inRow("stalls", n+1)), reserved)
			}
			s.join("pair", item("stalls", 2))
			s.ok(s.release("1"))
			s.ok(s.release("3"))
			s.wantOffers()
			s.wantOutcome(s.swapHold("moved", "2", inRow("stalls", 1)), reserved)
			s.wantOffers("pair")
		},
		"leaving and joining again goes to the back": func(s *shop) {
			s.init("a", 0)
			ids := s.lineUp("waiter", 3, item("a", 1))
			again := s.waiter("again", item("a", 2))
			again.BuyerId = ids[1]
			if !s.wantOutcome(again, limited).GetRefusal().GetAlreadyWaiting() {
				s.t.Error("the refusal does not say that the buyer waits")
			}
			s.ok(s.release(ids[1]))
			s.wantOutcome(s.waiter(ids[1], item("a", 1)), ended)
			again.Items[0].Quantity = 1
			s.wantOutcome(again, onTheList)
			s.wantAhead("again", 2)
			s.addUnits("a", 3)
			s.wantOffers(ids[0], ids[2], "again")
		},
		"one buyer races for two places": func(s *shop) {
			s.init("hall", 0)
			s.initDrawing("early", 9, "hall")
			s.want("places", crowd(100, func(i int) bool {
				request := s.waiter(fmt.Sprint(i), item([]string{"hall", "early"}[i/2%2], 1))
				request.BuyerId = "greedy"
				return s.reserve(request).GetOutcome() == onTheList
			}), 1)
		},
		"leaving races with the offer": func(s *shop) {
			s.init("a", 0)
			ids := s.lineUp("waiter", 100, item("a", 1))
			crowd(100, func(i int) bool {
				if i%2 == 0 {
					s.ok(s.release(ids[i]))
				} else {
					s.addUnits("a", 1)
				}
				return true
			})
			for i, id := range ids {
				s.wantState([]pb.State{pb.State_STATE_RELEASED, pb.State_STATE_HELD}[i%2], id)
			}
			if offers := s.offers(); !slices.IsSortedFunc(offers, func(a, b string) int { return slices.Index(ids, a) - slices.Index(ids, b) }) {
				s.t.Errorf("offers went to %v", offers)
			}
		},
	})
}

func TestHowAWaitEnds(t *testing.T) {
	newSite(t).runAudited(t, map[string]func(*shop){
		"with an offer that a repeat shows": func(s *shop) {
			s.init("a", 0)
			s.join("ada", item("a", 1))
			s.wantCode(s.confirm("ada"), codes.FailedPrecondition)
			before := time.Now().Truncate(time.Millisecond)
			s.addUnits("a", 1)
			expiry := s.wantOutcome(s.waiter("ada", item("a", 1)), reserved).GetReservation().GetExpireTime().AsTime()
			if expiry.Before(before.Add(time.Hour)) || expiry.After(time.Now().Add(time.Hour)) {
				s.t.Errorf("an hour's hold from %v ends at %v", before, expiry)
			}
			s.ok(s.confirm("ada"))
			s.wantCounts("a", 1, 0)
		},
		"not during a pause": func(s *shop) {
			s.init("hall", 0)
			s.initDrawing("a", 9, "hall")
			for i, paused := range []string{"a", "hall", ""} {
				s.join(fmt.Sprint(i), item("a", 1))
				s.setPaused(paused, true)
				s.addUnits("hall", 1)
				s.wantState(pb.State_STATE_WAITING, fmt.Sprint(i))
				s.wantOutcome(s.waiter("late", item("a", 1)), pb.Outcome_OUTCOME_PAUSED)
				s.setPaused(paused, false)
				s.wantState(pb.State_STATE_HELD, fmt.Sprint(i))
			}
		},
		"with no offer after the closing": func(s *shop) {
			s.init("a", 1)
			s.wantOutcome(s.hold("held", "", time.Hour, item("a", 1)), reserved)
			s.join("ada", item("a", 1))
			s.closeIn("a", 100*time.Millisecond)
			s.awaitWaiting("a", 0)
			s.ok(s.release("held"))
			s.wantCause("ada", pb.Outcome_OUTCOME_CLOSED)
			s.wantOutcome(s.waiter("late", item("a", 1)), pb.Outcome_OUTCOME_CLOSED)
			s.wantOffers()
		},
		"when it runs out": func(s *shop) {
			s.init("a", 0)
			brief := s.waiter("brief", item("a", 1))
			brief.Wait = durationpb.New(50 * time.Millisecond)
			s.wantOutcome(brief, onTheList)
			s.join("patient", item("a", 1))
			s.awaitWaiting("a", 1)
			s.addUnits("a", 1)
			s.wantCause("brief", soldOut)
			s.wantOffers("patient")
		},
		"over the limit at its turn": func(s *shop) {
			s.init("a", 1)
			s.limitTo("a", 2)
			s.wantOutcome(s.waiter("greedy", item("a", 3)), limited)
			s.join("ada", item("a", 2))
			s.join("bob", item("a", 2))
			s.wantOutcome(s.hold("meanwhile", "ada", time.Hour, item("a", 1)), reserved)
			s.addUnits("a", 2)
			s.wantCause("ada", limited)
			s.wantOffers("bob")
		},
	})
}
