package service

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/internal/inventory"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func errorOf[T any](_ T, err error) error { return err }

// The service has no store here, so a request that got past its checks would panic.
func TestBadRequestsNameTheirFieldAndNeverReachRedis(t *testing.T) {
	s, ctx := New(nil, Config{}), t.Context()
	one := []*pb.Item{{Sku: "a", Quantity: 1}}
	reserve := func(edit func(*pb.ReserveRequest)) error {
		request := &pb.ReserveRequest{ReservationId: "id", Items: one}
		edit(request)
		return errorOf(s.Reserve(ctx, request))
	}
	withID := func(id string) error { return reserve(func(r *pb.ReserveRequest) { r.ReservationId = id }) }
	withItems := func(items ...*pb.Item) error { return reserve(func(r *pb.ReserveRequest) { r.Items = items }) }
	withHold := func(d time.Duration) error { return reserve(func(r *pb.ReserveRequest) { r.Hold = durationpb.New(d) }) }
	batchOf := func(n, lines int) error {
		requests := make([]*pb.ReserveRequest, n)
		requests[0] = &pb.ReserveRequest{Items: make([]*pb.Item, lines)}
		return errorOf(s.BatchReserve(ctx, &pb.BatchReserveRequest{Requests: requests}))
	}
	seat, split, minute := []*pb.Seat{{Row: "A", Number: 1}}, []*pb.Item{{Sku: "a", Quantity: 1, Split: true}}, durationpb.New(time.Minute)
	most := &pb.Item{Sku: "a", Quantity: inventory.MaxQuantity}

	for _, c := range []struct {
		err  error
		want string
	}{
		{withID(""), "reservation_id must be 1 to 128 bytes"},
		{withID(strings.Repeat("票", 43)), "reservation_id must be 1 to 128 bytes, not 129"},
		{withID("a\tb"), "control characters"},
		{withID("a\u0085b"), "control characters"},
		{withID("a\x7f"), "control characters"},
		{withID("a\xff"), "valid UTF-8"},
		{withID(" a"), "space"},
		{withID("a\u3000"), "space"},
		{withItems(), "items must have 1 to 1000 lines"},
		{withItems(make([]*pb.Item, 1001)...), "items must have at most 1000 lines"},
		{withItems(most, &pb.Item{Sku: "b"}), "items[1].quantity must be 1 to 1000000000000"},
		{withItems(most, most), "summed quantity"},
		{withHold(0), "hold must be 1 ms to 365 days"},
		{withHold(time.Millisecond - 1), "hold must be"},
		{withHold(inventory.MaxHold + 1), "hold must be"},
		{reserve(func(r *pb.ReserveRequest) { r.Catalog = "Shop" }), "catalog must be 1 to 64 of"},
		{reserve(func(r *pb.ReserveRequest) { r.Catalog = strings.Repeat("a", 65) }), "catalog must be"},
		{reserve(func(r *pb.ReserveRequest) { r.BuyerId = "\n" }), "buyer_id"},
		{reserve(func(r *pb.ReserveRequest) { r.Replaces = "id" }), "replaces must differ"},
		{withItems(&pb.Item{Sku: "a", Quantity: 1, Alternatives: make([]string, 101)}), "items[0].alternatives must have at most 100"},
		{withItems(&pb.Item{Sku: "a", Quantity: 1, Alternatives: []string{"b", "a"}}), "must not repeat a SKU"},
		{withItems(&pb.Item{Sku: "a", Seats: seat, Split: true}), "seats cannot go with alternatives or split"},
		{withItems(&pb.Item{Sku: "a", Seats: seat, Quantity: 2}), "quantity must be the number of seats"},
		{withItems(&pb.Item{Sku: "a", Seats: seat}, &pb.Item{Sku: "a", Seats: seat}), `must not name seat 1 of row "A" twice`},
		{withItems(&pb.Item{Sku: "a", Seats: []*pb.Seat{{Row: "A"}}}), "seats.number must be 1 to 500"},
		{reserve(func(r *pb.ReserveRequest) { r.Wait, r.BuyerId = minute, "ann" }), "wait needs hold"},
		{reserve(func(r *pb.ReserveRequest) { r.Wait, r.Hold = minute, minute }), "wait needs buyer_id"},
		{reserve(func(r *pb.ReserveRequest) { r.Wait, r.Hold, r.BuyerId, r.Replaces = minute, minute, "ann", "old" }), "wait cannot go with replaces"},
		{reserve(func(r *pb.ReserveRequest) { r.Wait = durationpb.New(inventory.MaxHold + 1) }), "wait must be 1 ms to 365 days"},
		{reserve(func(r *pb.ReserveRequest) { r.Hold, r.Exchange = minute, &pb.Exchange{ReservationId: "old"} }), "exchange cannot go with"},
		{reserve(func(r *pb.ReserveRequest) { r.Exchange = &pb.Exchange{} }), "exchange.reservation_id must be"},
		{reserve(func(r *pb.ReserveRequest) { r.Exchange = &pb.Exchange{ReservationId: "old", Items: split} }), "exchange.items cannot have"},
		{reserve(func(r *pb.ReserveRequest) { r.Metadata = map[string]string{"k": "a\x00"} }), "no NUL"},
		{reserve(func(r *pb.ReserveRequest) { r.Metadata = map[string]string{"k": "\xed\xa0\x80"} }), "valid UTF-8"},
		{reserve(func(r *pb.ReserveRequest) { r.Metadata = map[string]string{"": "v"} }), "each key of metadata"},
		{errorOf(s.Confirm(ctx, &pb.ConfirmRequest{ReservationId: "id", Metadata: map[string]string{"k": strings.Repeat("v", 1024)}})), "at most 1024 bytes"},
		{errorOf(s.BatchConfirm(ctx, &pb.BatchConfirmRequest{ReservationIds: []string{"a"}, Confirmations: []*pb.Confirmation{{}}})), "not both"},
		{errorOf(s.InitStock(ctx, &pb.InitStockRequest{Sku: "a", Quantity: new(int64(1)), DrawsFrom: one})), "must not name the SKU itself"},
		{errorOf(s.InitStock(ctx, &pb.InitStockRequest{Sku: "b", Quantity: new(int64(1)), DrawsFrom: split})), "draws_from cannot have"},
		{errorOf(s.InitStock(ctx, &pb.InitStockRequest{Sku: "a", Rows: []*pb.Row{{Name: "A", Seats: 501}}})), "rows[0].seats must be 1 to 500"},
		{errorOf(s.InitStock(ctx, &pb.InitStockRequest{Sku: "a", Rows: []*pb.Row{{Name: "A", Seats: 1}, {Name: "A", Seats: 1}}})), "twice"},
		{errorOf(s.InitStock(ctx, &pb.InitStockRequest{Sku: "a", Quantity: new(int64(2)), Rows: []*pb.Row{{Name: "A", Seats: 1}}})), "the sum of the rows, 1"},
		{errorOf(s.ShipItems(ctx, &pb.ShipItemsRequest{ReservationId: "id", RequestId: "r", Items: []*pb.Item{{Sku: "a", Seats: seat}}})), "cannot name seats"},
		{errorOf(s.SetTotal(ctx, &pb.SetTotalRequest{Sku: "a", OnHand: new(int64(1))})), "on_hand needs count_time"},
		{errorOf(s.SetTotal(ctx, &pb.SetTotalRequest{Sku: "a", OnHand: new(int64(1)), Total: new(int64(1))})), "not both"},
		{errorOf(s.SetTotal(ctx, &pb.SetTotalRequest{Sku: "a", Total: new(int64(1)), Version: 1, CountTime: timestamppb.Now()})), "count_time goes with on_hand"},
		{errorOf(s.SetRules(ctx, &pb.SetRulesRequest{Sku: "a", Prefix: new(""), Rules: &pb.Rules{Paused: true}})), "only one of"},
		{errorOf(s.CreateReader(ctx, &pb.CreateReaderRequest{Name: "a,b"})), "name must be"},
		{s.WatchStock(&pb.WatchStockRequest{Skus: []string{"a"}, Prefix: new("")}, nil), "not both"},
		{s.ReadEvents(&pb.ReadEventsRequest{Cursor: "1.a.b", FromEnd: true}, nil), "not both"},
		{s.ReadEvents(&pb.ReadEventsRequest{AfterSequence: 1, FromEnd: true}, nil), "after_sequence"},
		{s.ReadEvents(&pb.ReadEventsRequest{AfterSequence: -1}, nil), "after_sequence"},
		{s.ReadEvents(&pb.ReadEventsRequest{AfterSequence: 2, UntilSequence: 1}, nil), "until_sequence"},
		{batchOf(5001, 1), "at most 5000 entries"},
		{batchOf(1, 10001), "at most 10000 lines"},
		{errorOf(s.BatchConfirm(ctx, &pb.BatchConfirmRequest{ReservationIds: make([]string, 5001)})), "at most 5000 entries"},
		{errorOf(s.InitStock(ctx, &pb.InitStockRequest{Sku: "a"})), "quantity is required"},
		{errorOf(s.InitStock(ctx, &pb.InitStockRequest{Sku: "a", Quantity: new(int64(-1))})), "quantity must be 0 to"},
		{errorOf(s.AdjustStock(ctx, &pb.AdjustStockRequest{Sku: "a", RequestId: "r"})), "delta must not be zero"},
		{errorOf(s.AdjustStock(ctx, &pb.AdjustStockRequest{Sku: "a", Delta: 1})), "request_id"},
		{errorOf(s.AdjustStock(ctx, &pb.AdjustStockRequest{Sku: "a", RequestId: "r", Delta: 1, Reason: "a\nb"})), "reason"},
		{errorOf(s.SetTotal(ctx, &pb.SetTotalRequest{Sku: "a", Version: 1})), "total is required"},
		{errorOf(s.SetTotal(ctx, &pb.SetTotalRequest{Sku: "a", Total: new(int64(0))})), "version must be at least 1"},
		{errorOf(s.SetRules(ctx, &pb.SetRulesRequest{Sku: "a", Rules: &pb.Rules{Paused: false}})), "update_mask is required"},
		{errorOf(s.SetRules(ctx, &pb.SetRulesRequest{Sku: "a", UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"retention"}}})), "unknown path"},
		{errorOf(s.SetRules(ctx, &pb.SetRulesRequest{Sku: "a", Rules: &pb.Rules{OpenTime: timestamppb.New(time.Time{})}})), "rules.open_time"},
		{errorOf(s.UpdateCatalog(ctx, &pb.UpdateCatalogRequest{Rules: &pb.Rules{}})), "update_mask is required"},
		{errorOf(s.UpdateCatalog(ctx, &pb.UpdateCatalogRequest{Retention: durationpb.New(-time.Hour)})), "retention must be"},
		{errorOf(s.Extend(ctx, &pb.ExtendRequest{ReservationId: "id"})), "expire_time is required"},
		{errorOf(s.ReturnItems(ctx, &pb.ReturnItemsRequest{ReservationId: "id"})), "request_id"},
		{errorOf(s.ListStock(ctx, &pb.ListStockRequest{PageSize: -1})), "page_size"},
		{errorOf(s.ListStock(ctx, &pb.ListStockRequest{PageToken: "nonsense"})), "page_token"},
		{errorOf(s.ListReservations(ctx, &pb.ListReservationsRequest{State: 7})), "state"},
		{s.WatchStock(&pb.WatchStockRequest{}, nil), "skus must have 1 to 1000"},
	} {
		if status.Code(c.err) != codes.InvalidArgument || !strings.Contains(c.err.Error(), c.want) {
			t.Errorf("got %v, want INVALID_ARGUMENT with %q", c.err, c.want)
		}
	}
}
