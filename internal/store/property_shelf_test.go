package store_test

import (
	"math"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file has the model test's calls that move or count the units on a shelf.

const anyReason = `a "recount", 再`

// anyEffectiveTime is often nil. Otherwise it is near the times of the counts, and seldom in the future.
func (g *game) anyEffectiveTime(t *rapid.T) *timestamppb.Timestamp {
	if oneIn(t, 3) {
		return nil
	}
	offsets := []time.Duration{0, -time.Microsecond, -2 * time.Microsecond, -time.Second, -time.Second + time.Microsecond, -3 * time.Second, -48 * time.Hour}
	if oneIn(t, 8) {
		offsets = []time.Duration{time.Microsecond, clockSkew, clockSkew + time.Microsecond}
	}
	return timestamppb.New(g.model.now.Add(offsets[scrambled(t)%uint32(len(offsets))]))
}

func (g *game) anyAdjustment(t *rapid.T) *pb.Adjustment {
	return &pb.Adjustment{Sku: g.anySKU(t), Delta: []int64{8, 8, -3, 1, 3, -9, -20}[scrambled(t)%7]}
}

// anyAdjustments is sometimes the previous request with a new time, which may have gone to the other RPC.
func (g *game) anyAdjustments(t *rapid.T, lines int) *pb.BatchAdjustStockRequest {
	if g.adjusted != nil && oneIn(t, 5) {
		g.adjusted.EffectiveTime, g.adjusted.AllowShortfall = g.anyEffectiveTime(t), oneIn(t, 2)
		return g.adjusted
	}
	g.adjusted = &pb.BatchAdjustStockRequest{
		Catalog: g.catalog, RequestId: anyRequestID.Draw(t, "request"), Reason: anyReason, EffectiveTime: g.anyEffectiveTime(t), AllowShortfall: oneIn(t, 2),
	}
	for range lines {
		g.adjusted.Adjustments = append(g.adjusted.Adjustments, g.anyAdjustment(t))
	}
	return g.adjusted
}

func (g *game) adjust(t *rapid.T) {
	batch := g.anyAdjustments(t, 1)
	if len(batch.GetAdjustments()) > 1 {
		g.applyAdjustments(t, batch)
		return
	}
	request := &pb.AdjustStockRequest{
		Catalog: g.catalog, Sku: batch.GetAdjustments()[0].GetSku(), Delta: batch.GetAdjustments()[0].GetDelta(),
		RequestId: batch.GetRequestId(), Reason: anyReason, EffectiveTime: batch.GetEffectiveTime(), AllowShortfall: batch.GetAllowShortfall(),
	}
	if oneIn(t, 4) {
		stock, _ := g.model.stock(request.GetSku())
		request.ExpectedAvailable = new(stock.GetAvailable() + rapid.Int64Range(0, 1).Draw(t, "stale"))
	}
	if oneIn(t, 4) {
		request.RevertTo = &pb.EarlierCount{Time: g.anyEffectiveTime(t), ShelfCount: oneIn(t, 2)}
	}
	got, err := g.AdjustStock(g.ctx, request)
	want, reason := g.model.adjust(adjustment{batch, request.ExpectedAvailable, request.GetRevertTo()})
	agree(t, &pb.BatchAdjustStockResponse{Stocks: []*pb.Stock{got.GetStock()}, Replayed: got.GetReplayed()}, err, want, reason)
}

func (g *game) batchAdjust(t *rapid.T) {
	g.applyAdjustments(t, g.anyAdjustments(t, 1+int(scrambled(t)%3)))
}

func (g *game) applyAdjustments(t *rapid.T, request *pb.BatchAdjustStockRequest) {
	got, err := g.BatchAdjustStock(g.ctx, request)
	want, reason := g.model.adjust(adjustment{BatchAdjustStockRequest: request})
	agree(t, got, err, want, reason)
}

func (g *game) setTotal(t *rapid.T) {
	request := &pb.SetTotalRequest{
		Catalog: g.catalog, Sku: g.anySKU(t), Total: new(rapid.Int64Range(0, 30).Draw(t, "total")), Reason: anyReason,
		Version: rapid.SampledFrom([]int64{1, 2, 9, 10, math.MaxInt64 - 1, math.MaxInt64}).Draw(t, "version"),
	}
	if g.warehouse && oneIn(t, 2) {
		ago := rapid.SampledFrom([]time.Duration{time.Microsecond, 0, time.Second, 3 * time.Second}).Draw(t, "ago")
		if request.OnHand, request.Total, request.CountTime = request.Total, nil, timestamppb.New(g.model.now.Add(-ago)); !oneIn(t, 4) {
			request.Version = 0
		}
	} else if stock, _ := g.model.stock(request.GetSku()); oneIn(t, 2) {
		request.Version, request.ExpectedTotal = 0, new(stock.GetTotal()+rapid.Int64Range(0, 1).Draw(t, "stale"))
	}
	got, err := g.SetTotal(g.ctx, request)
	want, reason := g.model.setTotal(request)
	agree(t, got, err, want, reason)
}

func (g *game) returnItems(t *rapid.T) {
	g.finishOffers(t)
	id := g.idMostlyIn(t, sold)
	request := &pb.ReturnItemsRequest{
		Catalog: g.catalog, ReservationId: id, RequestId: anyRequestID.Draw(t, "request"), Items: g.anyPartOf(t, id),
		WriteOff: oneIn(t, 3), Shipped: oneIn(t, 6), EffectiveTime: g.anyEffectiveTime(t),
	}
	if r := g.model.records[id]; r != nil && len(r.GetShipped()) > 0 {
		request.Unshipped = oneIn(t, 4)
	}
	for again := true; again; again = oneIn(t, 5) {
		got, err := g.ReturnItems(g.ctx, request)
		want, reason := g.model.returnItems(request)
		agree(t, got, err, want, reason)
		g.serve(t)
	}
}

func (g *game) shipItems(t *rapid.T) {
	if !g.warehouse {
		return
	}
	g.finishOffers(t)
	id := g.idMostlyIn(t, sold)
	request := &pb.ShipItemsRequest{
		Catalog: g.catalog, ReservationId: id, RequestId: anyRequestID.Draw(t, "request"), Items: withoutSeats(g.anyPartOf(t, id)), EffectiveTime: g.anyEffectiveTime(t),
	}
	for again := true; again; again = oneIn(t, 5) {
		got, err := g.ShipItems(g.ctx, request)
		want, reason := g.model.shipItems(request)
		agree(t, got, err, want, reason)
		g.serve(t)
	}
}
