package sale_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// A race is two calls about one SKU, each of which reports whether it won.
type race struct {
	prepare func(s *shop, sku string)
	sides   [2]func(s *shop, sku string) bool
	judge   func(s *shop, sku string, won [2]bool)
}

// run sends the two calls at once, through different replicas. It goes on until it has seen both orders.
func (d race) run(s *shop) {
	var callers [2]*shop
	for i := range callers {
		callers[i] = &shop{site: s.site, t: s.t, ctx: s.ctx, catalog: s.catalog, only: s.each[i]}
	}
	rounds, seen := proctest.Sized(s.t, 40, 300), map[[2]bool]bool{}
	for round := 0; round < rounds || len(seen) < 2; round++ {
		if round > rounds+1000 {
			s.t.Fatalf("there was no race: the only results were %v", seen)
		}
		sku := fmt.Sprint(round)
		d.prepare(s, sku)
		var won [2]bool
		crowd(2, func(i int) bool {
			side := (i + round) % 2
			won[side] = d.sides[side](callers[(side+round/2)%2], sku)
			return true
		})
		seen[won] = true
		d.judge(s, sku, won)
	}
}

// passed reports whether a call succeeded. Otherwise the reservation's state must have forbidden it.
func (s *shop) passed(err error) bool {
	if err != nil {
		s.wantCode(err, codes.FailedPrecondition)
	}
	return err == nil
}

func oneUnitSoldOnce(s *shop, sku string, won [2]bool) {
	if won[0] == won[1] {
		s.t.Errorf("for %s the two were told %v", sku, won)
	}
	s.wantCounts(sku, 1, 0)
}

func soldUnit(s *shop, sku string) {
	s.init(sku, 1)
	s.wantOutcome(s.order(sku, item(sku, 1)), reserved)
}

func transferTo(buyer string) func(*shop, string) bool {
	return func(s *shop, sku string) bool {
		request := s.exchange(buyer+sku, sku, item(sku, 1))
		request.BuyerId = buyer
		response, err := s.api().Reserve(s.ctx, request)
		return s.passed(err) && response.GetOutcome() == reserved
	}
}

func TestRacesAfterTheSale(t *testing.T) {
	newSite(t).runAudited(t, map[string]func(*shop){
		"a late payment against a new buyer": race{
			prepare: func(s *shop, sku string) {
				s.init(sku, 1)
				s.lapsed(sku, item(sku, 1))
			},
			sides: [2]func(*shop, string) bool{
				func(s *shop, sku string) bool { return s.passed(s.payLate(sku)) },
				func(s *shop, sku string) bool {
					return s.reserve(s.order("rival"+sku, item(sku, 1))).GetOutcome() == reserved
				},
			},
			judge: oneUnitSoldOnce,
		}.run,
		"two exchanges of one sale": race{
			prepare: soldUnit, sides: [2]func(*shop, string) bool{transferTo("ada"), transferTo("bob")}, judge: oneUnitSoldOnce,
		}.run,
		"shipping against cancelling": race{
			prepare: soldUnit,
			sides: [2]func(*shop, string) bool{
				func(s *shop, sku string) bool { return s.passed(s.ship(sku)) },
				func(s *shop, sku string) bool {
					return s.passed(s.giveBack(&pb.ReturnItemsRequest{ReservationId: sku}))
				},
			},
			judge: returnAgreesWithTheShipment,
		}.run,
		"late counts against the warehouse's work": countsAgainstWork,
	})
}

// A return always passes. Either it prevents the shipment, or its event says that the unit had left.
func returnAgreesWithTheShipment(s *shop, sku string, won [2]bool) {
	returns := s.eventsOf(pb.EventKind_EVENT_KIND_RETURNED)
	if last := returns[len(returns)-1]; !won[1] || (len(last.GetShipped()) > 0) != won[0] {
		s.t.Errorf("the two were told %v, and the ledger has %v", won, last)
	}
	s.wantCounts(sku, 0, 1)
	s.want("on hand", s.counts(sku).GetOnHand(), 1)
}

// A warehouse knows what is really on the shelf of "a".
type warehouse struct {
	*shop
	// moving is locked to count or check, and read-locked by work that moves units.
	moving          sync.RWMutex
	onShelf, toShip atomic.Int64
	stolen          int64 // units that vanished, which the service learns of only from counts
}

type shelfCount struct {
	at             time.Time
	onHand, stolen int64
}

// work sells a unit, and then takes it through one of the ways in which an order can end.
func (w *warehouse) work(id string, way int) {
	step := func(call func() error, onShelf, toShip int64) {
		w.moving.RLock()
		defer w.moving.RUnlock()
		w.ok(call())
		w.onShelf.Add(onShelf)
		w.toShip.Add(toShip)
	}
	back := func(writeOff bool) func() error {
		return func() error { return w.giveBack(&pb.ReturnItemsRequest{ReservationId: id, WriteOff: writeOff}) }
	}
	step(func() error { w.wantOutcome(w.order(id, item("a", 1)), reserved); return nil }, 0, 1)
	switch way {
	case 0:
		step(back(false), 0, -1)
	case 1:
		step(back(true), -1, -1)
	default:
		step(func() error { return w.ship(id) }, -1, -1)
	}
	switch way {
	case 2:
		step(back(false), 1, 0)
	case 3:
		step(back(true), 0, 0)
	}
}

// count finds that one more unit has been stolen.
func (w *warehouse) count() shelfCount {
	w.moving.Lock()
	defer w.moving.Unlock()
	w.stolen++
	time.Sleep(time.Microsecond) // or two counts could have one time
	return shelfCount{at: time.Now(), onHand: w.onShelf.Add(-1), stolen: w.stolen}
}

// check compares the available units with the shelf. They may differ only by the thefts since the newest count.
func (w *warehouse) check(newest shelfCount) {
	w.moving.Lock()
	defer w.moving.Unlock()
	w.want("available", w.counts("a").GetAvailable(), w.onShelf.Load()-w.toShip.Load()+w.stolen-newest.stolen)
}

func countsAgainstWork(s *shop) {
	const units = 1_000_000
	seed, _ := proctest.Soak(s.t)
	random, w := rand.New(rand.NewPCG(seed, 0)), &warehouse{shop: s}
	s.init("a", units)
	w.onShelf.Store(units)
	var workers sync.WaitGroup
	var done atomic.Bool
	for worker := range 8 {
		workers.Go(func() {
			for n := 0; !done.Load(); n++ {
				w.work(fmt.Sprint(worker, "-", n), (worker+n)%5)
			}
		})
	}
	var inTransit []shelfCount
	var newest shelfCount
	for range proctest.Sized(s.t, 100, 3000) {
		for len(inTransit) < 4 {
			inTransit = append(inTransit, w.count())
		}
		i := random.IntN(len(inTransit))
		count := inTransit[i]
		if random.IntN(4) > 0 { // otherwise it comes again
			inTransit = slices.Delete(inTransit, i, i+1)
		}
		response, err := s.countShelf("a", count.onHand, count.at)
		if isNew := count.at.After(newest.at); response.GetApplied() != isNew || err != nil && status.Code(err) != codes.FailedPrecondition {
			s.t.Errorf("a count of %v after one of %v got %v, %v", count.at, newest.at, response, err)
		} else if isNew {
			newest = count
		}
		w.check(newest)
	}
	newest = w.count()
	s.ok(errorOf(s.countShelf("a", newest.onHand, newest.at)))
	done.Store(true)
	workers.Wait()
	w.check(newest)
}
