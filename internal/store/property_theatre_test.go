package store_test

import (
	"maps"
	"slices"

	"pgregory.net/rapid"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file has the model test's halls, blocks and orders by staff.

const hall = "the hall"

// A hall starts with the first three rows, and AddRows has the others. The last has the name of another.
var hallRows = []*pb.Row{
	{Name: "Z/1", Seats: 6, Labels: []string{"5", "3", "1", `票,"`, "2", "4"}},
	{Name: `票"`, Seats: 8, Aisles: []int32{3}},
	{Name: "A", Seats: 2},
	{Name: "B", Seats: 10, Aisles: []int32{1, 9}},
	{Name: "C", Seats: 3, Labels: []string{"x", "y:", "1"}, Aisles: []int32{2}},
	{Name: "C", Seats: 3, Labels: []string{"x", "y:", "1"}},
}

func hasSeats(sku string) bool { return sku == hall || quantityOf(poolsOf[sku], hall) > 0 }

// anyNameOf names a seat by its number, its label or both.
func anyNameOf(t *rapid.T, seat *pb.Seat) *pb.Seat {
	switch way := scrambled(t) % 3; {
	case seat.GetLabel() == "" || way == 0 && seat.GetNumber() > 0:
		return &pb.Seat{Row: seat.GetRow(), Number: seat.GetNumber()}
	case way == 1:
		return &pb.Seat{Row: seat.GetRow(), Label: seat.GetLabel()}
	}
	return seat
}

// anySeats names up to some seats for line n of a cart, in a row that no other line names. Seldom the hall lacks one, or one is named twice.
func anySeats(t *rapid.T, n int, most int64) (seats []*pb.Seat) {
	row := hallRows[n]
	if n < 2 && oneIn(t, 10) {
		row = hallRows[3+n]
	}
	first, step := 1+int32(scrambled(t)%uint32(row.GetSeats())), 1+int32(scrambled(t)%2)
	for number := first; len(seats) < int(most) && number <= row.GetSeats(); number += step {
		seats = append(seats, anyNameOf(t, seatAt(row, number)))
	}
	if first := seatAt(row, first); first.GetLabel() != "" && seats[0].GetNumber() > 0 && oneIn(t, 20) {
		seats = append(seats, &pb.Seat{Row: first.GetRow(), Label: first.GetLabel()})
	} else if oneIn(t, 20) {
		seats = append(seats, []*pb.Seat{{Row: row.GetName(), Number: row.GetSeats() + 1}, {Row: row.GetName(), Label: "6"}}[scrambled(t)%2])
	}
	return seats
}

// anyPrivilege may make an order one by staff, or from a block. A replaced hold's block is a likely one.
func (g *game) anyPrivilege(t *rapid.T, request *pb.ReserveRequest) {
	request.Override = oneIn(t, 5)
	holds := slices.DeleteFunc(g.idsIn(held), func(id string) bool { return sum(g.model.records[id].GetItems()) < 3 })
	var id string
	switch old := g.model.records[request.GetReplaces()]; {
	case old != nil && oneIn(t, 2):
		id = old.GetFromHold()
	case len(holds) > 0 && oneIn(t, 2):
		id = rapid.SampledFrom(holds).Draw(t, "block")
	case oneIn(t, 5):
		id = g.idMostlyIn(t, held)
	}
	if id != request.GetReservationId() && id != request.GetReplaces() {
		request.FromHold = id
	}
}

// makeBlock has staff hold many units of a SKU or two, for longer than most holds.
func (g *game) makeBlock(t *rapid.T) {
	request := &pb.ReserveRequest{
		Catalog: g.catalog, ReservationId: g.nextID(), BuyerId: anyBuyer.Draw(t, "buyer"), Override: true, Hold: anySeconds(t, 20),
	}
	for _, sku := range []string{g.skus[scrambled(t)%2], g.anySKU(t)}[:1+scrambled(t)%2] {
		request.Items = append(request.Items, &pb.Item{Sku: sku, Quantity: 3 + int64(scrambled(t)%4), Split: oneIn(t, 2)})
	}
	g.orders = append(g.orders, request)
	g.reserve(t, request)
	if oneIn(t, 3) {
		g.drawTwice(t, request)
	}
}

// drawTwice takes a hold from a block, and then swaps that hold or takes from it. Chance alone seldom gets so far.
func (g *game) drawTwice(t *rapid.T, block *pb.ReserveRequest) {
	from, replaces := block.GetReservationId(), ""
	for range 2 {
		request := &pb.ReserveRequest{
			Catalog: g.catalog, ReservationId: g.nextID(), BuyerId: "ann", Hold: anySeconds(t, 5), FromHold: from, Replaces: replaces,
			Items: []*pb.Item{{Sku: block.GetItems()[0].GetSku(), Quantity: 1}},
		}
		g.orders = append(g.orders, request)
		g.serve(t)
		g.reserve(t, request)
		if oneIn(t, 2) {
			from = request.GetReservationId()
		} else {
			replaces = request.GetReservationId()
		}
	}
}

func (g *game) addRows(t *rapid.T) {
	first := 2 + scrambled(t)%4
	request := &pb.AddRowsRequest{Catalog: g.catalog, Sku: hall, Rows: hallRows[first:max(first+1, 4+scrambled(t)%2)]}
	if oneIn(t, 5) {
		request.Sku = g.anySKU(t)
	}
	g.finishOffers(t)
	got, err := g.AddRows(g.ctx, request)
	want, reason := g.model.addRows(request)
	agree(t, got, err, want, reason)
}

// readMoves compares the sums of what left each block and came back to it.
func (g *game) readMoves(t *rapid.T, events []*pb.Event) {
	got := map[blockMove][]*pb.Item{}
	for _, e := range events {
		if e.GetKind() == holdReduced || e.GetKind() == holdRefilled {
			key := blockMove{e.GetKind(), e.GetReservation().GetReservationId(), e.GetTime().AsTime().UnixMilli()}
			got[key] = merged(slices.Concat(got[key], e.GetMoved()))
		}
	}
	for _, key := range slices.Concat(slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(g.model.moves))) {
		agree(t, &pb.Event{Kind: key.kind, Moved: got[key]}, nil, &pb.Event{Kind: key.kind, Moved: g.model.moves[key]}, 0)
	}
}
