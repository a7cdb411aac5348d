package store_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/store"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// Sales of many catalogs share a script call, and a failure in one must not affect the others.
func TestCatalogsThatShareACallStayApart(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, config conn.Config) {
		r := newRig(t, config)
		const catalogs = 60
		var requests []*pb.ReserveRequest
		for i := range catalogs {
			name := fmt.Sprint(i)
			must(r.InitStock(r.ctx, &pb.InitStockRequest{Catalog: name, Sku: "a", Quantity: new(int64(i % 4)), Rules: &pb.Rules{PerBuyerLimit: 2}}))
			for n := range 3 {
				request := order(fmt.Sprint(n), "a", time.Duration(i%2)*time.Hour)
				request.Catalog, request.BuyerId = name, "ann"
				requests = append(requests, request)
			}
		}
		r.redis("HSET", store.Key("10", "stock"), "a", "junk")
		r.redis("HSET", store.Key("20", "meta"), "format", "4")
		r.redis("SET", store.Key("30", "reservations"), "not a hash")
		broken := map[int]codes.Code{10: codes.Internal, 20: codes.FailedPrecondition, 30: codes.Internal}

		for row, result := range r.batch(requests...) {
			i, n := row/3, row%3
			if codes.Code(result.GetError().GetCode()) != broken[i] || broken[i] == 0 && (result.GetResponse().GetOutcome() == reserved) != (n < min(i%4, 2)) {
				t.Errorf("order %d of catalog %d got %v", n, i, result)
			}
		}
		for i := range catalogs {
			if audit, err := r.Audit(r.ctx, &pb.AuditRequest{Catalog: fmt.Sprint(i)}); broken[i] == 0 && !audit.GetConsistent() {
				t.Errorf("catalog %d: %v, %v", i, audit, err)
			}
		}
	})
}

// dump returns the content of each of a catalog's keys.
func (r *rig) dump(catalog string) map[string]any {
	dumps := map[string]any{}
	for _, name := range r.redis("KEYS", store.Key(catalog, "*")).([]any) {
		dumps[string(name.([]byte))] = r.redis("DUMP", name)
	}
	return dumps
}

// busyBatch has orders for a catalog that between them write every key that a sale can.
func busyBatch(catalog string) []*pb.ReserveRequest {
	requests := []*pb.ReserveRequest{order("hold", "a", time.Hour), order("second", "hall", 0), order("waiter", "none", time.Hour)}
	for _, request := range requests {
		request.Catalog, request.BuyerId = catalog, "ann"
	}
	requests[2].Wait = durationpb.New(time.Hour)
	return requests
}

func (r *rig) initBusy(catalog string) {
	for _, request := range []*pb.InitStockRequest{
		{Sku: "a", Quantity: new(int64(5))}, {Sku: "none", Quantity: new(int64(0))}, {Sku: "hall", Rows: []*pb.Row{{Name: "A", Seats: 4}}},
	} {
		request.Catalog = catalog
		must(r.InitStock(r.ctx, request))
	}
}

func TestDamagedCatalogWritesNothingAndFailsAlone(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	damages := map[string]func(catalog string){
		"ledger-ahead": func(catalog string) { r.redis("XADD", store.Key(catalog, "ledger"), "999-0", "e", "") },
		"head":         func(catalog string) { r.redis("HSET", store.Key(catalog, "meta"), "head", "junk") },
	}
	for _, name := range []string{"meta", "stock", "reservations", "ledger", "expiry", "buyers", "seats", "queue", "deadlines", "index"} {
		damages[name] = func(catalog string) { r.redis("SET", store.Key(catalog, name), "a string") }
	}
	var requests []*pb.ReserveRequest
	before := map[string]map[string]any{}
	for name, damage := range damages {
		r.initBusy(name)
		r.initBusy(name + "-neighbour")
		damage(name)
		before[name] = r.dump(name)
		requests = append(append(requests, busyBatch(name)...), busyBatch(name+"-neighbour")...)
	}
	for i, result := range r.batch(requests...) {
		if damaged := damages[requests[i].GetCatalog()] != nil; damaged != (codes.Code(result.GetError().GetCode()) == codes.Internal) ||
			!damaged && result.GetResponse().GetReservation() == nil {
			t.Errorf("%v got %v", requests[i], result)
		}
	}
	for name := range damages {
		if diff := cmp.Diff(before[name], r.dump(name)); diff != "" {
			t.Errorf("with %s damaged, the catalog changed: %s", name, diff)
		}
		if audit, err := r.Audit(r.ctx, &pb.AuditRequest{Catalog: name + "-neighbour"}); !audit.GetConsistent() || audit.GetReservations() != 3 {
			t.Errorf("the neighbour of %s: %v, %v", name, audit, err)
		}
	}
}

func TestMissingRightStopsACommitBeforeItsFirstWrite(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.initBusy("default")
	before := r.dump("default")
	for _, command := range []string{"zadd", "hset", "xadd"} {
		r.redis("ACL", "SETUSER", "default", "+@all", "-"+command)
		for _, result := range r.batch(busyBatch("default")...) {
			if result.GetError() == nil {
				t.Errorf("without %s an order got %v", command, result)
			}
		}
		if diff := cmp.Diff(before, r.dump("default")); diff != "" {
			t.Errorf("without %s the catalog changed: %s", command, diff)
		}
	}
}

func TestScriptErrorNamesItsFileAndLine(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, config conn.Config) {
		r := newRig(t, config)
		r.init("a", 1)
		r.redis("HSET", key("stock"), "a", "junk")
		_, err := r.Reserve(r.ctx, order("id", "a", 0))
		found := regexp.MustCompile(`counters\.lua:(\d+): the record of SKU a is malformed`).FindStringSubmatch(fmt.Sprint(err))
		if found == nil {
			t.Fatalf("got %v", err)
		}
		lines := strings.Split(string(must(os.ReadFile("script/lua/counters.lua"))), "\n")
		if line := lines[must(strconv.Atoi(found[1]))-1]; !strings.Contains(line, "is malformed") {
			t.Errorf("%v names the line %q", err, line)
		}
	})
}
