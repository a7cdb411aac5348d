package replica_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/internal/testing/copytest"
	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func TestNoRequestGetsAnInternalError(t *testing.T) {
	t.Parallel()
	seed, soak := proctest.Soak(t)
	rounds := 40
	if soak {
		rounds = 2000
	}
	f := fuzzer{rand.New(rand.NewPCG(seed, 0))}
	conn := dial(t, proctest.StartReplica(t, "--redis", redistest.Start(t, "--appendonly", "no").URL(), "--durability", "relaxed"))
	api := pb.NewInventoryServiceClient(conn)
	// It goes on until every kind of request has got past its handler's checks.
	unanswered := map[string]bool{}
	for round := 0; round < rounds || len(unanswered) > 0; round++ {
		if round > rounds+1000 {
			t.Fatalf("seed %d: these never succeeded: %v", seed, slices.Sorted(maps.Keys(unanswered)))
		}
		for _, r := range f.requests(restock(t, api)) {
			if round == 0 {
				unanswered[r.kind] = true
			}
			answered, fault := r.send(t.Context(), conn)
			if fault != nil {
				t.Fatalf("seed %d, %s with %q: %v", seed, r.kind, r.data, fault)
			}
			if slices.Contains(freezing, r.method.Name()) { // Otherwise few of the later requests would get far.
				_, _ = api.ThawCatalog(t.Context(), &pb.ThawCatalogRequest{Force: true}) // it may be gone
			}
			if answered {
				delete(unanswered, r.kind)
				delete(unanswered, string(r.method.Name()))
			}
		}
		if audit, err := api.Audit(t.Context(), &pb.AuditRequest{}); !audit.GetConsistent() && status.Code(err) != codes.NotFound {
			t.Fatalf("seed %d, round %d: Audit = %v, %v", seed, round, audit, err)
		}
	}
}

var freezing = []protoreflect.Name{"FreezeCatalog", "SealCatalog", "WriteCopy"}

type request struct {
	kind   string
	method protoreflect.MethodDescriptor
	data   []byte
}

// requests returns a request for each example and one for each method, in any order.
func (f fuzzer) requests(examples map[string]proto.Message) (all []request) {
	methods := pb.File_inventory_v1_inventory_proto.Services().Get(0).Methods()
	kinds := slices.Sorted(maps.Keys(examples))
	for i := range methods.Len() {
		method := methods.Get(i)
		for _, kind := range kinds {
			if examples[kind].ProtoReflect().Descriptor() == method.Input() {
				all = append(all, request{kind, method, f.damage(f.vary(examples[kind]))})
			}
		}
		all = append(all, request{string(method.Name()), method, f.damage(f.message(method.Input()))})
	}
	f.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all
}

