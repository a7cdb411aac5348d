package store_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/store"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const mixedLimit = 12

var mixedCatalogs = []string{"east", "west"}

// mixer makes calls of every kind about a few SKUs, buyers and ids, which other mixers use too.
type mixer struct {
	*rig
	random *rand.Rand
	// told has the states in which callers were shown a reservation, as "catalog id state".
	told *sync.Map
}

func (m *mixer) pick(prefix string, n int) string { return fmt.Sprint(prefix, m.random.IntN(n)) }

func (m *mixer) items(lines int) []*pb.Item {
	items := make([]*pb.Item, lines)
	for i := range items {
		items[i] = &pb.Item{Sku: m.pick("sku", 5), Quantity: 1 + m.random.Int64N(2)}
	}
	return items
}

// call makes one call. Ids move on with the round, so that some are always new.
func (m *mixer) call(round int) (err error) {
	catalog, sku := mixedCatalogs[m.random.IntN(len(mixedCatalogs))], m.pick("sku", 5)
	anyID := func() string { return fmt.Sprint("id", 4*round+m.random.IntN(40)) }
	id := anyID()
	note := func(response interface{ GetReservation() *pb.Reservation }, failure error) {
		if err = failure; response.GetReservation() != nil {
			m.told.Store(fmt.Sprint(catalog, " ", id, " ", response.GetReservation().GetState()), true)
		}
	}
	switch n := m.random.IntN(40); {
	case n < 18:
		request := &pb.ReserveRequest{
			Catalog: catalog, ReservationId: id, BuyerId: m.pick("buyer", 8+round/2), Items: m.items(1 + n%3), IsRetry: n == 0,
		}
		if n > 3 {
			request.Hold = durationpb.New(time.Millisecond << m.random.IntN(8))
		}
		if n > 13 {
			request.Replaces = anyID()
		}
		note(m.Reserve(m.ctx, request))
	case n < 22:
		note(m.Confirm(m.ctx, &pb.ConfirmRequest{Catalog: catalog, ReservationId: id}))
	case n < 24:
		note(m.Release(m.ctx, &pb.ReleaseRequest{Catalog: catalog, ReservationId: id}))
	case n < 26:
		note(m.Extend(m.ctx, &pb.ExtendRequest{Catalog: catalog, ReservationId: id, ExpireTime: timestamppb.New(time.Now().Add(100 * time.Millisecond))}))
	case n < 32:
		note(m.ReturnItems(m.ctx, &pb.ReturnItemsRequest{Catalog: catalog, ReservationId: id, RequestId: m.pick(id+"-", 4), Items: m.items(n % 2)}))
	case n == 32:
		note(m.GetReservation(m.ctx, &pb.GetReservationRequest{Catalog: catalog, ReservationId: id}))
	case n == 33:
		_, err = m.AdjustStock(m.ctx, &pb.AdjustStockRequest{Catalog: catalog, Sku: sku, RequestId: id, Delta: m.random.Int64N(6) - 2})
	case n == 34:
		_, err = m.SetTotal(m.ctx, &pb.SetTotalRequest{Catalog: catalog, Sku: sku, Total: new(m.random.Int64N(int64(20 + round))), Version: int64(1 + round)})
	case n == 35:
		_, err = m.SetRules(m.ctx, &pb.SetRulesRequest{
			Catalog: catalog, Sku: sku, Rules: &pb.Rules{PerBuyerLimit: m.random.Int64N(6)}, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"*"}},
		})
	case n == 36:
		_, err = m.DeleteStock(m.ctx, &pb.DeleteStockRequest{Catalog: catalog, Sku: sku})
	case n < 39:
		_, err = m.InitStock(m.ctx, &pb.InitStockRequest{Catalog: catalog, Sku: sku, Quantity: new(int64(20))})
	default:
		var audit *pb.AuditResponse
		if round%16 == 0 {
			if audit, err = m.Audit(m.ctx, &pb.AuditRequest{Catalog: catalog}); !audit.GetConsistent() {
				m.t.Errorf("Audit = %v, %v", audit, err)
			}
		}
	}
	return err
}

