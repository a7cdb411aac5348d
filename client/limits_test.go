package client_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/wire"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

var longest = strings.Repeat("x", inventory.MaxTextBytes)

func metadataOf(keys, bytesEach int) map[string]string {
	metadata := map[string]string{}
	for i := range keys {
		metadata[fmt.Sprintf("%x", i)] = strings.Repeat("v", bytesEach-1)
	}
	return metadata
}

func TestBatchesStayWithinTheLimits(t *testing.T) {
	line := client.Item{SKU: longest, Quantity: inventory.MaxQuantity, Split: true}
	chooser, seated := line, line
	chooser.Alternatives = slices.Repeat([]string{longest}, inventory.MaxAlternatives)
	seated.Seats = slices.Repeat([]client.Seat{{Row: longest, Number: 500, Label: longest}}, inventory.MaxCartSeats)
	heaviest := append(slices.Repeat([]client.Item{line}, 989), append(slices.Repeat([]client.Item{chooser}, 10), seated)...)
	for name, c := range map[string]struct {
		orders int
		client.Order
	}{
		"alternatives":              {110, client.Order{Items: []client.Item{chooser}}},
		"seats":                     {11, client.Order{Items: []client.Item{seated}}},
		"most metadata":             {5000, client.Order{Items: []client.Item{line}, Metadata: metadataOf(16, 64)}},
		"metadata that weighs none": {5001, client.Order{Items: []client.Item{line}, Metadata: metadataOf(1, 118)}},
		"from a hold":               {5001, client.Order{Items: []client.Item{line}, Metadata: metadataOf(1, 118), FromHold: longest, Override: true}},
		"exchanges":                 {40, client.Order{Items: []client.Item{line}, Exchange: &client.Exchange{ReservationID: longest, Items: []client.Item{seated}}}},
		"dated exchanges":           {5001, client.Order{Items: []client.Item{line}, Metadata: metadataOf(1, 118), Exchange: &client.Exchange{ReservationID: longest, Shipped: true, EffectiveTime: time.Now()}}},
		"heavier than a batch":      {2, client.Order{Items: heaviest, Exchange: &client.Exchange{ReservationID: longest, Items: heaviest}}},
	} {
		t.Run(name, func(t *testing.T) {
			f := startFake(t)
			c.ID, c.Buyer, c.Replaces, c.Hold, c.Wait, c.IsRetry = longest, longest, longest, -time.Nanosecond, inventory.MaxHold, true
			catalog := connect(t, []string{f.addr}, patient()).Catalog(longest[:inventory.MaxCatalogBytes])
			done := async(func() []client.Result {
				return catalog.BatchReserve(t.Context(), slices.Repeat([]client.Order{c.Order}, c.orders))
			})
			for sent := 0; sent < c.orders; {
				requests, lines := f.sell(), 0
				for _, request := range requests {
					for _, item := range slices.Concat(request.GetItems(), request.GetExchange().GetItems()) {
						lines += 1 + len(item.GetAlternatives()) + len(item.GetSeats())
					}
				}
				size := proto.Size(&inventoryv1.BatchReserveRequest{Requests: requests})
				if sent += len(requests); len(requests) > inventory.MaxBatchRequests || lines > inventory.MaxBatchLines || size > wire.MaxRequestBytes {
					t.Errorf("a batch has %d requests, %d lines and %d bytes", len(requests), lines, size)
				}
			}
			if err := (<-done)[c.orders-1].Err; err != nil {
				t.Error(err)
			}
		})
	}
}

func TestOversizedPartIsNeverSent(t *testing.T) {
	f := startFake(t)
	huge, line := strings.Repeat("x", 5<<20), order("").Items
	for _, o := range []client.Order{
		{Items: []client.Item{{SKU: "a", Alternatives: []string{huge}}}},
		{Items: []client.Item{{SKU: "a", Alternatives: slices.Repeat([]string{"b"}, inventory.MaxCartSKUs)}}},
		{Items: []client.Item{{SKU: "a", Seats: []client.Seat{{Row: huge}}}}},
		{Items: []client.Item{{SKU: "a", Seats: slices.Repeat([]client.Seat{{Row: "A"}}, inventory.MaxCartSeats+1)}}},
		{Items: []client.Item{{SKU: "a", Seats: []client.Seat{{Row: "A", Label: huge}}}}},
		{Items: line, FromHold: huge},
		{Items: line, Metadata: metadataOf(17, 2)},
		{Items: line, Metadata: metadataOf(1, 1025)},
		{Items: line, Exchange: &client.Exchange{ReservationID: huge}},
		{Items: line, Exchange: &client.Exchange{ReservationID: "a", Items: []client.Item{{SKU: huge}}}},
	} {
		_, err := f.catalog().Reserve(t.Context(), o)
		wantNothingDone(t, err, codes.InvalidArgument)
	}
	_, err := f.catalog().ConfirmWith(t.Context(), client.Confirmation{ID: "a", Metadata: metadataOf(1, 1025)})
	wantNothingDone(t, err, codes.InvalidArgument)
	f.wantNoMoreCalls()
}

func TestResendIgnoresWhatTheCallerChangesMeanwhile(t *testing.T) {
	f := startFake(t)
	alternatives, metadata := []string{"b"}, map[string]string{"price": "1"}
	done := reserveAsync(t.Context(), f.catalog(), client.Order{Items: []client.Item{{SKU: "a", Alternatives: alternatives}}, Metadata: metadata})
	call, _ := f.nextBatch()
	alternatives[0], metadata["price"] = "changed", "changed"
	call.fail(codes.Unavailable, noReason)
	if again := f.sell()[0]; again.GetItems()[0].GetAlternatives()[0] != "b" || again.GetMetadata()["price"] != "1" {
		t.Errorf("the job shares memory with its caller: %v", again)
	}
	if err := <-done; err != nil {
		t.Error(err)
	}
}
