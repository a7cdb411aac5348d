package sale_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func (s *shop) create(request *pb.InitStockRequest) error {
	request.Catalog = s.catalog
	return errorOf(s.api().InitStock(s.ctx, request))
}

func firstOf(quantity int64, skus ...string) *pb.Item {
	return &pb.Item{Sku: skus[0], Alternatives: skus[1:], Quantity: quantity}
}

const shoeSizes = 6

// nearestFirst returns the SKUs of a buyer's size, by the distance of their warehouses.
func nearestFirst(buyer int) (skus []string) {
	for i := range 3 {
		skus = append(skus, fmt.Sprintf("size %d/warehouse %d", buyer%shoeSizes, (buyer/shoeSizes+i)%3))
	}
	return skus
}

func TestSizesInWarehouses(t *testing.T) {
	s, buyers := newSite(t).newShop(t), proctest.Sized(t, 1800, 100_000)
	stock := map[string]int64{}
	var pairs int64
	s.init("shoe", 1e9)
	s.limitTo("shoe", 1)
	for shoeSize := range shoeSizes {
		for i, sku := range nearestFirst(shoeSize) {
			stock[sku] = int64(buyers / 100 * (1 + 3*i))
			pairs += stock[sku]
			s.initDrawing(sku, stock[sku], "shoe")
		}
	}
	checkout := func(buyer int) *pb.ReserveRequest {
		request := s.order(fmt.Sprint(buyer), firstOf(1, nearestFirst(buyer)...))
		request.BuyerId = request.GetReservationId()
		return request
	}

	got, start := make([]*pb.ReserveResponse, buyers), time.Now()
	share(buyers, 256, func(buyer int) { got[buyer] = s.reserve(checkout(buyer)) })
	t.Logf("%d buyers made one call each for %d pairs, in %v", buyers, pairs, time.Since(start))
	s.wantCounts("shoe", pairs, 1e9-pairs)
	for sku, units := range stock {
		s.wantCounts(sku, units, 0)
		s.addUnits(sku, 1e6)
	}
	s.wantNearestWarehouses(stock)

	var winners []int
	for buyer, answer := range got {
		if answer.GetOutcome() == reserved {
			winners = append(winners, buyer)
		} else if answer.GetOutcome() != soldOut {
			t.Fatalf("buyer %d got %v", buyer, answer)
		}
	}
	s.want("winners", int64(len(winners)), pairs)
	share(len(winners), 256, func(i int) {
		buyer := winners[i]
		first, again := got[buyer].GetReservation().GetItems(), s.reserve(checkout(buyer))
		if items := again.GetReservation().GetItems(); !again.GetReplayed() || items[0].GetSku() != first[0].GetSku() {
			t.Errorf("buyer %d got %v, and after the restock %v", buyer, first, again)
		}
		otherSize := checkout(buyer)
		otherSize.ReservationId, otherSize.Items = fmt.Sprint("second ", buyer), checkout(buyer+1).GetItems()
		if refusal := s.wantOutcome(otherSize, limited).GetRefusal(); refusal.GetSku() != "shoe" {
			t.Errorf("a second pair was refused with %v", refusal)
		}
	})
	s.wantCounts("shoe", pairs, 1e9-pairs)
	s.audit()
}

// wantNearestWarehouses checks in the ledger that each pair came from the nearest warehouse that had one.
func (s *shop) wantNearestWarehouses(left map[string]int64) {
	for _, event := range s.eventsOf(pb.EventKind_EVENT_KIND_SOLD) {
		skus, got := nearestFirst(s.number(event.GetReservation().GetBuyerId())), event.GetReservation().GetItems()[0].GetSku()
		if nearest := slices.IndexFunc(skus, func(sku string) bool { return left[sku] > 0 }); nearest < 0 || skus[nearest] != got {
			s.t.Fatalf("%v was sold with %v left", event.GetReservation(), left)
		}
		left[got]--
	}
}

func (s *shop) number(id string) (n int) {
	s.ok(errorOf(fmt.Sscan(id, &n)))
	return n
}

func (s *shop) initTiers(hall int64) {
	s.init("hall", hall)
	s.initDrawing("early", hall/2, "hall")
	s.initDrawing("regular", hall, "hall")
}

