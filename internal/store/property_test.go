package store_test

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// TestAgainstModel drives random sequences of every RPC against the model.
func TestAgainstModel(t *testing.T) {
	t.Parallel()
	const usual, inMemoryShare = 70, 7
	seed, games := gamesToPlay(t, usual)
	t.Logf("the seed is %d", seed)

	// rapid's settings are global, so the run that needs its own finishes before the parallel ones start.
	configureRapid(seed, max(1, games/inMemoryShare))
	t.Run("in-memory", func(t *testing.T) { playAgainstModel(t, inMemory, usualCalls) })

	configureRapid(seed, games)
	for _, tiny := range []bool{usualCalls, tinyCalls} {
		t.Run(fmt.Sprint("redis tiny=", tiny), func(t *testing.T) {
			t.Parallel()
			seen := playAgainstModel(t, unsyncedRedis, tiny)
			if missed := slices.DeleteFunc(worthSeeing(), func(what string) bool { return seen[what] }); games >= usual && len(missed) > 0 {
				t.Errorf("no game had %v", missed)
			}
		})
	}
}

func configureRapid(seed uint64, games int) {
	steps := 100
	if testing.Short() { // rapid divides both by these factors under -short, which gamesToPlay has already allowed for.
		games, steps = 5*games, 2*steps
	}
	if seed == 0 { // rapid would take that as a request for a random seed.
		seed = math.MaxUint64
	}
	for name, value := range map[string]string{"seed": fmt.Sprint(seed), "checks": fmt.Sprint(games), "steps": fmt.Sprint(steps), "nofailfile": "true"} {
		must(0, flag.Set("rapid."+name, value))
	}
}

// playAgainstModel plays the games on a new store, and returns what their ledgers showed.
func playAgainstModel(t *testing.T, b backend, tiny bool) (seen map[string]bool) {
	r, played := newManualRig(t, b.start(t), tiny), 0
	r.store.SetDrawPlaces(drawPlaceOf)
	seen = map[string]bool{}
	rapid.Check(t, func(t *rapid.T) {
		played++
		r.setClock(epoch)
		g := &game{rig: r, model: newModel(epoch), catalog: fmt.Sprint("game-", played), seen: seen, warehouse: !oneIn(t, 3), theatre: !oneIn(t, 3)}
		g.stockUp(t)
		t.Repeat(g.actions())
		g.readAll(t)
	})
	return seen
}

// game plays one sequence on the store and the model.
type game struct {
	*rig
	model   *model
	catalog string
	orders  []*pb.ReserveRequest
	// skus are those that this game is about.
	skus []string
	// warehouse is set in a game that ships and counts shelves. Only the others prune sales that have yet to ship.
	warehouse bool
	// theatre is set in a game that has blocks and orders by staff.
	theatre bool
	// adjusted is the latest adjustment.
	adjusted *pb.BatchAdjustStockRequest
	// seen has what the ledgers of all games have shown.
	seen map[string]bool
}

// agree compares the store's answer with the model's.
func agree[M any](t *rapid.T, got M, err error, want M, reason pb.ErrorReason) {
	t.Helper()
	if reasonOf(err) != reason {
		t.Fatalf("got %v, %v; want %v, %v", got, err, want, reason)
	}
	if reason != 0 || equalMessages(want, got) {
		return
	}
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Fatalf("-model +store:\n%s", diff)
	}
}

// equalMessages is a fast check for two messages or two lists of events. cmp.Diff is slow enough to dominate a game.
func equalMessages[M any](a, b M) bool {
	switch a := any(a).(type) {
	case proto.Message:
		return proto.Equal(a, any(b).(proto.Message))
	case []*pb.Event:
		return slices.EqualFunc(a, any(b).([]*pb.Event), func(x, y *pb.Event) bool { return proto.Equal(x, y) })
	}
	return false
}

func agreeInBatch[M any](t *rapid.T, got M, failure *pb.Error, want M, reason pb.ErrorReason) {
	t.Helper()
	if failure.GetReason() != reason {
		t.Fatalf("got %v, %v; want %v, %v", got, failure, want, reason)
	}
	if reason == 0 {
		agree(t, got, nil, want, 0)
	}
}

