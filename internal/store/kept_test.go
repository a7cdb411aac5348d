package store_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	day       = 24 * time.Hour
	uuidBytes = 36
)

func (r *rig) retainSales(retention, sales time.Duration) {
	must(r.UpdateCatalog(r.ctx, &pb.UpdateCatalogRequest{
		Retention: durationpb.New(retention), SaleRetention: durationpb.New(sales), UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"retention", "sale_retention"}},
	}))
}

func (r *rig) wantFields(hash string, want ...string) {
	r.t.Helper()
	if got := slices.Sorted(slices.Values(must(redis.Strings(r.redis("HKEYS", key(hash)), nil))))[1:]; !slices.Equal(got, want) {
		r.t.Fatalf("%s has %q, want %q", hash, got, want)
	}
	r.wantConsistent()
}

func TestSalesOutliveTheirEvents(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, config conn.Config) {
		r := newManualRig(t, config, usualCalls)
		r.retainSales(day, 90*day)
		r.init("a", 10)
		r.batch(cart("", "kept", "ann", 0, "a"), cart("", "returned", "ann", 0, "a"), cart("", "abandoned", "bob", time.Minute, "a"))
		r.pruneAt(time.Minute)
		r.pruneAt(2 * day)
		r.wantEventsAfterPruning(0)
		r.wantFields("reservations", "kept", "returned")
		r.wantFields("buyers", "ann")
		if got := r.listAll(&pb.ListReservationsRequest{BuyerId: "ann", PageSize: 9}); len(got) != 2 || !r.reserve(cart("", "kept", "ann", 0, "a"), reserved).GetReplayed() {
			t.Errorf("ann has the orders %v, want two that replay", got)
		}

		r.setClock(epoch.Add(30 * day))
		must(r.ReturnItems(r.ctx, &pb.ReturnItemsRequest{ReservationId: "returned", RequestId: "back"}))
		r.wantConsistent()
		r.pruneAt(90*day - time.Millisecond)
		r.wantFields("reservations", "kept", "returned")
		r.pruneAt(90 * day)
		r.wantFields("reservations", "returned")
		r.pruneAt(120 * day)
		r.wantFields("reservations")
		r.wantFields("buyers")
		r.wantFields("checkpoint", "sa", "t")
		r.wantCounts("a", 0, 1)
		if index := must(redis.Strings(r.redis("ZRANGE", key("index"), 1, -1), nil)); len(index) > 0 {
			t.Errorf("the index has %q", index)
		}
	})
}

func TestAuditChecksKeptSales(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.retainSales(day, 90*day)
	r.init("a", 500)
	r.fill("sale", "a", 250, 0)
	r.pruneAt(day)
	restore := r.snapshot()
	for name, tamper := range map[string]func(){
		"changed": func() { r.tamper("reservations", "sale249", "a\t1", "a\t2") },
		"removed": func() { r.redis("HDEL", key("reservations"), "sale7") },
		"forged":  func() { r.redis("HSET", key("reservations"), "forged", r.redis("HGET", key("reservations"), "sale7")) },
	} {
		if audit := r.wantConsistent(); audit.GetReservations() != 250 {
			t.Errorf("Audit = %v, want 250 reservations", audit)
		}
		tamper()
		if must(r.Audit(r.ctx, &pb.AuditRequest{})).GetConsistent() {
			t.Errorf("Audit missed a sale that was %s", name)
		}
		restore()
	}
}

