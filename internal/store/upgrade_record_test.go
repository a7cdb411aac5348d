package store_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/internal/store"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// recorder drives a replica of format 1.
type recorder struct {
	*rig
	// repeats are the requests whose answers must stay the same, and cursors those that were handed out.
	repeats []proto.Message
	cursors map[string][]string
	recording
}

func TestRecordFormat1(t *testing.T) {
	program := os.Getenv("INVENTORY_RECORD_FROM")
	if program == "" {
		t.Skip("scripts/format1 runs this")
	}
	server := redistest.Start(t)
	replica := proctest.StartServer(t, proctest.Server{Program: program, Args: []string{"--redis", server.URL()}})
	r := &recorder{rig: &rig{InventoryServiceClient: proctest.API(t, replica.Addr()), t: t, ctx: t.Context(), url: server.URL()}, cursors: map[string][]string{}}
	r.sellInEveryWay()
	r.prune()
	r.loseAndDelete()

	const shortHold = time.Second
	r.do(stockOf("overdue", "a", 1), cart("overdue", "late", "ann", shortHold, "a"))
	server.Do("SAVE")
	if server.Text("OBJECT", "ENCODING", key("reservations")) != "listpack" {
		t.Fatal("the records must be short, since the page tokens of a hash table do not outlive its Redis")
	}
	must(0, os.WriteFile(format1Data, must(os.ReadFile(filepath.Join(server.Dir(), "dump.rdb"))), 0o644))
	time.Sleep(shortHold)

	r.Time = time.Now().UTC()
	r.askForState()
	r.askForChanges()
	text := []byte(`{"Time": "` + r.Time.Format(time.RFC3339Nano) + `", "Calls": [`)
	for _, call := range r.Calls {
		text = append(append(append(text, '\n'), must(json.Marshal(call))...), ',')
	}
	must(0, os.WriteFile(format1Answers, append(text[:len(text)-1], "\n]}\n"...), 0o644))
}

func stockOf(catalog, sku string, quantity int64) *pb.InitStockRequest {
	return &pb.InitStockRequest{Catalog: catalog, Sku: sku, Quantity: &quantity, Rules: &pb.Rules{PerBuyerLimit: 2}}
}

func (r *recorder) do(requests ...proto.Message) {
	for _, request := range requests {
		if _, failure := invoke(r.ctx, r, request); failure != "" {
			r.t.Fatalf("%v: %s", request, failure)
		}
	}
}

// doAndRepeat is for requests that have an id, and may be refused.
func (r *recorder) doAndRepeat(requests ...proto.Message) {
	for _, request := range requests {
		invoke(r.ctx, r, request)
	}
	r.repeats = append(r.repeats, requests...)
}

func (r *recorder) keepCursors(catalog string) {
	events := must(r.events(catalog, ""))
	r.cursors[catalog] = append(r.cursors[catalog], events[0].GetCursor(), events[len(events)-2].GetCursor(), events[len(events)-1].GetCursor())
}

func (r *recorder) sellInEveryWay() {
	swap, retry := cart("", "swap", "eve", time.Hour, "b"), cart("", "retry", "fay", 0, "none")
	swap.Replaces, retry.IsRetry = "old", true
	r.do(stockOf("", "gone", 1), &pb.DeleteStockRequest{Sku: "gone"}, &pb.UpdateCatalogRequest{Rules: &pb.Rules{PerBuyerLimit: 4}})
	r.doAndRepeat(
		stockOf("", "a", 20), stockOf("", "b", 20), stockOf("", "鞋 \"c\"", 5), stockOf("", "none", 0), &pb.InitStockRequest{Sku: "free", Quantity: new(int64(9))},
		cart("", "sold", "ann", 0, "a", "b"), cart("", "held", "ann", time.Hour, "a"), cart("", "paid", "bob", time.Hour, "a"),
		cart("", "left", "bob", time.Hour, "b"), cart("", "expired", "cy", time.Millisecond, "a"), cart("", "back", "cy", 0, "b"),
		cart("", "part", "dee", 0, "a", "b"), cart("", "old", "eve", time.Hour, "a"), swap, retry, cart("", "longer", "客", time.Minute, "鞋 \"c\""),
		&pb.BatchReserveRequest{Requests: []*pb.ReserveRequest{cart("", "b1", "gus", 0, "free"), cart("", "b2", "gus", 0, "free"), cart("", "b3", "gus", 0, "free")}},
		&pb.ConfirmRequest{ReservationId: "paid"}, &pb.ReleaseRequest{ReservationId: "left"}, &pb.ReleaseRequest{ReservationId: "unknown"},
		&pb.ExtendRequest{ReservationId: "longer", ExpireTime: timestamppb.New(time.Now().Add(time.Hour))},
		&pb.ReturnItemsRequest{ReservationId: "back", RequestId: "all"},
		&pb.ReturnItemsRequest{ReservationId: "part", RequestId: "one", Items: []*pb.Item{{Sku: "b", Quantity: 1}}},
		&pb.ReturnItemsRequest{ReservationId: "part", RequestId: "too many", Items: []*pb.Item{{Sku: "a", Quantity: 2}}},
		&pb.ReturnItemsRequest{ReservationId: "held", RequestId: "not sold"},
		&pb.AdjustStockRequest{Sku: "a", RequestId: "too few", Delta: -30},
		&pb.AdjustStockRequest{Sku: "a", RequestId: "stale", Delta: 1, ExpectedAvailable: new(int64(66))},
		&pb.AdjustStockRequest{Sku: "a", RequestId: "truck", Delta: 50, Reason: "restock, 补货"}, // After this, the two refused adjustments would pass.
		&pb.SetTotalRequest{Sku: "b", Total: new(int64(30)), Version: 7},
	)
	r.do(&pb.SetRulesRequest{Sku: "free", Rules: &pb.Rules{Paused: true, CloseTime: timestamppb.New(time.Now().Add(time.Hour))}})
	r.keepCursors("default")
}