func (g *game) actions() map[string]func(*rapid.T) {
	actions := map[string]func(*rapid.T){
		"InitStock": func(t *rapid.T) { g.initStock(t, g.anyNewStock(t, g.anySKU(t))) },
		"GetSold":   g.getSold, "AdjustStock": g.adjust, "SetTotal": g.setTotal, "SetRules": g.setRules, "DeleteStock": g.deleteStock,
		"UpdateCatalog": g.updateCatalog, "DeleteCatalog": g.deleteCatalog, "BatchReserve": g.batchReserve, "BatchConfirm": g.batchConfirm,
		"Confirm": g.confirm, "Release": g.release, "Extend": g.extend, "ReturnItems": g.returnItems, "ShipItems": g.shipItems,
		"BatchAdjustStock": g.batchAdjust, "GetReservation": g.getReservation, "advance": g.advance, "prune": g.prune,
		"read all": func(t *rapid.T) {
			if oneIn(t, 3) {
				g.readAll(t)
			}
		},
	}
	for i := range 4 {
		actions[fmt.Sprint("Reserve", i)] = func(t *rapid.T) { g.reserve(t, g.anyOrder(t)) }
	}
	if g.theatre {
		actions["block"], actions["Reserve again"] = g.makeBlock, actions["Reserve0"]
	}
	if slices.Contains(g.skus, hall) {
		actions["AddRows"] = g.addRows
	}
	if g.warehouse {
		actions["ShipItems again"], actions["SetTotal again"] = g.shipItems, g.setTotal
	}
	actions[""] = g.serve // rapid runs this after every other action.
	return actions
}

// serve makes the model's offers. The store must make the same offers with no extra call. It needs a visit only to update its counts
// after waiters have expired.
func (g *game) serve(t *rapid.T) {
	if g.model.serve(); g.model.waiterEnded {
		g.model.waiterEnded = false
		if err := g.store.Visit(g.ctx, g.catalog); err != nil {
			t.Fatal(err)
		}
	}
}

func (g *game) stockUp(t *rapid.T) {
	g.skus = rapid.SampledFrom(shops).Draw(t, "shop")
	for _, sku := range g.skus[:len(g.skus)-1] {
		g.initStock(t, g.newStock(sku, 12, &pb.Rules{}))
	}
	if oneIn(t, 3) { // With no mask, the fields that are not zero are set.
		g.applySettings(t, &pb.UpdateCatalogRequest{Catalog: g.catalog, Retention: durationpb.New(time.Second), SaleRetention: anySeconds(t, 5)}, retentionPaths)
	}
	if oneIn(t, 4) {
		g.applyRules(t, &pb.SetRulesRequest{Prefix: new(""), Rules: &pb.Rules{OpenTime: timestamppb.New(epoch.Add(time.Second))}}, "rules.open_time")
	}
	if oneIn(t, 6) {
		g.applyRules(t, &pb.SetRulesRequest{Sku: g.skus[1], Rules: &pb.Rules{CloseTime: timestamppb.New(epoch.Add(3 * time.Second))}}, "rules.close_time")
	}
}

func (g *game) initStock(t *rapid.T, request *pb.InitStockRequest) {
	got, err := g.InitStock(g.ctx, request)
	want, reason := g.model.initStock(request)
	agree(t, got, err, want, reason)
}

func (g *game) getSold(t *rapid.T) {
	sku := g.anySKU(t)
	got, err := g.GetSold(g.ctx, &pb.GetSoldRequest{Catalog: g.catalog, Sku: sku})
	s, reason := g.model.stock(sku)
	agree(t, got, err, &pb.GetSoldResponse{
		Sold: s.GetSold(), Held: s.GetHeld(), Available: s.GetAvailable(), Total: s.GetTotal(), Shortfall: s.GetShortfall(),
		Waiting: s.GetWaiting(), Shipped: s.GetShipped(), OnHand: s.GetOnHand(),
	}, reason)
}

func (g *game) setRules(t *rapid.T) {
	request := &pb.SetRulesRequest{Rules: g.anyRules(t)}
	switch scrambled(t) % 6 {
	case 0:
		request.Prefix = new(rapid.SampledFrom([]string{"", "t", "票", "z"}).Draw(t, "prefix"))
	case 1:
		request.Skus = []string{g.anySKU(t), g.anySKU(t)}
	default:
		request.Sku = g.anySKU(t)
	}
	g.applyRules(t, request, anyMask(t, rulePaths...).GetPaths()...)
}