func TestUnshippedSaleIsNeverPruned(t *testing.T) {
	t.Parallel()
	for name, warehouse := range map[string]func(*rig){
		"a shipment": func(r *rig) { r.ship("shipped", nil) },
		"a count":    func(r *rig) { must(0, r.countShelf("a", 9, minute(1))) },
		"a shipment of format 2 after the first pruning": func(r *rig) {
			r.ship("shipped", nil)
			r.redis("HSET", key("meta"), "warehouse", "0")
		},
		"a shipment of format 2": func(r *rig) {
			r.ship("shipped", nil)
			r.redis("HDEL", key("meta"), "warehouse")
		},
	} {
		for _, sales := range []time.Duration{0, 90 * day} {
			t.Run(fmt.Sprint(name, " ", sales), func(t *testing.T) {
				r := newManualRig(t, inMemory.start(t), usualCalls)
				r.retainSales(day, sales)
				r.init("a", 10)
				r.sell("shipped", "a", 1)
				r.sell("open", "a", 2)
				r.setClock(epoch.Add(time.Minute))
				if sales > 0 { // The sales are being kept already.
					r.pruneAt(day)
				}
				warehouse(r)
				r.pruneAt(400 * day)
				r.wantConsistent()
				wantReason(t, errorOf(r.DeleteCatalog(r.ctx, &pb.DeleteCatalogRequest{})), inUse)
				r.ship("open", nil)
				_, _ = r.ShipItems(r.ctx, &pb.ShipItemsRequest{ReservationId: "shipped", RequestId: "if it is still there"})
				r.pruneAt(800 * day)
				r.wantFields("reservations")
			})
		}
	}
}

func TestPrunedSaleKeepsOnlyTheTalliesThatALimitNeeds(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.retain(day)
	must(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: "pool", Quantity: new(int64(9)), Rules: &pb.Rules{PerBuyerLimit: 1}}))
	must(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: "limited", Quantity: new(int64(9)), DrawsFrom: line("pool", 1)}))
	var many []string // These do not all fit in a buyer's own record.
	for i := range 20 {
		many = append(many, long(i))
		r.init(long(i), 9)
	}
	r.batch(cart("", "both", "ann", 0, append(many, "limited")...), cart("", "free", "bob", 0, many...))
	r.pruneAt(day)
	r.wantFields("buyers", "ann", "ann\tlimited", "ann\tpool")
	r.reserve(cart("", "again", "ann", 0, "limited"), pb.Outcome_OUTCOME_BUYER_LIMIT)
	must(r.SetRules(r.ctx, &pb.SetRulesRequest{Sku: many[0], Rules: &pb.Rules{PerBuyerLimit: 1}}))
	r.reserve(cart("", "other", "ann", 0, many[0]), reserved)
	r.wantConsistent()
}

func TestReplicasPruneLargeKeptSalesTogether(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
	r.retainSales(day, 90*day)
	items := r.initCart(300, 1000)
	for i := range 150 {
		r.reserve(&pb.ReserveRequest{ReservationId: fmt.Sprint(i), BuyerId: fmt.Sprint("buyer", i%7), Items: items}, reserved)
	}
	other := newManualRig(t, redisConfig(r), usualCalls)
	for _, at := range []time.Duration{day, 90 * day} {
		r.setClock(epoch.Add(at))
		var both errgroup.Group
		both.Go(func() error { return other.store.PruneAll(r.ctx, "default") })
		both.Go(func() error { return r.store.PruneAll(r.ctx, "default") })
		must(0, both.Wait())
		r.pruneAt(at)
		r.wantConsistent()
	}
	r.wantFields("reservations")
	r.wantFields("buyers")
}

func (r *rig) usedMemory() int {
	used := regexp.MustCompile(`used_memory:(\d+)`).FindStringSubmatch(must(redis.String(r.redis("INFO", "memory"), nil)))
	return must(strconv.Atoi(used[1]))
}

// retailer sells carts of three lines.
type retailer struct {
	*rig
	skus, buyers, idBytes int
	// abandoned is how many carts are held, edited once and left to expire for each that is paid.
	abandoned int
}

func (s *retailer) cart(random *rand.Rand) *pb.ReserveRequest {
	var skus []string
	for first := random.IntN(s.skus); len(skus) < 3; first += 1 + random.IntN(s.skus/3) {
		skus = append(skus, fmt.Sprintf("SKU-%08d", first%s.skus))
	}
	return cart("", fmt.Sprintf("%0*x", s.idBytes, random.Uint64()), fmt.Sprintf("%0*d", s.idBytes, random.IntN(s.buyers)), 10*time.Minute, skus...)
}

