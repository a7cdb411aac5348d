package client_test

import (
	"errors"
	"iter"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

type drained struct {
	values []string
	err    error
}

func drain[T any](values iter.Seq2[T, error], text func(T) string) <-chan drained {
	return async(func() (d drained) {
		for value, err := range values {
			if d.err = err; err == nil {
				d.values = append(d.values, text(value))
			}
		}
		return d
	})
}

func TestFollowerResumesUntilItsCursorIsGone(t *testing.T) {
	f := startFake(t)
	done := drain(f.catalog().FollowEvents(t.Context(), "start"), (*client.Event).GetCursor)
	resumesAt := func(cursor string) *fakeCall {
		var request inventoryv1.ReadEventsRequest
		call := f.next(&request)
		if request.GetCursor() != cursor || !request.GetFollow() {
			t.Errorf("asked for %v, want cursor %q", &request, cursor)
		}
		return call
	}
	call := resumesAt("start")
	call.send(&inventoryv1.ReadEventsResponse{Events: []*client.Event{{Cursor: "1"}, {Cursor: "2"}}})
	call.fail(codes.Unavailable, inventoryv1.ErrorReason_ERROR_REASON_DRAINING)
	resumesAt("2").answer(&inventoryv1.ReadEventsResponse{Events: []*client.Event{{Cursor: "3"}}})
	resumesAt("3").fail(codes.OutOfRange, inventoryv1.ErrorReason_ERROR_REASON_CURSOR_OUT_OF_RANGE)
	if d := <-done; !slices.Equal(d.values, []string{"1", "2", "3"}) || !errors.Is(d.err, client.ErrCursorGone) {
		t.Errorf("got %v", d)
	}
}

func TestPagesGrowForASlowCallerAndEndInTheError(t *testing.T) {
	const events = 20_000
	f := startFake(t)
	go func() {
		call := f.next(&inventoryv1.ReadEventsRequest{})
		for sequence := range int64(events) {
			call.send(&inventoryv1.ReadEventsResponse{Events: []*client.Event{{Sequence: sequence}}})
		}
		call.fail(codes.OutOfRange, inventoryv1.ErrorReason_ERROR_REASON_CURSOR_OUT_OF_RANGE)
	}()
	var next int64
	var sizes []int
	var last error
	for page, err := range f.catalog().FollowPages(t.Context(), "") {
		for _, event := range page {
			if next++; event.GetSequence() != next-1 {
				t.Fatalf("event %d came in place of %d", event.GetSequence(), next-1)
			}
		}
		sizes, last = append(sizes, len(page)), err
		time.Sleep(10 * time.Millisecond)
	}
	if largest := slices.Max(sizes); next != events || largest < 2 || largest > 4096 || !errors.Is(last, client.ErrCursorGone) {
		t.Errorf("got %d events in pages of up to %d, then %v", next, largest, last)
	}
}

func TestWatchResumesUntilItsSKUIsGone(t *testing.T) {
	f := startFake(t)
	done := drain(f.catalog().WatchStock(t.Context(), "a"), func(s []*client.Stock) string { return s[0].GetSku() })
	for _, code := range []codes.Code{codes.Unavailable, codes.NotFound} {
		call := f.next(&inventoryv1.WatchStockRequest{})
		call.send(&inventoryv1.WatchStockResponse{Stocks: []*client.Stock{{Sku: "a"}}})
		call.fail(code, noReason)
	}
	if d := <-done; len(d.values) != 2 || !errors.Is(d.err, client.ErrNotFound) {
		t.Errorf("got %v", d)
	}
}

func TestLeavingTheLoopEndsTheStream(t *testing.T) {
	f := startFake(t)
	go func() {
		for _, err := range f.catalog().FollowEvents(t.Context(), "") {
			if err != nil {
				t.Error(err)
			}
			break
		}
	}()
	call := f.next(&inventoryv1.ReadEventsRequest{})
	call.send(&inventoryv1.ReadEventsResponse{Events: []*client.Event{{}, {}}})
	<-call.stream.Context().Done()
	f.wantNoMoreCalls()
}

func TestListGoesPastEmptyAndFailedPages(t *testing.T) {
	f := startFake(t)
	done := drain(f.catalog().ListReservations(t.Context(), client.Filter{}), (*client.Reservation).GetReservationId)
	page := func(token string) *fakeCall {
		var request inventoryv1.ListReservationsRequest
		call := f.next(&request)
		if request.GetPageToken() != token {
			t.Errorf("asked for page %q, want %q", request.GetPageToken(), token)
		}
		return call
	}
	page("").answer(&inventoryv1.ListReservationsResponse{NextPageToken: "2"})
	page("2").fail(codes.Unavailable, noReason)
	page("2").answer(&inventoryv1.ListReservationsResponse{Reservations: []*client.Reservation{{ReservationId: "a"}}})
	if d := <-done; !slices.Equal(d.values, []string{"a"}) || d.err != nil {
		t.Errorf("got %v", d)
	}
}

func TestNamedSKUsAreNotTakenFromAReplicaThatIgnoresTheNames(t *testing.T) {
	f := startFake(t)
	done := drain(f.catalog().ListSKUs(t.Context(), "b", "a"), (*client.Stock).GetSku)
	for _, response := range []*inventoryv1.ListStockResponse{
		{Stocks: []*client.Stock{{Sku: "a"}}, NextPageToken: "more"},
		{Stocks: []*client.Stock{{Sku: "other"}}},
		{Stocks: []*client.Stock{{Sku: "a"}, {Sku: "b"}}},
	} {
		f.next(&inventoryv1.ListStockRequest{}).answer(response)
	}
	if d := <-done; !slices.Equal(d.values, []string{"a", "b"}) || d.err != nil {
		t.Errorf("got %v", d)
	}
}