func (g *game) applyRules(t *rapid.T, request *pb.SetRulesRequest, paths ...string) {
	request.Catalog, request.UpdateMask, request.Reason = g.catalog, maskOf(paths...), anyReason
	got, err := g.SetRules(g.ctx, request)
	want, reason := g.model.setRules(request)
	agree(t, got, err, want, reason)
}

func (g *game) deleteStock(t *rapid.T) {
	if oneIn(t, 3) {
		sku := g.anySKU(t)
		got, err := g.DeleteStock(g.ctx, &pb.DeleteStockRequest{Catalog: g.catalog, Sku: sku})
		agree(t, got, err, &pb.DeleteStockResponse{}, g.model.deleteStock(sku))
	}
}

func (g *game) updateCatalog(t *rapid.T) {
	request := &pb.UpdateCatalogRequest{
		Catalog: g.catalog, Rules: g.anyRules(t), UpdateMask: anyMask(t, catalogPaths...),
		Retention:     durationpb.New(rapid.SampledFrom([]time.Duration{time.Second, 3 * time.Second, 0}).Draw(t, "retention")),
		SaleRetention: anySaleRetention(t),
	}
	request.Rules.PerBuyerLimit *= 2
	request.MustExist = oneIn(t, 2)
	paths := request.GetUpdateMask().GetPaths()
	if oneIn(t, 10) {
		request.UpdateMask, paths = maskOf("*"), catalogPaths
	}
	g.applySettings(t, request, paths)
}

// applySettings sends a request whose mask stands for some paths.
func (g *game) applySettings(t *rapid.T, request *pb.UpdateCatalogRequest, paths []string) {
	request.Reason = anyReason
	got, err := g.UpdateCatalog(g.ctx, request)
	if request.GetMustExist() && !g.model.exists {
		agree(t, got, err, nil, noCatalog)
		return
	}
	g.model.exists = true
	updateRules(g.model.rules, request.GetRules(), paths)
	if slices.Contains(paths, "retention") {
		g.model.retention = request.GetRetention().AsDuration()
	}
	if slices.Contains(paths, "sale_retention") {
		g.model.saleRetention = request.GetSaleRetention().AsDuration()
	}
	agree(t, got.GetCatalog(), err, g.wantCatalog(got.GetCatalog().GetSequence()), 0)
}

func (g *game) wantCatalog(sequence int64) *pb.Catalog {
	want := &pb.Catalog{Name: g.catalog, Rules: orNil(g.model.rules), Sequence: sequence}
	if g.model.retention > 0 {
		want.Retention = durationpb.New(g.model.retention)
	}
	if g.model.saleRetention > 0 {
		want.SaleRetention = durationpb.New(g.model.saleRetention)
	}
	return want
}

func (g *game) deleteCatalog(t *rapid.T) {
	if force := oneIn(t, 16); force || oneIn(t, 4) {
		got, err := g.DeleteCatalog(g.ctx, &pb.DeleteCatalogRequest{Catalog: g.catalog, Force: force})
		agree(t, got, err, &pb.DeleteCatalogResponse{}, g.model.deleteCatalog(force))
		if !g.model.exists && oneIn(t, 2) {
			g.stockUp(t)
		}
	}
}

func (g *game) reserve(t *rapid.T, request *pb.ReserveRequest) {
	g.finishSweep(t, request)
	got, err := g.Reserve(g.ctx, request)
	t.Log(request, " = ", got, err)
	want, reason := g.model.reserve(request)
	agree(t, got, err, want, reason)
}

func (g *game) batchReserve(t *rapid.T) {
	var requests []*pb.ReserveRequest
	for range rapid.IntRange(2, 6).Draw(t, "size") {
		requests = append(requests, g.anyOrder(t))
		for oneIn(t, 3) {
			requests = append(requests, g.another(t, requests[len(requests)-1]))
		}
	}
	g.finishSweep(t, requests...)
	results := must(g.BatchReserve(g.ctx, &pb.BatchReserveRequest{Requests: requests})).GetResults()
	for i, request := range requests {
		t.Log(request, " = ", results[i])
		want, reason := g.model.reserve(request)
		agreeInBatch(t, results[i].GetResponse(), results[i].GetError(), want, reason)
	}
}