// The model test makes one call at a time. Here steps of every kind share script calls.
func TestMixedCallsThatShareAScriptStayConsistent(t *testing.T) {
	t.Parallel()
	rounds := 60
	seed, soaking := proctest.Soak(t)
	if soaking {
		rounds = 600
	}
	onEveryBackend(t, func(t *testing.T, config conn.Config) {
		replicas := []*rig{newRig(t, config), newRig(t, config)}
		r := replicas[0]
		for _, catalog := range mixedCatalogs {
			must(r.UpdateCatalog(r.ctx, &pb.UpdateCatalogRequest{Catalog: catalog, Rules: &pb.Rules{PerBuyerLimit: mixedLimit}}))
		}
		answers := []codes.Code{codes.OK, codes.NotFound, codes.AlreadyExists, codes.FailedPrecondition, codes.InvalidArgument}
		var told sync.Map
		var workers sync.WaitGroup
		for n := range 48 {
			m := &mixer{rig: replicas[n%2], random: rand.New(rand.NewPCG(seed, uint64(n))), told: &told}
			workers.Go(func() {
				for round := range rounds {
					if err := m.call(round); !slices.Contains(answers, status.Code(err)) {
						t.Error(err)
					}
				}
			})
		}
		workers.Wait()
		for _, catalog := range mixedCatalogs {
			proctest.Eventually(t, "every hold ends", func() bool { return r.redis("ZCARD", store.Key(catalog, "expiry")) == int64(1) })
			if audit := must(r.Audit(r.ctx, &pb.AuditRequest{Catalog: catalog})); !audit.GetConsistent() {
				t.Errorf("Audit = %v", audit)
			}
			if diff := cmp.Diff(replayMixed(t, catalog, must(r.events(catalog, "")), &told), r.tallies(catalog)); diff != "" {
				t.Errorf("buyers' tallies, by the ledger and as stored: %s", diff)
			}
		}
		for answer := range told.Range {
			t.Errorf("a caller was told %q, which is not in the ledger", answer)
		}
	})
}

// replayMixed checks that no event took more than stock or limits allowed, and crosses
// off what callers were told. It returns the units of each "buyer" and "buyer TAB sku".
func replayMixed(t *testing.T, catalog string, events []*pb.Event, told *sync.Map) map[string]int64 {
	stocks, taken, owned := map[string]*pb.Stock{}, map[string]int64{}, map[string]int64{}
	for _, event := range events {
		r, sign := event.GetReservation(), int64(0)
		items := r.GetItems()
		switch event.GetKind() {
		case pb.EventKind_EVENT_KIND_HELD, pb.EventKind_EVENT_KIND_SOLD:
			sign = 1
		case pb.EventKind_EVENT_KIND_RELEASED, pb.EventKind_EVENT_KIND_EXPIRED:
			sign = -1
		case pb.EventKind_EVENT_KIND_RETURNED:
			sign, items = -1, event.GetReturned()
		case pb.EventKind_EVENT_KIND_STOCK_DELETED:
			delete(stocks, event.GetStock().GetSku())
		default:
			stocks[event.GetStock().GetSku()] = event.GetStock()
		}
		told.Delete(fmt.Sprint(catalog, " ", r.GetReservationId(), " ", r.GetState()))
		for _, item := range items {
			sku, buyer, units := item.GetSku(), r.GetBuyerId(), sign*item.GetQuantity()
			taken[sku] += units
			owned[buyer] += units
			owned[buyer+"\t"+sku] += units
			limit := stocks[sku].GetRules().GetPerBuyerLimit()
			// A swap may keep what it had, whatever the stock and the limits.
			if sign > 0 && event.GetReplaces() == "" && (taken[sku] > stocks[sku].GetTotal() || owned[buyer] > mixedLimit || limit > 0 && owned[buyer+"\t"+sku] > limit) {
				t.Errorf("%v took too much of %v", event, stocks[sku])
			}
		}
	}
	maps.DeleteFunc(owned, func(_ string, units int64) bool { return units == 0 })
	return owned
}

// tallies reads the buyers' hash.
func (r *rig) tallies(catalog string) map[string]int64 {
	owned := map[string]int64{}
	for field, value := range must(redis.StringMap(r.redis("HGETALL", store.Key(catalog, "buyers")), nil)) {
		err := format.DecodeTallies(field, value, func(buyer, sku string, units int64) {
			if units != 0 {
				owned[strings.TrimSuffix(buyer+"\t"+sku, "\t")] = units
			}
		})
		if err != nil {
			r.t.Error(err)
		}
	}
	return owned
}
