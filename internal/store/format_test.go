package store_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/internal/store/format"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

var rewrite = flag.Bool("rewrite", false, "write testdata/format3.txt anew")

// Once a release has written a format, a change to this file needs a new number and a migration: see docs/storage.md.
func TestStoredFormat(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.writeEveryPart()
	r.wantConsistent()

	const path = "testdata/format3.txt"
	got := r.describeKeys()
	if *rewrite {
		must(0, os.WriteFile(path, []byte(got), 0o644))
	}
	if diff := cmp.Diff(string(must(os.ReadFile(path))), got); diff != "" {
		t.Error(diff)
	}
}

func line(sku string, quantity int64, seats ...*pb.Seat) []*pb.Item {
	return []*pb.Item{{Sku: sku, Quantity: quantity, Seats: seats}}
}

// writePrunedPast leaves a checkpoint with counts, seats, tallies, a hold and, with a sale retention, a kept sale.
func (r *rig) writePrunedPast(saleRetention time.Duration) {
	must(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: "hall", Rows: []*pb.Row{{Name: "A", Seats: 250}, {Name: "B", Seats: 4}}}))
	r.reserve(&pb.ReserveRequest{ReservationId: "kept", BuyerId: "zoe", Items: line("hall", 1)}, reserved)
	r.reserve(order("outlives", "hall", time.Hour), reserved)
	r.retainSales(time.Second, saleRetention)
	r.setClock(epoch.Add(time.Second))
	must(0, r.store.PruneAll(r.ctx, "default"))
	must(r.CreateReader(r.ctx, &pb.CreateReaderRequest{Name: "sync", AcceptPruned: true}))
}

func (r *rig) writeStock() {
	must(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: "pool", Quantity: new(int64(40)), Rules: &pb.Rules{PerBuyerLimit: 30}}))
	must(r.InitStock(r.ctx, &pb.InitStockRequest{Sku: "tier", Quantity: new(int64(9)), DrawsFrom: line("pool", 2)}))
	r.init("none", 0)
	r.init("gone", 1)
	must(r.DeleteStock(r.ctx, &pb.DeleteStockRequest{Sku: "gone"}))
	must(r.AdjustStock(r.ctx, &pb.AdjustStockRequest{Sku: "pool", RequestId: "truck", Delta: 2, Reason: "found"}))
	wantReason(r.t, errorOf(r.AdjustStock(r.ctx, &pb.AdjustStockRequest{Sku: "none", RequestId: "refused", Delta: -1})), pb.ErrorReason_ERROR_REASON_INSUFFICIENT_STOCK)
	must(r.SetTotal(r.ctx, &pb.SetTotalRequest{Sku: "tier", Total: new(int64(10)), Version: 7}))
	must(r.UpdateCatalog(r.ctx, &pb.UpdateCatalogRequest{Rules: &pb.Rules{CloseTime: timestamppb.New(epoch.Add(time.Hour))}}))
}

func (r *rig) writeSales() {
	seat, minute := &pb.Seat{Row: "B", Number: 2}, durationpb.New(time.Minute)
	r.batch(
		&pb.ReserveRequest{ReservationId: "hold", BuyerId: "ann", Hold: minute, Metadata: map[string]string{"note": "a\nb"}, Items: []*pb.Item{
			{Sku: "none", Quantity: 3, Alternatives: []string{"tier"}, Split: true},
		}},
		&pb.ReserveRequest{ReservationId: "seats", BuyerId: "ann", Items: line("hall", 2, seat, &pb.Seat{Row: "B", Number: 3})},
		order("s1", "hall", 0), order("late", "hall", time.Second), order("old", "hall", time.Minute), order("given up", "hall", time.Second),
	)
	must(r.Extend(r.ctx, &pb.ExtendRequest{ReservationId: "hold", ExpireTime: timestamppb.New(epoch.Add(time.Hour))}))
	must(r.Confirm(r.ctx, &pb.ConfirmRequest{ReservationId: "hold", Metadata: map[string]string{"paid": "card"}}))
	must(r.ShipItems(r.ctx, &pb.ShipItemsRequest{ReservationId: "hold", RequestId: "parcel", Items: line("tier", 2)}))
	must(r.ReturnItems(r.ctx, &pb.ReturnItemsRequest{
		ReservationId: "hold", RequestId: "broken", Items: line("tier", 1), Shipped: true, WriteOff: true, Reason: "cracked",
	}))
	r.reserve(&pb.ReserveRequest{
		ReservationId: "gift", BuyerId: "bob", Items: line("hall", 1, seat), Exchange: &pb.Exchange{ReservationId: "seats", Items: line("hall", 1, seat)},
	}, reserved)
	r.reserve(&pb.ReserveRequest{ReservationId: "new", Replaces: "old", Items: line("hall", 2), Hold: minute}, reserved)
	must(r.Release(r.ctx, &pb.ReleaseRequest{ReservationId: "never"}))
	r.setClock(epoch.Add(2 * time.Second))
	must(r.Confirm(r.ctx, &pb.ConfirmRequest{ReservationId: "late", Reacquire: true}))
	must(r.Release(r.ctx, &pb.ReleaseRequest{ReservationId: "given up"}))

	r.init("plain", 9)
	r.fill("run", "plain", 3, 0)
}

