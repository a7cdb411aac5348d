package store_test

import (
	"context"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// readAll compares everything that the lists, the watch and the ledger show, and audits.
func (g *game) readAll(t *rapid.T) {
	audit, err := g.Audit(g.ctx, &pb.AuditRequest{Catalog: g.catalog})
	agree(t, audit.GetDifferences(), err, nil, g.model.missing(0))
	thaw, err := g.ThawCatalog(g.ctx, &pb.ThawCatalogRequest{Catalog: g.catalog})
	agree(t, thaw.GetThawed(), err, false, g.model.missing(0))
	listed := must(g.ListCatalogs(g.ctx, &pb.ListCatalogsRequest{PageSize: 1000})).GetCatalogs()
	listed = slices.DeleteFunc(listed, func(c *pb.Catalog) bool { return c.GetName() != g.catalog })
	if !g.model.exists {
		agree(t, len(listed), nil, 0, 0)
		return
	}
	want := g.wantCatalog(audit.GetSequence())
	want.Totals = g.model.totals()
	agree(t, listed, nil, []*pb.Catalog{want}, 0)
	agree(t, audit.GetReservations(), nil, int64(len(g.model.records)), 0)
	g.readStock(t)
	g.readSeats(t)
	g.readReservations(t)
	g.readLedger(t, audit.GetSequence())
}

func (g *game) readStock(t *rapid.T) {
	names := slices.Sorted(maps.Keys(g.model.skus))
	var got, want []*pb.Stock
	for _, sku := range names {
		stock, _ := g.model.stock(sku)
		want = append(want, stock)
	}
	for token, more := "", true; more; more = token != "" {
		page := must(g.ListStock(g.ctx, &pb.ListStockRequest{Catalog: g.catalog, PageSize: 2, PageToken: token}))
		got, token = append(got, page.GetStocks()...), page.GetNextPageToken()
	}
	agree(t, got, nil, want, 0)
	named := []string{g.anySKU(t), "unknown", g.anySKU(t), g.anySKU(t)}
	page, err := g.ListStock(g.ctx, &pb.ListStockRequest{Catalog: g.catalog, PageSize: 1, Skus: named})
	agree(t, page, err, &pb.ListStockResponse{Stocks: slices.DeleteFunc(got, func(s *pb.Stock) bool { return !slices.Contains(named, s.GetSku()) })}, 0)
	if len(names) > 0 {
		ctx, cancel := context.WithCancel(g.ctx)
		defer cancel()
		first, err := must(g.WatchStock(ctx, &pb.WatchStockRequest{Catalog: g.catalog, Skus: names})).Recv()
		agree(t, first.GetStocks(), err, want, 0)
	}
}

func (g *game) readSeats(t *rapid.T) {
	stock, _ := g.model.stock(hall)
	if !stock.GetSeated() {
		return
	}
	want, isFree := &pb.WatchSeatsResponse{Stock: stock}, (&plan{model: g.model}).isFree(hall)
	for i, row := range hallRows {
		free := make([]byte, (row.GetSeats()+7)/8)
		for n := range row.GetSeats() {
			if isFree(row.GetName(), n+1) {
				free[n/8] |= 1 << (n % 8)
			}
		}
		want.Rows = append(want.Rows, &pb.RowMap{Index: int32(i), Name: row.GetName(), Seats: row.GetSeats(), Free: free})
	}
	ctx, cancel := context.WithCancel(g.ctx)
	defer cancel()
	got, err := must(g.WatchSeats(ctx, &pb.WatchSeatsRequest{Catalog: g.catalog, Sku: hall})).Recv()
	agree(t, got, err, want, 0)
}

func (g *game) readReservations(t *rapid.T) {
	request := &pb.ListReservationsRequest{
		Catalog: g.catalog, PageSize: 3, State: pb.State(rapid.Int32Range(0, 6).Draw(t, "state")),
		BuyerId: anyBuyer.Draw(t, "buyer"), Sku: rapid.SampledFrom([]string{"", "a"}).Draw(t, "sku"),
	}
	namesA := func(item *pb.Item) bool { return item.GetSku() == "a" || slices.Contains(item.GetAlternatives(), "a") }
	var got, want []*pb.Reservation
	for _, id := range g.idsIn(request.GetState()) {
		r := g.model.records[id].Reservation
		if slices.Contains([]string{"", r.GetBuyerId()}, request.GetBuyerId()) && (request.GetSku() == "" || slices.ContainsFunc(r.GetItems(), namesA)) {
			want = append(want, r)
		}
	}
	for more := true; more; more = request.GetPageToken() != "" {
		page := must(g.ListReservations(g.ctx, request))
		got, request.PageToken = append(got, page.GetReservations()...), page.GetNextPageToken()
	}
	slices.SortFunc(got, func(a, b *pb.Reservation) int { return strings.Compare(a.GetReservationId(), b.GetReservationId()) })
	agree(t, got, nil, want, 0)
}

// readLedger checks that events are gapless, that each reservation's last shows it as it is, and that a cursor resumes.
func (g *game) readLedger(t *rapid.T, sequence int64) {
	events := must(g.events(g.catalog, ""))
	last := map[string]*pb.Reservation{}
	for i, event := range events {
		agree(t, event.GetSequence(), nil, sequence-int64(len(events)-1-i), 0)
		if r := event.GetReservation(); r != nil {
			last[r.GetReservationId()] = r
		}
		for what, shown := range shownBy(event) {
			g.seen[what] = g.seen[what] || shown
		}
	}
	for id, r := range g.model.records {
		if r.changed.After(g.model.prunedTo) || last[id] != nil { // A hold, a waiter or a sale can outlive its events.
			agree(t, last[id], nil, r.Reservation, 0)
		}
	}
	agree(t, shelfEventsIn(events), nil, g.model.shelfEvents, 0)
	if len(events) > 1 {
		at := rapid.IntRange(0, len(events)-2).Draw(t, "resume")
		rest, err := g.events(g.catalog, events[at].GetCursor())
		agree(t, rest, err, events[at+1:], 0)
	}
}

// shelfEventsIn returns the events that move a shelf, in the form in which the model logs them. Nothing is promised about the
// reason of a correction, the order of the corrections after one event, or the order of the SKUs in a write-off.
func shelfEventsIn(events []*pb.Event) (found []*pb.Event) {
	corrections := 0
	for _, e := range events {
		if !slices.Contains([]pb.EventKind{adjusted, pb.EventKind_EVENT_KIND_TOTAL_SET, pb.EventKind_EVENT_KIND_SHIPPED, pb.EventKind_EVENT_KIND_RETURNED}, e.GetKind()) {
			continue
		}
		e = proto.CloneOf(e)
		if e.Sequence, e.Cursor, e.ReplacedBy, e.WrittenOff = 0, "", "", merged(e.GetWrittenOff()); e.GetStock() != nil {
			e.Stock = &pb.Stock{Sku: e.GetStock().GetSku()}
		} else {
			e.Reservation = &pb.Reservation{ReservationId: e.GetReservation().GetReservationId()}
		}
		if isCorrection(e) {
			corrections, e.Reason = corrections+1, ""
		} else {
			corrections = 0
		}
		found = append(found, e)
		slices.SortFunc(found[len(found)-corrections:], func(a, b *pb.Event) int { return strings.Compare(a.GetStock().GetSku(), b.GetStock().GetSku()) })
	}
	return found
}

func isCorrection(e *pb.Event) bool { return e.GetKind() == adjusted && e.GetRequestId() == "" }

// shownBy says which of the things that the games are meant to reach an event shows.
func shownBy(e *pb.Event) map[string]bool {
	seats, offered := len(seatsOf(e.GetReservation().GetItems(), hall)) > 0, e.GetKind() == pb.EventKind_EVENT_KIND_OFFERED
	return map[string]bool{
		"an offer": offered, "an offer of seats": offered && seats,
		"a waiter ended by a closing": e.GetCause() == closed, "a waiter ended by time": e.GetCause() == soldOut,
		"a late payment": e.GetReacquired(), "a write-off": len(e.GetWrittenOff()) > 0,
		"an exchange":                    len(e.GetReturned()) > 0 && e.GetReplacedBy() != "",
		"a swap of seats":                seats && e.GetReplaces() != "",
		"a return of shipped units":      len(e.GetReturned()) > 0 && len(e.GetShipped()) > 0,
		"a total corrected upwards":      isCorrection(e) && e.GetDelta() > 0,
		"an adjustment that a count had": e.GetRequestedDelta() > 0 && e.GetDelta() == 0,
		"a loss that emptied a shelf":    e.GetRequestedDelta() < e.GetDelta() && e.GetDelta() < 0,
		"shipped units passed on":        e.GetKind() == pb.EventKind_EVENT_KIND_SHIPPED && e.GetRequestId() == "",
		"a return of some seats":         len(seatsOf(e.GetReturned(), hall)) > 0 && e.GetReservation().GetState() == sold,
	}
}

func worthSeeing() []string { return slices.Sorted(maps.Keys(shownBy(nil))) }