func (g *game) batchConfirm(t *rapid.T) {
	request := &pb.BatchConfirmRequest{Catalog: g.catalog}
	payments := []*pb.Confirmation{g.anyPayment(t), g.anyPayment(t), g.anyPayment(t)}
	if oneIn(t, 2) {
		request.Confirmations = payments
	} else {
		for _, payment := range payments {
			request.ReservationIds, payment.Reacquire, payment.Metadata = append(request.ReservationIds, payment.GetReservationId()), false, nil
		}
	}
	results := must(g.BatchConfirm(g.ctx, request)).GetResults()
	for i, payment := range payments {
		want, reason := g.model.confirm(payment)
		agreeInBatch(t, results[i].GetReservation(), results[i].GetError(), want, reason)
		if reason == wrongState {
			agree(t, results[i].GetError().GetState(), nil, g.model.records[payment.GetReservationId()].GetState(), 0)
		}
	}
}

func (g *game) confirm(t *rapid.T) {
	p := g.anyPayment(t)
	got, err := g.Confirm(g.ctx, &pb.ConfirmRequest{Catalog: g.catalog, ReservationId: p.GetReservationId(), Reacquire: p.GetReacquire(), Metadata: p.GetMetadata()})
	want, reason := g.model.confirm(p)
	agree(t, got.GetReservation(), err, want, reason)
}

// finishOffers makes the store complete its pending offers. It is needed before a call that frees units, which could otherwise
// change their choices.
func (g *game) finishOffers(t *rapid.T) {
	if g.model.offered {
		g.model.offered = false
		g.getSold(t)
	}
}

// finishSweep makes the store free the units of all expired holds before it chooses seats or alternatives. While it is behind, it
// chooses among the units that are free so far.
func (g *game) finishSweep(t *rapid.T, orders ...*pb.ReserveRequest) {
	chooses := func(line *pb.Item) bool {
		return len(line.GetAlternatives()) > 0 || hasSeats(line.GetSku()) && len(line.GetSeats()) == 0
	}
	if g.model.lapsed > 1 && slices.ContainsFunc(orders, func(o *pb.ReserveRequest) bool { return slices.ContainsFunc(o.GetItems(), chooses) }) {
		g.model.lapsed = 0
		g.getSold(t)
	}
}

func (g *game) release(t *rapid.T) {
	g.finishOffers(t)
	id := g.idMostlyIn(t, rapid.SampledFrom([]pb.State{held, held, waiting, expired, 0}).Draw(t, "state"))
	got, err := g.Release(g.ctx, &pb.ReleaseRequest{Catalog: g.catalog, ReservationId: id})
	want, reason := g.model.release(id)
	agree(t, got.GetReservation(), err, want, reason)
}

func (g *game) extend(t *rapid.T) {
	id, to := g.idMostlyIn(t, held), g.anyTime(t).Add(2*time.Second)
	got, err := g.Extend(g.ctx, &pb.ExtendRequest{Catalog: g.catalog, ReservationId: id, ExpireTime: timestamppb.New(to)})
	want, reason := g.model.extend(id, to)
	agree(t, got.GetReservation(), err, want, reason)
}

func (g *game) getReservation(t *rapid.T) {
	id := g.idMostlyIn(t, waiting)
	got, err := g.GetReservation(g.ctx, &pb.GetReservationRequest{Catalog: g.catalog, ReservationId: id})
	want, reason := g.model.lookUp(id)
	agree(t, got.GetReservation(), err, want, reason)
}

// advance first reads a count, so that the store has swept at the times when the model expired.
func (g *game) advance(t *rapid.T) {
	g.getSold(t)
	g.model.lapsed = 0
	g.model.advance(g.model.now.Add(time.Duration(rapid.SampledFrom([]int{1000, 999, 1, 4000}).Draw(t, "ms")) * time.Millisecond))
	g.setClock(g.model.now)
}

func (g *game) prune(t *rapid.T) {
	g.getSold(t)
	if err := g.store.PruneAll(g.ctx, g.catalog); err != nil && g.model.exists {
		t.Fatal(err)
	}
	g.model.prune(func(id string) bool {
		return reasonOf(errorOf(g.GetReservation(g.ctx, &pb.GetReservationRequest{Catalog: g.catalog, ReservationId: id}))) == noReservation
	})
}