func (s *shop) initBundle(parts int64) {
	s.init("pad", parts)
	s.init("console", 1e6)
	s.ok(s.create(&pb.InitStockRequest{Sku: "bundle", Quantity: new(int64(1e6)), DrawsFrom: []*pb.Item{item("console", 1), item("pad", 2)}}))
}

// rushCarts sends buyers with each of the carts at once, and returns how many of each won.
func (s *shop) rushCarts(buyers int, carts ...[]*pb.Item) []int64 {
	outcomes := make([]pb.Outcome, buyers)
	share(buyers, 256, func(i int) { outcomes[i] = s.reserve(s.order(fmt.Sprint(i), carts[i%len(carts)]...)).GetOutcome() })
	won := make([]int64, len(carts))
	for i, outcome := range outcomes {
		if outcome == reserved {
			won[i%len(carts)]++
		}
	}
	return won
}

func TestPools(t *testing.T) {
	units := int64(proctest.Sized(t, 500, 20_000))
	newSite(t).runAudited(t, map[string]func(*shop){
		"tiers fill their hall and no more": func(s *shop) {
			s.initTiers(units)
			early, regular := item("early", 1), item("regular", 1)
			won := s.rushCarts(3*int(units), []*pb.Item{early}, []*pb.Item{regular}, []*pb.Item{early, regular})
			s.want("tickets that buyers were told of", won[0]+won[1]+2*won[2], units)
			s.wantCounts("early", won[0]+won[2], 0)
			s.wantCounts("regular", won[1]+won[2], 0)
			s.wantCounts("hall", units, 0)
		},
		"both tiers in one cart are added up in the hall": func(s *shop) {
			s.initTiers(10)
			refusal := s.wantOutcome(s.order("id", item("early", 5), item("regular", 6)), soldOut).GetRefusal()
			if refusal.GetSku() != "hall" || refusal.GetAvailable() != 10 {
				s.t.Errorf("got %v", refusal)
			}
			s.wantOutcome(s.order("id", item("early", 5), item("regular", 5)), reserved)
		},
		"the catalog's limit counts a ticket once": func(s *shop) {
			s.initTiers(10)
			s.limitTo("", 4)
			s.wantOutcome(s.hold("four", "ann", time.Hour, item("early", 2), item("regular", 2)), reserved)
			s.wantOutcome(s.hold("fifth", "ann", time.Hour, item("regular", 1)), limited)
		},
		"a bundle beside its part": func(s *shop) {
			s.initBundle(units + 1)
			won := s.rushCarts(3*int(units), []*pb.Item{item("bundle", 1)}, []*pb.Item{item("pad", 1)})
			s.want("pads that buyers were told of", 2*won[0]+won[1], units+1)
			s.wantCounts("pad", units+1, 0)
			s.wantCounts("bundle", won[0], 0)
			s.wantCounts("console", won[0], 1e6-won[0])
		},
		"release, expiry and return give units back": func(s *shop) {
			s.initBundle(6)
			s.wantOutcome(s.hold("released", "", time.Hour, item("bundle", 3)), reserved)
			s.want("pads held", s.counts("pad").GetHeld(), 6)
			s.ok(s.release("released"))
			s.wantCounts("pad", 0, 6)
			s.lapsed("expired", item("bundle", 3))
			s.wantCounts("pad", 0, 6)
			s.wantOutcome(s.order("sold", item("bundle", 3)), reserved)
			s.ok(s.giveBack(&pb.ReturnItemsRequest{ReservationId: "sold", Items: []*pb.Item{item("bundle", 2)}}))
			s.wantCounts("pad", 2, 4)
			s.wantCounts("console", 1, 1e6-1)
			s.wantCounts("bundle", 1, 2)
		},
		"a pool stays while it is drawn from": func(s *shop) {
			s.initBundle(6)
			remove := func(sku string) error {
				return errorOf(s.api().DeleteStock(s.ctx, &pb.DeleteStockRequest{Catalog: s.catalog, Sku: sku}))
			}
			s.wantCode(remove("pad"), codes.FailedPrecondition)
			s.ok(remove("bundle"))
			s.ok(remove("pad"))
		},
	})
}
