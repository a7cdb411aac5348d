package store_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file generates the requests of the model test.

const hall = "the hall"

var (
	// A shop's SKUs are made in order, but for the last, which a game may make later.
	shops = [][]string{
		{"a", "票{1}", `q"\,: z`},
		{"a", "票{1}", "tier", "twin", `q"\,: z`},
		{"a", hall, "tier"},
		{"a", "票{1}", hall, "tier", "twin", "upon a tier"},
	}
	poolsOf = map[string][]*pb.Item{
		"tier":        {{Sku: "a", Quantity: 1}},
		"twin":        {{Sku: "a", Quantity: 2}, {Sku: "票{1}", Quantity: 1}},
		"upon a tier": {{Sku: "tier", Quantity: 1}},
	}
	hallRows = []*pb.Row{{Name: "Z/1", Seats: 5}, {Name: `票"`, Seats: 9}, {Name: "A", Seats: 2}}

	anyBuyer     = rapid.SampledFrom([]string{"", "ann", "ann", "b,ø\"b", "cy", "di", "ed"})
	anyRequestID = rapid.StringMatching(`[a-z][12]`)
	anyMetadata  = rapid.SampledFrom([]map[string]string{
		nil, nil, {"price": "9,50 €"}, {"price": "", "note": "a\tb\n\x1b\x1e\\\""}, {"long": strings.Repeat("\n", 600)}, {"more": strings.Repeat("x", 416)},
	})
	rulePaths      = []string{"rules.per_buyer_limit", "rules.open_time", "rules.close_time", "rules.paused"}
	retentionPaths = []string{"retention", "sale_retention"}
	catalogPaths   = slices.Concat(retentionPaths, rulePaths)
)

// scrambled spreads its draws evenly, because rapid favours small numbers.
func scrambled(t *rapid.T) uint32 { return rapid.Uint32().Draw(t, "chance") * 2654435761 >> 16 }

func oneIn(t *rapid.T, n uint32) bool { return scrambled(t)%n == n-1 }

func (g *game) anyTime(t *rapid.T) time.Time {
	return g.model.now.Add(time.Duration(rapid.IntRange(-2, 4).Draw(t, "seconds")) * time.Second)
}

func (g *game) anyRules(t *rapid.T) *pb.Rules {
	rules := &pb.Rules{PerBuyerLimit: rapid.SampledFrom([]int64{0, 6, 0, 3, 1, 4}).Draw(t, "limit"), Paused: oneIn(t, 8)}
	if oneIn(t, 6) {
		rules.OpenTime = timestamppb.New(g.anyTime(t))
	}
	if oneIn(t, 10) {
		rules.CloseTime = timestamppb.New(g.anyTime(t))
	}
	return rules
}

func maskOf(paths ...string) *fieldmaskpb.FieldMask { return &fieldmaskpb.FieldMask{Paths: paths} }

func anyMask(t *rapid.T, paths ...string) *fieldmaskpb.FieldMask {
	return maskOf(rapid.SliceOfN(rapid.SampledFrom(paths), 1, 6).Draw(t, "paths")...)
}

func anySeconds(t *rapid.T, most int) *durationpb.Duration {
	return durationpb.New(time.Duration(rapid.IntRange(1, most).Draw(t, "seconds")) * time.Second)
}

func anySaleRetention(t *rapid.T) *durationpb.Duration {
	return durationpb.New(rapid.SampledFrom([]time.Duration{2 * time.Second, 5 * time.Second, 0}).Draw(t, "sale retention"))
}

// anySKU is seldom one that does not exist.
func (g *game) anySKU(t *rapid.T) string {
	sku := g.skus[scrambled(t)%uint32(len(g.skus))]
	if g.model.skus[sku] == nil && !oneIn(t, 4) {
		return g.skus[scrambled(t)%uint32(len(g.skus)-1)]
	}
	return sku
}