func (r *recorder) prune() {
	r.do(stockOf("pruned", "a", 9), cart("pruned", "s1", "ann", 0, "a"), cart("pruned", "s2", "bob", 0, "a"), cart("pruned", "held", "ann", time.Hour, "a"))
	r.keepCursors("pruned")
	r.do(&pb.UpdateCatalogRequest{Catalog: "pruned", Retention: durationpb.New(time.Millisecond)})
	proctest.Eventually(r.t, "pruning", func() bool { return r.redis("XLEN", store.Key("pruned", "ledger")) == int64(0) })
	r.do(&pb.UpdateCatalogRequest{Catalog: "pruned", UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"retention"}}}, cart("pruned", "s3", "bob", 0, "a"))
	r.keepCursors("pruned")
}

func (r *recorder) loseAndDelete() {
	for _, catalog := range []string{"frozen", "thawed"} {
		r.do(stockOf(catalog, "a", 9), cart(catalog, "kept", "ann", time.Hour, "a"))
		dumps := map[string]any{}
		for _, name := range must(redis.Strings(r.redis("KEYS", store.Key(catalog, "*")), nil)) {
			dumps[name] = r.redis("DUMP", name)
		}
		r.do(cart(catalog, "lost", "bob", 0, "a"))
		r.keepCursors(catalog)
		for name, dump := range dumps {
			r.redis("RESTORE", name, 0, dump, "REPLACE")
		}
		r.do(&pb.GetSoldRequest{Catalog: catalog, Sku: "a"})
	}
	for _, catalog := range []string{"deleted", "remade"} {
		r.do(stockOf(catalog, "a", 9), cart(catalog, "sold", "ann", 0, "a"))
		r.keepCursors(catalog)
		r.do(&pb.DeleteCatalogRequest{Catalog: catalog, Force: true})
	}
	r.do(&pb.ThawCatalogRequest{Catalog: "thawed"}, stockOf("remade", "a", 3))
}

func (r *recorder) ask(requests ...proto.Message) (response proto.Message) {
	encode := func(m proto.Message) json.RawMessage { return must(protojson.Marshal(must(anypb.New(m)))) }
	for _, request := range requests {
		call := recordedCall{Request: encode(request)}
		if response, call.Failure = invoke(r.ctx, r, request); response != nil {
			call.Response = encode(response)
		}
		r.Calls = append(r.Calls, call)
	}
	return response
}

func (r *recorder) askForPages(request func(token string) proto.Message) {
	for token, more := "", true; more; more = token != "" {
		token = r.ask(request(token)).(interface{ GetNextPageToken() string }).GetNextPageToken()
	}
}

func (r *recorder) askForState() {
	r.ask(&pb.GetReservationRequest{Catalog: "overdue", ReservationId: "late"}, &pb.GetSoldRequest{Catalog: "overdue", Sku: "a"})
	r.askForPages(func(token string) proto.Message { return &pb.ListCatalogsRequest{PageSize: 2, PageToken: token} })
	r.askForPages(func(token string) proto.Message { return &pb.ListStockRequest{PageSize: 2, PageToken: token} })
	for _, buyer := range []string{"", "gus"} {
		r.askForPages(func(token string) proto.Message {
			return &pb.ListReservationsRequest{BuyerId: buyer, PageSize: 2, PageToken: token}
		})
	}
	for _, catalog := range []string{"default", "pruned", "frozen", "thawed", "deleted", "remade"} {
		r.ask(&pb.ReadEventsRequest{Catalog: catalog}, &pb.AuditRequest{Catalog: catalog}, &pb.GetSoldRequest{Catalog: catalog, Sku: "a"})
		for _, cursor := range r.cursors[catalog] {
			r.ask(&pb.ReadEventsRequest{Catalog: catalog, Cursor: cursor})
		}
	}
}

// askForChanges makes no reservation, since its time would differ.
func (r *recorder) askForChanges() {
	r.ask(r.repeats...)
	r.ask(
		cart("", "sold", "ann", 0, "a"), cart("", "unknown", "ann", 0, "b"), stockOf("", "a", 21), &pb.AdjustStockRequest{Sku: "b", RequestId: "truck", Delta: 50},
		cart("", "over the SKU's limit", "ann", 0, "a"), cart("", "over the catalog's", "gus", 0, "a", "b"), cart("pruned", "over the limit", "bob", 0, "a"),
		cart("frozen", "more", "cy", 0, "a"), cart("deleted", "more", "cy", 0, "a"), &pb.DeleteCatalogRequest{}, &pb.DeleteStockRequest{Sku: "a"},
		&pb.ConfirmRequest{Catalog: "overdue", ReservationId: "late"}, &pb.ConfirmRequest{ReservationId: "held"}, &pb.ReleaseRequest{ReservationId: "swap"},
		&pb.ExtendRequest{ReservationId: "longer", ExpireTime: timestamppb.New(time.Now().Add(2 * time.Hour))},
		&pb.ReturnItemsRequest{ReservationId: "part", RequestId: "rest"}, &pb.SetTotalRequest{Sku: "b", Total: new(int64(1)), Version: 6},
		&pb.ConfirmRequest{Catalog: "pruned", ReservationId: "held"}, &pb.AuditRequest{Catalog: "pruned"},
		&pb.ThawCatalogRequest{Catalog: "frozen"}, &pb.ConfirmRequest{Catalog: "frozen", ReservationId: "kept"},
		stockOf("deleted", "a", 1), &pb.AuditRequest{Catalog: "deleted"}, &pb.ListStockRequest{}, &pb.AuditRequest{},
	)
}
