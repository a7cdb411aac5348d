package upkeep_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/inventoryd/inventoryd/internal/testing/copytest"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func (s *shop) allEvents() (events []*pb.Event) {
	for stream := must(s.ReadEvents(s.t.Context(), &pb.ReadEventsRequest{})); ; {
		response, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return events
		}
		events = append(events, must(response, err).GetEvents()...)
	}
}

// The last release passes over the notes in the ledger, and writes none. So its orders can be undone, but not its changes of stock.
func TestRewindBesideTheLastRelease(t *testing.T) {
	ctx, old := t.Context(), openReleasedShop(t)
	s := old.another()
	old.stock("", "a", 10)
	must(old.Reserve(ctx, hold("", "early", "ann", time.Hour, "a")))
	must(old.AdjustStock(ctx, &pb.AdjustStockRequest{Sku: "a", RequestId: "early", Delta: 1}))
	point := int64(len(old.allEvents()))
	want := must(s.ListStock(ctx, &pb.ListStockRequest{}))

	must(old.Confirm(ctx, &pb.ConfirmRequest{ReservationId: "early"}))
	must(old.Reserve(ctx, hold("", "late", "ann", time.Hour, "a")))
	must(old.Confirm(ctx, &pb.ConfirmRequest{ReservationId: "late"}))
	must(old.ReturnItems(ctx, &pb.ReturnItemsRequest{ReservationId: "late", RequestId: "late"}))
	must(s.ShipItems(ctx, &pb.ShipItemsRequest{ReservationId: "early", RequestId: "early"}))
	must(s.SetTotal(ctx, &pb.SetTotalRequest{Sku: "a", Total: new(int64(900)), Version: 1}))
	must(s.SetRules(ctx, &pb.SetRulesRequest{Sku: "a", Rules: &pb.Rules{PerBuyerLimit: 4}}))
	must(s.InitStock(ctx, &pb.InitStockRequest{Sku: "hall", Rows: []*pb.Row{{Name: "A", Seats: 4}}}))
	must(s.DeleteStock(ctx, &pb.DeleteStockRequest{Sku: "hall"}))
	s.retain("", time.Hour)
	newFields := protocmp.IgnoreFields(&pb.Event{}, "effective_time", "requested_delta")
	if diff := cmp.Diff(old.allEvents(), s.allEvents(), protocmp.Transform(), newFields); diff != "" {
		t.Errorf("-the last release's events +this one's:\n%s", diff)
	}
	old.wantConsistent("")

	var backup copytest.Copy
	must(0, backup.CatchUp(ctx, s))
	restore := func(until int64) error {
		r := copytest.Restore{API: s, Catalog: "past", Request: &pb.PrepareRestoreRequest{UntilSequence: &until}}
		_, err := r.Run(ctx, &backup)
		return err
	}
	if err := restore(point - 1); wire.Reason(err) != pb.ErrorReason_ERROR_REASON_RESTORE_REFUSED || !strings.HasSuffix(err.Error(), fmt.Sprint(" ", point)) {
		t.Errorf("got %v, want a refusal that names event %d", err, point)
	}
	must(0, restore(point))
	got := must(s.ListStock(ctx, &pb.ListStockRequest{Catalog: "past"}))
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Errorf("-before +restored:\n%s", diff)
	}
	s.wantConsistent("past")
}