func (g *game) newStock(sku string, quantity int64, rules *pb.Rules) *pb.InitStockRequest {
	request := &pb.InitStockRequest{Catalog: g.catalog, Sku: sku, Quantity: &quantity, Rules: rules, DrawsFrom: poolsOf[sku]}
	if sku == hall {
		if request.Rows, request.Quantity = hallRows, new(int64(16)); len(g.skus) > 3 {
			request.DrawsFrom = []*pb.Item{{Sku: "票{1}", Quantity: 1}}
		}
	}
	return request
}

func (g *game) anyNewStock(t *rapid.T, sku string) *pb.InitStockRequest {
	request := g.newStock(sku, rapid.SampledFrom([]int64{12, 0, 5}).Draw(t, "quantity"), &pb.Rules{})
	if oneIn(t, 4) {
		request.Rules = g.anyRules(t)
	}
	if oneIn(t, 4) {
		request.DrawsFrom = nil
	}
	return request
}

// anyID is mostly that of a recent order, and sometimes that of the next.
func (g *game) anyID(t *rapid.T) string {
	if oneIn(t, 10) {
		return fmt.Sprintf("{%d}", len(g.orders))
	}
	return fmt.Sprintf("{%d}", len(g.orders)-rapid.IntRange(1, 6).Draw(t, "back"))
}

// idsIn returns the model's ids in a state, or all for the unspecified one.
func (g *game) idsIn(state pb.State) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(g.model.records)), func(id string) bool {
		return state != 0 && g.model.records[id].GetState() != state
	})
}

func (g *game) idMostlyIn(t *rapid.T, state pb.State) string {
	if ids := g.idsIn(state); len(ids) > 0 && !oneIn(t, 5) {
		return rapid.SampledFrom(ids).Draw(t, "id")
	}
	return g.anyID(t)
}

// anyPartOf is mostly all of a reservation, or some of one of its lines.
func (g *game) anyPartOf(t *rapid.T, id string) []*pb.Item {
	r := g.model.records[id]
	switch {
	case oneIn(t, 3):
		return nil
	case r == nil || len(r.GetItems()) == 0 || oneIn(t, 8):
		return []*pb.Item{{Sku: g.anySKU(t), Quantity: rapid.Int64Range(1, 3).Draw(t, "quantity")}}
	}
	line := rapid.SampledFrom(r.GetItems()).Draw(t, "line")
	part := &pb.Item{Sku: line.GetSku(), Quantity: rapid.Int64Range(1, line.GetQuantity()).Draw(t, "quantity")}
	if seats := line.GetSeats(); len(seats) > 0 && !oneIn(t, 5) {
		part.Seats = seats[rapid.Int64Range(0, line.GetQuantity()-part.GetQuantity()).Draw(t, "from"):][:part.GetQuantity()]
	}
	return []*pb.Item{part}
}

func (g *game) anyPayment(t *rapid.T) *pb.Confirmation {
	payment, state := &pb.Confirmation{Reacquire: oneIn(t, 2), Metadata: anyMetadata.Draw(t, "metadata")}, held
	if payment.GetReacquire() {
		state = expired
	}
	payment.ReservationId = g.idMostlyIn(t, state)
	return payment
}

// anyLine is line n of a cart. Its seats are in a row that no other line names.
func (g *game) anyLine(t *rapid.T, n int) *pb.Item {
	line := &pb.Item{Sku: g.anySKU(t), Quantity: 1 + int64(scrambled(t)%4)}
	switch {
	case line.GetSku() == hall && oneIn(t, 3) || oneIn(t, 100):
		first, step := 1+int32(scrambled(t)%uint32(hallRows[n].GetSeats())), 1+int32(scrambled(t)%2)
		for number := first; len(line.GetSeats()) < int(line.GetQuantity()) && (number <= hallRows[n].GetSeats() || oneIn(t, 20)); number += step {
			line.Seats = append(line.Seats, &pb.Seat{Row: hallRows[n].GetName(), Number: number})
		}
		line.Quantity = int64(len(line.GetSeats()))
	case oneIn(t, 3):
		for range scrambled(t) % 3 {
			if sku := g.anySKU(t); sku != line.GetSku() && !slices.Contains(line.GetAlternatives(), sku) {
				line.Alternatives = append(line.Alternatives, sku)
			}
		}
		line.Split = oneIn(t, 2)
	}
	return line
}

