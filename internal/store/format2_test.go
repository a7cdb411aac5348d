package store_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// quoted returns the quoted texts in a line.
func quoted(line string) (texts []any) {
	for at := strings.IndexByte(line, '"'); at >= 0; at = strings.IndexByte(line, '"') {
		text := must(strconv.QuotedPrefix(line[at:]))
		texts, line = append(texts, must(strconv.Unquote(text))), line[at+len(text):]
	}
	return texts
}

// openFormat2 loads what the last release of format 2 wrote in its own TestStoredFormat.
func openFormat2(t *testing.T, tiny bool) *rig {
	r := newManualRig(t, realRedis.start(t), tiny)
	var kind, name string
	for line := range strings.Lines(string(must(os.ReadFile("testdata/format2.txt")))) {
		switch texts := quoted(line); {
		case line[0] != ' ':
			kind, name, _ = strings.Cut(strings.TrimSpace(line), " ")
		case kind == "hash":
			r.redis("HSET", name, texts[0], texts[1])
		case kind == "zset":
			r.redis("ZADD", name, texts[1], texts[0])
		default:
			r.redis("XADD", append([]any{name, strings.Fields(line)[0]}, texts...)...)
		}
	}
	r.setClock(epoch.Add(2 * time.Second))
	return r
}

func TestFormat2CatalogKeepsWorking(t *testing.T) {
	t.Parallel()
	for _, tiny := range []bool{false, true} {
		t.Run(fmt.Sprint("tiny=", tiny), func(t *testing.T) {
			r := openFormat2(t, tiny)
			r.wantConsistent()

			// Requests keep their first answers.
			adjusted := must(r.AdjustStock(r.ctx, &pb.AdjustStockRequest{Sku: "pool", RequestId: "truck", Delta: 2}))
			shipped := must(r.ShipItems(r.ctx, &pb.ShipItemsRequest{ReservationId: "hold", RequestId: "parcel", Items: line("tier", 2)}))
			made := must(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: "hall", Rows: []*pb.Row{{Name: "A", Seats: 250}, {Name: "B", Seats: 4}}}))
			if !adjusted.GetReplayed() || !shipped.GetReplayed() || made.GetCreated() {
				t.Errorf("repeats got %v, %v and %v", adjusted, shipped, made)
			}

			// Waiters keep their places, and may not wait twice.
			r.reserve(waiter("twice", "waits's buyer", line("none", 2)), buyerLimit)
			r.reserve(waiter("later", "cy", line("none", 1)), onTheList)
			must(r.AdjustStock(r.ctx, &pb.AdjustStockRequest{Sku: "none", RequestId: "another", Delta: 1}))
			r.wantState("waits", held)
			r.wantState("later", waiting)
			r.setClock(epoch.Add(time.Minute))
			r.wantState("entrant", held)

			// The mark of a hold that was given up outlives its place in the index, since a reader keeps its record.
			r.pruneAt(time.Minute)
			wantReason(t, errorOf(r.Confirm(r.ctx, &pb.ConfirmRequest{ReservationId: "given up", Reacquire: true})), wrongState)
			must(r.DeleteReader(r.ctx, &pb.DeleteReaderRequest{Name: "sync"}))
			r.pruneAt(time.Minute + time.Second)
			if left := r.redis("HLEN", key("requests")); left != int64(1) {
				t.Errorf("%d requests and marks are left, want only the blank member", left)
			}
			r.wantConsistent()
		})
	}
}

func TestCatalogStaysInFormat2UntilSomebodyWaits(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	wantFormat := func(want string) {
		t.Helper()
		if got := string(r.redis("HGET", key("meta"), "format").([]byte)); got != want {
			t.Errorf("the format is %s, want %s", got, want)
		}
	}
	r.writePrunedPast(0)
	r.writeStock()
	r.writeSales()
	wantFormat("2")
	r.writeWaiters()
	wantFormat("3")
}