func (r *rig) writeWaiters() {
	wait := func(id, sku string) {
		request := order(id, sku, time.Minute)
		request.BuyerId, request.Wait = id+"'s buyer", durationpb.New(time.Hour)
		r.reserve(request, pb.Outcome_OUTCOME_WAITING)
	}
	for _, id := range []string{"offered", "left", "waits"} {
		wait(id, "none")
	}
	must(r.AdjustStock(r.ctx, &pb.AdjustStockRequest{Sku: "none", RequestId: "one", Delta: 1}))
	must(r.AdjustStock(r.ctx, &pb.AdjustStockRequest{Sku: "tier", RequestId: "withdrawal", RevertTo: &pb.EarlierCount{}}))
	must(r.Release(r.ctx, &pb.ReleaseRequest{ReservationId: "left", Reason: "asked"}))
	must(r.SetRules(r.ctx, &pb.SetRulesRequest{Sku: "plain", Rules: &pb.Rules{OpenTime: timestamppb.New(epoch.Add(time.Minute))}}))
	wait("entrant", "plain")
}

// writeShelf leaves a counted shelf that is missing a unit, and shipped units that have passed to another sale.
func (r *rig) writeShelf() {
	at := func(d time.Duration) *timestamppb.Timestamp { return timestamppb.New(epoch.Add(2*time.Second + d)) }
	r.init("shelf", 3)
	r.sell("box", "shelf", 2)
	r.setClock(epoch.Add(3 * time.Second))
	must(0, r.countShelf("shelf", 1, at(time.Millisecond)))
	r.ship("box", at(2*time.Millisecond))
	r.deliver("shelf", "late", 4, at(3*time.Millisecond))
	r.reserve(&pb.ReserveRequest{ReservationId: "passed", Items: line("shelf", 2), Exchange: &pb.Exchange{ReservationId: "box"}}, reserved)
}

// writeTheatre leaves a block of labelled seats that a ticket type has taken from, given back to and emptied.
func (r *rig) writeEveryPart() {
	r.store.SetDrawPlaces(drawPlaceOf)
	r.writePrunedPast(time.Hour)
	r.writeStock()
	r.writeSales()
	r.writeWaiters()
	r.writeShelf()
	r.writeTheatre()
	must(r.FreezeCatalog(r.ctx, &pb.FreezeCatalogRequest{Reason: "a loss"}))
	r.reserve(byStaff(order("resent", "child", 0)), reserved)
}

func (r *rig) writeTheatre() {
	r.initHall("stalls", &pb.Row{Name: "A", Labels: []string{"3", "1", "2"}, Aisles: []int32{2}})
	must(r.AddRows(r.ctx, &pb.AddRowsRequest{Sku: "stalls", Rows: []*pb.Row{{Name: "B", Seats: 2}}}))
	r.initWith("child", 5, &pb.Rules{MinPerOrder: 1, MaxPerOrder: 2}, item("stalls", 1))
	r.block("block", seated("stalls", &pb.Seat{Row: "A", Label: "1"}))
	r.reserve(from("block", holdOf("unpaid", time.Minute, item("child", 1))), reserved)
	r.release("unpaid")
	r.reserve(from("block", orderOf("drawn", item("child", 1))), reserved)
}

// describeKeys writes out all that Redis holds, a field or member a line.
func (r *rig) describeKeys() string {
	var text strings.Builder
	for _, name := range append(r.keys(), format.RegistryKey) {
		kind := must(redis.String(r.redis("TYPE", name), nil))
		fmt.Fprintf(&text, "%s %s\n", kind, name)
		var pairs map[string]string
		switch kind {
		case "hash":
			pairs = must(redis.StringMap(r.redis("HGETALL", name), nil))
		case "zset":
			pairs = must(redis.StringMap(r.redis("ZRANGE", name, 0, -1, "WITHSCORES"), nil))
			for member, score := range pairs { // versions of Redis write large scores differently
				pairs[member] = fmt.Sprintf("%.0f", must(redis.Float64([]byte(score), nil)))
			}
		default:
			for _, entry := range must(redis.Values(r.redis("XRANGE", name, "-", "+"), nil)) {
				parts := must(redis.Values(entry, nil))
				values := must(redis.Strings(parts[1], nil))
				values[1] = strings.Join(slices.Sorted(strings.SplitSeq(values[1], "\t")), "\t") // the SKUs that changed are in no order
				fmt.Fprintf(&text, "  %s %q\n", parts[0], values)
			}
		}
		for _, field := range slices.Sorted(maps.Keys(pairs)) {
			fmt.Fprintf(&text, "  %q %q\n", field, pairs[field])
		}
	}
	return text.String()
}