// trade has some orders held, paid and shipped one by one, at the given time.
func (s *retailer) trade(orders int, at time.Duration) {
	s.setClock(epoch.Add(at))
	var all errgroup.Group
	all.SetLimit(4)
	for i := range orders {
		all.Go(func() error {
			random := rand.New(rand.NewPCG(uint64(at), uint64(i)))
			for range s.abandoned {
				first, edited := s.cart(random), s.cart(random)
				edited.Replaces, edited.BuyerId = first.GetReservationId(), first.GetBuyerId()
				s.batch(first, edited)
			}
			id := must(s.Reserve(s.ctx, s.cart(random))).GetReservation().GetReservationId()
			must(s.Confirm(s.ctx, &pb.ConfirmRequest{ReservationId: id}))
			return errorOf(s.ShipItems(s.ctx, &pb.ShipItemsRequest{ReservationId: id, RequestId: id, EffectiveTime: timestamppb.New(epoch.Add(at))}))
		})
	}
	must(0, all.Wait())
}

// openRetailer returns a shop whose SKUs have all moved, so that what follows is the cost of further orders.
func openRetailer(t *testing.T, skus, buyers, idBytes int) *retailer {
	s := &retailer{rig: newManualRig(t, unsyncedRedis.start(t), usualCalls), skus: skus, buyers: buyers, idBytes: idBytes}
	s.redis("CONFIG", "SET", "appendonly", "no", "slowlog-max-len", "0")
	s.retainSales(day, 90*day)
	for i := range skus {
		s.init(fmt.Sprintf("SKU-%08d", i), 1e6)
	}
	s.trade(skus, time.Minute)
	s.pruneAt(91 * day)
	return s
}

func TestKeptSalesStaySmallAndThenGo(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	orders, idSizes := 1000, []int{uuidBytes}
	if _, soaking := proctest.Soak(t); soaking {
		orders, idSizes = 40_000, []int{20, uuidBytes}
	}
	for i := range 2 * len(idSizes) {
		idBytes, buyers := idSizes[i/2], []int{1e9, orders / 5}[i%2]
		t.Run(fmt.Sprintf("ids of %d bytes, %d buyers", idBytes, buyers), func(t *testing.T) {
			s := openRetailer(t, orders/10, buyers, idBytes)
			start := s.usedMemory()
			each := func() int { return (s.usedMemory() - start) / orders }
			s.trade(orders, 100*day)
			withEvents := each()
			s.pruneAt(101 * day)
			kept := each()
			t.Logf("an order takes %d bytes with its events, and %d without", withEvents, kept)
			if kept > 600 {
				t.Errorf("an order takes %d bytes, want at most 600", kept)
			}
			s.wantConsistent()
			s.pruneAt(191 * day)
			s.wantFields("reservations")
			s.wantFields("buyers")
		})
	}
}

// This measures the figures for a year's sizing in docs/performance.md.
func TestSoakMemoryOfAbandonedCarts(t *testing.T) {
	proctest.OnlyInSoak(t)
	const orders = 20_000
	s := openRetailer(t, orders/10, 1e9, uuidBytes)
	s.abandoned = 2
	start := s.usedMemory()
	s.trade(orders, 100*day)
	s.setClock(epoch.Add(100*day + time.Hour))
	must(0, s.store.Visit(s.ctx, "default")) // The carts expire.
	withEvents := (s.usedMemory() - start) / orders
	s.pruneAt(102 * day)
	t.Logf("an order and two abandoned carts take %d bytes with their events, and %d without", withEvents, (s.usedMemory()-start)/orders)
	if got := s.wantConsistent().GetReservations(); got != orders {
		t.Errorf("%d reservations are left, want only the %d sales", got, orders)
	}
}