func (g *game) anyOrder(t *rapid.T) *pb.ReserveRequest {
	if len(g.orders) > 0 && oneIn(t, 6) {
		repeat := proto.CloneOf(g.orders[len(g.orders)-1-rapid.IntRange(0, len(g.orders)-1).Draw(t, "repeat")])
		if repeat.Metadata = nil; oneIn(t, 2) {
			slices.Reverse(repeat.GetItems())
		}
		if repeat.GetExchange() != nil {
			g.anyWayBack(t, repeat.GetExchange())
		}
		if oneIn(t, 4) {
			repeat.BuyerId = "someone else"
		}
		return repeat
	}
	request := &pb.ReserveRequest{
		Catalog: g.catalog, ReservationId: fmt.Sprintf("{%d}", len(g.orders)), IsRetry: oneIn(t, 6), BuyerId: anyBuyer.Draw(t, "buyer"),
	}
	if oneIn(t, 3) {
		request.Metadata = anyMetadata.Draw(t, "metadata")
	}
	g.anyKind(t, request)
	for n := range max(1, int(scrambled(t)%4)) {
		request.Items = append(request.Items, g.anyLine(t, n))
	}
	if id := request.GetReplaces() + request.GetExchange().GetReservationId(); id != "" && oneIn(t, 2) {
		if part := g.anyPartOf(t, id); part != nil {
			request.Items = part
		}
	}
	g.orders = append(g.orders, request)
	return request
}

// anyKind makes an order a sale, a hold, a wait or a swap.
func (g *game) anyKind(t *rapid.T, request *pb.ReserveRequest) {
	if !oneIn(t, 3) {
		request.Hold = anySeconds(t, 4)
	}
	switch kind := scrambled(t) % 8; {
	case kind == 0:
		if id := g.idMostlyIn(t, rapid.SampledFrom([]pb.State{held, held, expired}).Draw(t, "state")); id != request.GetReservationId() {
			request.Replaces = id
		}
	case kind == 1:
		if id := g.idMostlyIn(t, sold); id != request.GetReservationId() {
			request.Hold, request.Exchange = nil, &pb.Exchange{ReservationId: id, Items: g.anyPartOf(t, id)}
			g.anyWayBack(t, request.GetExchange())
		}
	case kind < 5 && request.GetBuyerId() != "":
		request.Hold, request.Wait = anySeconds(t, 4), anySeconds(t, 12)
	}
	if old := g.model.records[request.GetReplaces()+request.GetExchange().GetReservationId()]; old != nil && !oneIn(t, 3) {
		request.BuyerId = old.GetBuyerId()
	}
}

// anyWayBack says whether the shipped units of an exchange are back, and since when.
func (g *game) anyWayBack(t *rapid.T, exchange *pb.Exchange) {
	if exchange.Shipped, exchange.EffectiveTime = oneIn(t, 2), nil; exchange.GetShipped() {
		exchange.EffectiveTime = g.anyEffectiveTime(t)
	}
}

// another returns an order for the same cart, because identical orders take the script's fast paths.
func (g *game) another(t *rapid.T, like *pb.ReserveRequest) *pb.ReserveRequest {
	request := proto.CloneOf(like)
	if !oneIn(t, 6) {
		request.ReservationId = fmt.Sprintf("{%d}", len(g.orders))
	}
	if request.GetBuyerId() != "" && !oneIn(t, 4) {
		request.BuyerId = fmt.Sprint("new ", len(g.orders))
	}
	if id := request.GetReservationId(); id == request.GetReplaces() || id == request.GetExchange().GetReservationId() {
		return like
	}
	g.orders = append(g.orders, request)
	return request
}
