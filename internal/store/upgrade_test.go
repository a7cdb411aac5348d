package store_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/store"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// scripts/format1 records these files with the last release of format 1: its data, and its answers to later calls. The tests set the
// clock to the time of the recording.
const (
	format1Data    = "testdata/format1.rdb"
	format1Answers = "testdata/format1.json"
)

type recording struct {
	Time  time.Time
	Calls []recordedCall
}

// recordedCall has its messages as the JSON of an Any. A stream's are merged into one.
type recordedCall struct {
	Request  json.RawMessage
	Response json.RawMessage `json:",omitempty"`
	Failure  string          `json:",omitempty"`
}

// invoke makes the call that a request is for.
func invoke(ctx context.Context, api pb.InventoryServiceClient, request proto.Message) (response proto.Message, failure string) {
	method := strings.TrimSuffix(string(request.ProtoReflect().Descriptor().Name()), "Request")
	results := reflect.ValueOf(api).MethodByName(method).Call([]reflect.Value{reflect.ValueOf(ctx), reflect.ValueOf(request)})
	err, _ := reflect.TypeAssert[error](results[1])
	response, _ = reflect.TypeAssert[proto.Message](results[0])
	if stream, ok := reflect.TypeAssert[grpc.ServerStreamingClient[pb.ReadEventsResponse]](results[0]); ok {
		for response = new(pb.ReadEventsResponse); err == nil; {
			var page *pb.ReadEventsResponse
			page, err = stream.Recv()
			proto.Merge(response, page)
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Sprint(status.Code(err), " ", reasonOf(err))
	}
	return response, ""
}

func decodeAny(text json.RawMessage) proto.Message {
	if text == nil {
		return nil
	}
	var packed anypb.Any
	must(0, protojson.Unmarshal(text, &packed))
	return must(packed.UnmarshalNew())
}

func openFormat1(t *testing.T, tiny bool) (*rig, recording) {
	var recorded recording
	must(0, json.Unmarshal(must(os.ReadFile(format1Answers)), &recorded))
	dir := t.TempDir()
	must(0, os.WriteFile(filepath.Join(dir, "appendonly.aof"), must(os.ReadFile(format1Data)), 0o600))
	r := newManualRig(t, conn.Config{URL: redistest.Start(t, "--dir", dir).URL()}, tiny)
	r.setClock(recorded.Time)
	return r, recorded
}

func TestFormat1AnswersAsItsOwnProgramDid(t *testing.T) {
	t.Parallel()
	laterFields := cmp.Options{
		protocmp.IgnoreFields(&pb.Stock{}, "on_hand"), protocmp.IgnoreFields(&pb.GetSoldResponse{}, "on_hand"), protocmp.IgnoreFields(&pb.Catalog{}, "totals", "freeze"),
		protocmp.IgnoreFields(&pb.Refusal{}, "limit", "buyer_has"), protocmp.IgnoreFields(&pb.BatchReserveResponse{}, "shard"),
		protocmp.IgnoreFields(&pb.Event{}, "requested_delta"),
	}
	for _, tiny := range []bool{false, true} {
		r, recorded := openFormat1(t, tiny)
		for _, call := range recorded.Calls {
			got, failure := invoke(r.ctx, r, decodeAny(call.Request))
			if diff := cmp.Diff(decodeAny(call.Response), got, protocmp.Transform(), laterFields); diff != "" || failure != call.Failure {
				t.Errorf("%s failed with %q, want %q: %s", call.Request, failure, call.Failure, diff)
			}
		}
		for _, catalog := range []string{"default", "deleted", "frozen"} {
			if got := string(r.redis("HGET", store.Key(catalog, "meta"), "format").([]byte)); got != "2" {
				t.Errorf("catalog %s is left in format %s, which a former replica would write to", catalog, got)
			}
		}
	}
}

func TestFormat1CatalogKeepsWorkingAsFormat2(t *testing.T) {
	t.Parallel()
	r, recorded := openFormat1(t, tinyCalls)
	wantSound := func() {
		t.Helper()
		for _, catalog := range must(r.ListCatalogs(r.ctx, &pb.ListCatalogsRequest{})).GetCatalogs() {
			if audit := must(r.Audit(r.ctx, &pb.AuditRequest{Catalog: catalog.GetName()})); !audit.GetConsistent() {
				t.Fatalf("catalog %s: %v", catalog.GetName(), audit)
			}
		}
		want := &pb.Totals{}
		for _, stock := range must(r.ListStock(r.ctx, &pb.ListStockRequest{})).GetStocks() {
			want.Available, want.Held, want.Sold = want.Available+stock.GetAvailable(), want.Held+stock.GetHeld(), want.Sold+stock.GetSold()
		}
		if got := must(r.ListCatalogs(r.ctx, &pb.ListCatalogsRequest{PageSize: 1})).GetCatalogs()[0].GetTotals(); !proto.Equal(got, want) {
			t.Fatalf("the totals are %v, want %v", got, want)
		}
	}
	wantSound()
	wantReason(t, errorOf(r.CreateReader(r.ctx, &pb.CreateReaderRequest{Catalog: "pruned", Name: "new"})), pb.ErrorReason_ERROR_REASON_LEDGER_START_PRUNED)
	must(r.CreateReader(r.ctx, &pb.CreateReaderRequest{Catalog: "remade", Name: "new"}))
	must(r.ShipItems(r.ctx, &pb.ShipItemsRequest{ReservationId: "part", RequestId: "van"}))
	r.reserve(cart("", "later", "ann", 0, "b"), reserved)
	if got := must(r.ListReservations(r.ctx, &pb.ListReservationsRequest{BuyerId: "ann"})).GetReservations(); len(got) != 3 {
		t.Errorf("the buyer's orders of both formats are %v, want three", got)
	}

	r.setClock(recorded.Time.Add(2 * time.Hour))
	must(r.Confirm(r.ctx, &pb.ConfirmRequest{ReservationId: "held", Reacquire: true}))
	r.wantCounts("a", 0, 4)
	for _, catalog := range []string{"default", "pruned"} {
		must(r.UpdateCatalog(r.ctx, &pb.UpdateCatalogRequest{Catalog: catalog, Retention: durationpb.New(time.Minute)}))
		must(0, r.store.PruneAll(r.ctx, catalog))
	}
	wantSound()
	r.setClock(recorded.Time.Add(3 * time.Hour))
	must(0, r.store.PruneAll(r.ctx, "pruned"))
	must(r.DeleteCatalog(r.ctx, &pb.DeleteCatalogRequest{Catalog: "pruned"})) // format 1 went on counting the sales that it pruned
}

// cart is an order for one unit of each of some SKUs.
func cart(catalog, id, buyer string, hold time.Duration, skus ...string) *pb.ReserveRequest {
	request := order(id, skus[0], hold)
	request.Catalog, request.BuyerId = catalog, buyer
	for _, sku := range skus[1:] {
		request.Items = append(request.Items, &pb.Item{Sku: sku, Quantity: 1})
	}
	return request
}