func (r request) send(ctx context.Context, conn *grpc.ClientConn) (answered bool, fault error) {
	if read := new(pb.ReadEventsRequest); r.method.Name() == "ReadEvents" && read.UnmarshalVT(r.data) == nil && read.Follow {
		return false, nil // it may rightly wait for ever
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	response, err := callRaw(ctx, conn, string(r.method.Name()), r.data)
	return err == nil, faultIn(r.method, response, err)
}

func one(sku string) []*pb.Item { return []*pb.Item{{Sku: sku, Quantity: 1}} }

// restock gives the fuzzer's names something to refer to, and returns examples for it to vary.
func restock(t *testing.T, api pb.InventoryServiceClient) map[string]proto.Message {
	ctx, hour := t.Context(), durationpb.New(time.Hour)
	_, _ = api.DeleteCatalog(ctx, &pb.DeleteCatalogRequest{Force: true}) // it may be gone already
	crowd.Stock(t, api, "", 1000)
	for _, stock := range []*pb.InitStockRequest{
		{Sku: "seated", Rows: []*pb.Row{{Name: "a", Seats: 9}, {Name: "b", Seats: 3}}, DrawsFrom: one(crowd.SKU)},
		{Sku: "drawn", Quantity: new(int64(9)), DrawsFrom: one(crowd.SKU)},
		{Sku: "gone", Quantity: new(int64(0))},
		{Sku: "spare", Quantity: new(int64(0))},
	} {
		_, err := api.InitStock(ctx, stock)
		must(t, err)
	}
	_, err := api.BatchReserve(ctx, &pb.BatchReserveRequest{Requests: []*pb.ReserveRequest{
		{ReservationId: "a", Items: one(crowd.SKU), Hold: hour},
		{ReservationId: "b", Items: []*pb.Item{{Sku: crowd.SKU, Quantity: 3}}},
		{ReservationId: "tickets", Items: []*pb.Item{{Sku: "seated", Seats: []*pb.Seat{{Row: "b", Number: 1}, {Row: "b", Number: 2}}}}},
		{ReservationId: "waiter", Items: one("gone"), Hold: hour, Wait: hour, BuyerId: "a"},
		{ReservationId: "lapsed", Items: one("seated"), Hold: durationpb.New(time.Millisecond)},
	}})
	must(t, err)
	_, err = api.CreateReader(ctx, &pb.CreateReaderRequest{Name: "a"})
	must(t, err)
	all := examples(lastCursor(t, api, ""))
	maps.Copy(all, restoreExamples(t, api))
	return all
}

// restoreExamples copies the catalog, and returns a request for each step of a restore.
func restoreExamples(t *testing.T, api pb.InventoryServiceClient) map[string]proto.Message {
	ctx, backup := t.Context(), &copytest.Copy{}
	loaded, prepared := &copytest.Restore{API: api, Catalog: "loaded"}, &copytest.Restore{API: api, Catalog: "prepared"}
	_, _ = api.DeleteCatalog(ctx, &pb.DeleteCatalogRequest{Catalog: prepared.Catalog, Force: true}) // it may be gone already
	must(t, cmp.Or(backup.CatchUp(ctx, api), loaded.Load(ctx, backup), prepared.Load(ctx, backup), prepared.Prepare(ctx)))
	return map[string]proto.Message{
		"the next pieces": &pb.ReadCopyRequest{Cursor: backup.Last.GetCursor()},
		"a part":          &pb.WriteCopyRequest{Catalog: "new", RestoreId: "a", Format: backup.Last.GetFormat(), Data: backup.Data},
		"a loaded copy":   &pb.PrepareRestoreRequest{Catalog: loaded.Catalog, RestoreId: loaded.ID, UntilSequence: new(backup.Last.GetSequence() - 3)},
		"a prepared copy": &pb.FinishRestoreRequest{Catalog: prepared.Catalog, RestoreId: prepared.ID},
		"a lost event":    &pb.FreezeCatalogRequest{LostCursor: backup.Last.GetEventCursor()},
	}
}

// examples are valid requests that chance alone would seldom write.
func examples(cursor string) map[string]proto.Message {
	hour, facts := durationpb.New(time.Hour), map[string]string{"price": "9"}
	choice := []*pb.Item{{Sku: "gone", Quantity: 2, Alternatives: []string{"seated", "drawn"}, Split: true}}
	seat := func(row string) []*pb.Item {
		return []*pb.Item{{Sku: "seated", Seats: []*pb.Seat{{Row: row, Number: 1}}}}
	}
	return map[string]proto.Message{
		"a pool":        &pb.InitStockRequest{Sku: "new", Quantity: new(int64(3)), DrawsFrom: one(crowd.SKU)},
		"rows":          &pb.InitStockRequest{Sku: "hall", Rows: []*pb.Row{{Name: "a", Seats: 3}}},
		"an offer":      &pb.AdjustStockRequest{Sku: "gone", RequestId: "offer", Delta: 1},
		"a shelf count": &pb.SetTotalRequest{Sku: crowd.SKU, OnHand: new(int64(5)), CountTime: timestamppb.Now()},
		"rules on many": &pb.SetRulesRequest{Prefix: new("s"), Rules: &pb.Rules{PerBuyerLimit: 2}},
		"a prefix":      &pb.WatchStockRequest{Prefix: new("s")},
		"a seat map":    &pb.WatchSeatsRequest{Sku: "seated"},
		"an unused SKU": &pb.DeleteStockRequest{Sku: "spare"},
		"a choice":      &pb.ReserveRequest{ReservationId: "choice", Items: choice, Metadata: facts},
		"a named seat":  &pb.ReserveRequest{ReservationId: "seat", Items: seat("a"), Hold: hour, Replaces: "a"},
		"a wait":        &pb.ReserveRequest{ReservationId: "wait", Items: one("gone"), Hold: hour, Wait: hour, BuyerId: "b"},
		"an exchange": &pb.ReserveRequest{
			ReservationId: "exchange", Items: one("drawn"), Exchange: &pb.Exchange{ReservationId: "b", Items: one(crowd.SKU)},
		},
		"more rows":   &pb.AddRowsRequest{Sku: "seated", Rows: []*pb.Row{{Name: "c", Labels: []string{"1", "3", "2"}, Aisles: []int32{2}}}},
		"from a hold": &pb.ReserveRequest{ReservationId: "drawn", Items: one("drawn"), FromHold: "a", Hold: hour, Override: true},
		"a transfer": &pb.BatchAdjustStockRequest{
			RequestId: "transfer", Adjustments: []*pb.Adjustment{{Sku: crowd.SKU, Delta: -1}, {Sku: "spare", Delta: 1}}, EffectiveTime: timestamppb.Now(),
		},
		"a late payment":  &pb.ConfirmRequest{ReservationId: "lapsed", Reacquire: true, Metadata: facts},
		"confirmations":   &pb.BatchConfirmRequest{Confirmations: []*pb.Confirmation{{ReservationId: "lapsed", Reacquire: true}}},
		"a returned seat": &pb.ReturnItemsRequest{ReservationId: "tickets", RequestId: "seat", Items: seat("b")},
		"a write-off":     &pb.ReturnItemsRequest{ReservationId: "b", RequestId: "broken", Items: one(crowd.SKU), WriteOff: true},
		"a shipment":      &pb.ShipItemsRequest{ReservationId: "b", RequestId: "parcel", Items: one(crowd.SKU)},
		"a place":         &pb.GetReservationRequest{ReservationId: "waiter"},
		"from the end":    &pb.ReadEventsRequest{FromEnd: true},
		"a cursor":        &pb.AdvanceReaderRequest{Name: "a", Cursor: cursor},
	}
}

func faultIn(method protoreflect.MethodDescriptor, response []byte, err error) error {
	if err != nil {
		callersFault := []codes.Code{codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.FailedPrecondition, codes.OutOfRange, codes.DataLoss}
		if errors.Is(err, io.EOF) || slices.Contains(callersFault, status.Code(err)) && wire.Reason(err) != 0 {
			return nil
		}
		return err
	}
	// Unlike the server's codec, this one refuses text that is not UTF-8, as other languages do.
	message := dynamicpb.NewMessage(method.Output())
	if err := proto.Unmarshal(response, message); err != nil {
		return err
	}
	if text := fmt.Sprint(message); strings.Contains(text, "ERROR_REASON_INTERNAL") {
		return fmt.Errorf("an entry failed: %s", text)
	}
	return nil
}

// fuzzer writes requests that are mostly plausible, so that they get deep into the handlers.
type fuzzer struct{ *rand.Rand }

var (
	// Each of these rules out other fields, so a request that had them all would always be invalid.
	rareFields = []protoreflect.Name{
		"alternatives", "split", "seats", "wait", "exchange", "draws_from", "rows", "prefix", "on_hand", "count_time", "confirmations", "from_end",
	}
	oddTexts = []string{
		"", " ", "\x00", "\xff", "a\x1fb", "{鞋}:,\"'\\", "\u2028", "*", "rules", "rules.paused", "retention", "0-0", "-1", "AAAA", "%s",
		strings.Repeat("é", 64), strings.Repeat("x", 129), strings.Repeat("\xff", 5000),
	}
	oddNumbers = []int64{0, -1, 1e9 - 1, 1e9, 1e12, 1e12 + 1, -1e12, 1<<53 + 1, 253402300799, math.MaxInt32, math.MaxInt64, math.MinInt64}
)

func pick[T any](f fuzzer, from ...T) T { return from[f.IntN(len(from))] }

// vary adds a few fields to a request. Each replaces the one before, or joins its list.
func (f fuzzer) vary(example proto.Message) []byte {
	data, _ := proto.Marshal(example) // its texts are UTF-8
	fields := example.ProtoReflect().Descriptor().Fields()
	for range f.IntN(3) {
		data = append(data, f.field(fields.Get(f.IntN(fields.Len())))...)
	}
	return data
}

func (f fuzzer) message(message protoreflect.MessageDescriptor) (data []byte) {
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		copies := pick(f, 0, 1, 1, 1, 1, 1, 1, 1, 1, 2)
		if field.Message() != nil && !field.IsList() || field.Kind() == protoreflect.BoolKind || field.Name() == "expected_available" {
			copies = f.IntN(2)
		}
		if slices.Contains(rareFields, field.Name()) && f.IntN(8) > 0 {
			copies = 0
		}
		for range copies {
			data = append(data, f.field(field)...)
		}
	}
	return data
}

func (f fuzzer) field(field protoreflect.FieldDescriptor) []byte {
	odd := f.IntN(8) == 0
	switch {
	case field.Message() != nil:
		return nested(field.Number(), f.message(field.Message()))
	case field.Kind() != protoreflect.StringKind:
		number := 1 + f.Int64N(3)
		if odd {
			number = pick(f, oddNumbers...)
		} else if field.FullName() == "google.protobuf.Timestamp.seconds" {
			number = time.Now().Unix() + pick[int64](f, -7200, 7200, 7200)
		}
		return protowire.AppendVarint(protowire.AppendTag(nil, field.Number(), protowire.VarintType), uint64(number))
	case odd:
		return nested(field.Number(), []byte(pick(f, oddTexts...)))
	}
	text := pick(f, "a", "b", "c")
	switch field.Name() {
	case "catalog", "page_token", "cursor":
		text = ""
	case "replaces":
		text = pick(f, "", "", text)
	case "sku", "skus", "alternatives":
		text = pick(f, crowd.SKU, crowd.SKU, crowd.SKU, "seated", "drawn", "gone", "other")
	case "reservation_id", "reservation_ids":
		text = pick(f, text, text, "waiter", "lapsed", "tickets", "new")
	case "paths":
		text = pick(f, "*", "rules", "paused", "retention")
	}
	return nested(field.Number(), []byte(text))
}

func (f fuzzer) damage(data []byte) []byte {
	for len(data) > 0 && f.IntN(5) == 0 {
		switch at := f.IntN(len(data)); f.IntN(3) {
		case 0:
			data = data[:at]
		case 1:
			data[at] = byte(f.Uint32())
		default:
			data = slices.Insert(data, at, byte(f.Uint32()), byte(f.Uint32()))
		}
	}
	return data
}
