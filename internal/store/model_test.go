package store_test

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// model is the API of one catalog, written to be read. It keeps no counters, seat maps
// or queues: all of them are worked out from the reservations whenever they are needed.
type model struct {
	now                      time.Time
	exists                   bool
	rules                    *pb.Rules
	retention, saleRetention time.Duration
	skus                     map[string]*modelSKU
	records                  map[string]*modelRecord
	pruned                   []*modelRecord // sales that still count
	requests                 map[string]*modelRequest

	// hasWarehouse is set by the first shipment or count of a shelf.
	hasWarehouse bool
	// shelfEvents are the ledger's events that move a shelf, and prunedTo is the time up to which events have been pruned.
	shelfEvents []*pb.Event
	prunedTo    time.Time
	// moves has what the ledger must show to have left each block, or to have come back.
	moves map[blockMove][]*pb.Item

	// joins counts waiters, and draw is the count at which the present draw began.
	joins, draw int64
	// waiterEnded is set when a waiter expires or its sale closes. A store may need several calls to notice that.
	waiterEnded bool
	// offered is set by an offer, which a store may also make some calls later.
	offered bool
	// lapsed counts the holds that expired, which a store may take several calls to sweep.
	lapsed int
}

type modelSKU struct {
	total, version int64
	rules          *pb.Rules
	first          *pb.InitStockRequest
	rows           []*pb.Row
	modelShelf
}

type modelRecord struct {
	*pb.Reservation
	content *pb.ReserveRequest // nil for an id that was ended
	changed time.Time
	// place orders waiters, and waited is set until one gets an offer.
	place  [2]int64
	joined int64
	waited bool
	// unopened is how many of a waiter's SKUs had yet to open when the list was last served.
	unopened int
	// givenUp is set on a hold that was released or replaced after it expired.
	givenUp bool
	// orphaned is set once one of its SKUs has been deleted.
	orphaned bool
	// tallied is what a pruned sale still counts against its buyer's limits.
	tallied []*pb.Item
	// block is the hold that it took from, and lines has the SKUs that it first took.
	block *modelRecord
	lines []string
}

type modelRequest struct {
	asked       []proto.Message
	at          time.Time
	stocks      []*pb.Stock
	reservation *pb.Reservation
	reason      pb.ErrorReason
	// tooEarly marks the refusal of a return that may have overtaken its shipment, which is not kept.
	tooEarly bool
}

const (
	invalid       = pb.ErrorReason_ERROR_REASON_INVALID_ARGUMENT
	noCatalog     = pb.ErrorReason_ERROR_REASON_CATALOG_NOT_FOUND
	noSKU         = pb.ErrorReason_ERROR_REASON_SKU_NOT_FOUND
	noReservation = pb.ErrorReason_ERROR_REASON_RESERVATION_NOT_FOUND
	noBuyer       = pb.ErrorReason_ERROR_REASON_BUYER_REQUIRED
	wrongState    = pb.ErrorReason_ERROR_REASON_WRONG_STATE
	idReused      = pb.ErrorReason_ERROR_REASON_ID_REUSED
	inUse         = pb.ErrorReason_ERROR_REASON_IN_USE
	outOfRange    = pb.ErrorReason_ERROR_REASON_CURSOR_OUT_OF_RANGE
	staleCount    = pb.ErrorReason_ERROR_REASON_STALE_COUNT

	held     = pb.State_STATE_HELD
	sold     = pb.State_STATE_SOLD
	released = pb.State_STATE_RELEASED
	expired  = pb.State_STATE_EXPIRED
	waiting  = pb.State_STATE_WAITING
	returned = pb.State_STATE_RETURNED

	adjusted = pb.EventKind_EVENT_KIND_STOCK_ADJUSTED

	reserved = pb.Outcome_OUTCOME_RESERVED
	soldOut  = pb.Outcome_OUTCOME_SOLD_OUT
)

func newModel(now time.Time) *model {
	return &model{
		now: now, rules: &pb.Rules{}, moves: map[blockMove][]*pb.Item{},
		skus: map[string]*modelSKU{}, records: map[string]*modelRecord{}, requests: map[string]*modelRequest{},
	}
}

func quantityOf(items []*pb.Item, sku string) (n int64) {
	for _, item := range items {
		if item.GetSku() == sku {
			n += item.GetQuantity()
		}
	}
	return n
}

func sum(items []*pb.Item) (n int64) {
	for _, item := range items {
		n += item.GetQuantity()
	}
	return n
}

// merged adds up items by SKU, and then takes others away.
func merged(items []*pb.Item, less ...*pb.Item) (result []*pb.Item) {
	bySKU := map[string]*pb.Item{}
	for _, item := range items {
		line := cmp.Or(bySKU[item.GetSku()], &pb.Item{Sku: item.GetSku()})
		line.Quantity, line.Seats = line.GetQuantity()+item.GetQuantity(), slices.Concat(line.GetSeats(), item.GetSeats())
		bySKU[item.GetSku()] = line
	}
	for _, sku := range slices.Sorted(maps.Keys(bySKU)) {
		line := bySKU[sku]
		line.Quantity -= quantityOf(less, sku)
		line.Seats = sortedSeats(except(line.GetSeats(), seatsOf(less, sku)...))
		if line.GetQuantity() > 0 {
			result = append(result, line)
		}
	}
	return result
}

func seatsOf(items []*pb.Item, sku string) (seats []*pb.Seat) {
	for _, item := range items {
		if item.GetSku() == sku {
			seats = append(seats, item.GetSeats()...)
		}
	}
	return seats
}

func (r *modelRecord) remaining() []*pb.Item { return merged(r.GetItems(), r.GetReturned()...) }

// itemsOf lists what reservations in some states have.
func (m *model) itemsOf(states ...pb.State) (items []*pb.Item) {
	for _, r := range slices.Concat(slices.Collect(maps.Values(m.records)), m.pruned) {
		if slices.Contains(states, r.GetState()) {
			items = append(items, r.remaining()...)
		}
	}
	return items
}

// tally lists what counts against a buyer's limits.
func (m *model) tally(buyer string) (items []*pb.Item) {
	for _, r := range m.records {
		if r.GetBuyerId() == buyer && (r.GetState() == held || r.GetState() == sold) {
			items = append(items, r.remaining()...)
		}
	}
	for _, r := range m.pruned {
		if r.GetBuyerId() == buyer {
			items = append(items, r.tallied...)
		}
	}
	return items
}

func (m *model) pools(sku string) []*pb.Item { return m.skus[sku].first.GetDrawsFrom() }

// counters returns a SKU and its pools.
func (m *model) counters(sku string) []string {
	names := []string{sku}
	for _, pool := range m.pools(sku) {
		names = append(names, pool.GetSku())
	}
	return names
}

// units is what some items take of a SKU, as their own or as their pool.
func (m *model) units(items []*pb.Item, sku string) int64 {
	n := quantityOf(items, sku)
	for _, item := range items {
		n += item.GetQuantity() * quantityOf(m.pools(item.GetSku()), sku)
	}
	return n
}

func (m *model) free(sku string) int64 {
	return max(0, m.skus[sku].total-m.units(m.itemsOf(held, sold), sku))
}

func (m *model) shipped(sku string) (n int64) {
	for _, r := range slices.Concat(slices.Collect(maps.Values(m.records)), m.pruned) {
		n += m.units(r.GetShipped(), sku)
	}
	return n
}

func orNil(rules *pb.Rules) *pb.Rules {
	if proto.Size(rules) == 0 {
		return nil
	}
	return proto.CloneOf(rules)
}

func (m *model) stock(sku string) (*pb.Stock, pb.ErrorReason) {
	s := m.skus[sku]
	if s == nil {
		return nil, m.missing(noSKU)
	}
	stock := &pb.Stock{
		Sku: sku, Total: s.total, Held: m.units(m.itemsOf(held), sku), Sold: m.units(m.itemsOf(sold), sku), Available: m.free(sku),
		Rules: orNil(s.rules), DrawsFrom: m.pools(sku), Shipped: m.shipped(sku), Seated: len(s.first.GetRows()) > 0,
	}
	stock.Shortfall, stock.OnHand = max(0, stock.GetHeld()+stock.GetSold()-s.total), s.total-stock.GetShipped()
	for _, pool := range m.pools(sku) {
		stock.Available = min(stock.GetAvailable(), m.free(pool.GetSku())/pool.GetQuantity())
	}
	for _, w := range m.waiters() {
		if slices.Contains(m.touched(w.GetItems()), sku) {
			stock.Waiting++
		}
	}
	return stock, 0
}

func (m *model) totals() *pb.Totals {
	totals := &pb.Totals{Waiting: int64(len(m.waiters()))}
	for sku := range m.skus {
		if stock, _ := m.stock(sku); len(stock.GetDrawsFrom()) == 0 {
			totals.Available, totals.Held, totals.Sold = totals.GetAvailable()+stock.GetAvailable(), totals.GetHeld()+stock.GetHeld(), totals.GetSold()+stock.GetSold()
		}
	}
	return totals
}

func (m *model) missing(reason pb.ErrorReason) pb.ErrorReason {
	if !m.exists {
		return noCatalog
	}
	return reason
}

func (m *model) advance(to time.Time) {
	m.now = to
	byExpiry := func(a, b *modelRecord) int { return a.GetExpireTime().AsTime().Compare(b.GetExpireTime().AsTime()) }
	for _, r := range slices.SortedFunc(maps.Values(m.records), byExpiry) {
		if (r.GetState() == held || r.GetState() == waiting) && !r.GetExpireTime().AsTime().After(to) {
			m.waiterEnded = m.waiterEnded || r.GetState() == waiting
			if r.GetState() == held {
				m.lapsed++
				m.move(holdRefilled, r.blockAt(r.GetExpireTime().AsTime()), r.GetItems())
			}
			r.State, r.changed = expired, to
		}
	}
}

// prune removes what is due. With a sale retention, a sale may stay up to 1% longer, so isGone decides during that time.
func (m *model) prune(isGone func(id string) bool) {
	if m.retention == 0 {
		return
	}
	old := func(t time.Time, age time.Duration) bool { return !t.Add(age).After(m.now) }
	if to := m.now.Add(-m.retention); to.After(m.prunedTo) {
		m.prunedTo = to
	}
	maps.DeleteFunc(m.requests, func(_ string, r *modelRequest) bool { return old(r.at, m.retention) })
	m.shelfEvents = slices.DeleteFunc(m.shelfEvents, func(e *pb.Event) bool { return old(e.GetTime().AsTime(), m.retention) })
	maps.DeleteFunc(m.moves, func(move blockMove, _ []*pb.Item) bool { return old(time.UnixMilli(move.millis), m.retention) })
	for id, r := range m.records {
		isSale, keep := r.GetState() == sold || r.GetState() == returned, max(m.retention, m.saleRetention)
		switch {
		case r.GetState() == held || r.GetState() == waiting || !old(r.changed, m.retention):
		case !isSale:
			delete(m.records, id)
		case m.hasWarehouse && len(r.unshipped()) > 0:
		case old(r.changed, keep+m.saleRetention/100) || old(r.changed, keep) && isGone(id):
			r.tallied = slices.DeleteFunc(r.remaining(), func(item *pb.Item) bool { return !m.isLimited(item) })
			m.pruned = append(m.pruned, r)
			delete(m.records, id)
		}
	}
}

func (m *model) initStock(req *pb.InitStockRequest) (*pb.InitStockResponse, pb.ErrorReason) {
	s := m.skus[req.GetSku()]
	if s != nil && !proto.Equal(s.first, req) {
		return nil, pb.ErrorReason_ERROR_REASON_SKU_EXISTS
	}
	for _, item := range req.GetDrawsFrom() {
		if pool := m.skus[item.GetSku()]; pool == nil {
			return nil, noSKU
		} else if len(pool.first.GetDrawsFrom()) > 0 || len(pool.rows) > 0 && item.GetQuantity() > 1 {
			return nil, invalid
		}
	}
	if s == nil {
		m.exists, m.skus[req.GetSku()] = true, &modelSKU{total: req.GetQuantity(), rules: proto.CloneOf(req.GetRules()), first: req, rows: req.GetRows(), modelShelf: modelShelf{counted: m.now}}
	}
	stock, _ := m.stock(req.GetSku())
	return &pb.InitStockResponse{Stock: stock, Created: s == nil}, 0
}

// once runs decide for a new request id, and keeps its answer unless the request itself was at fault.
func (m *model) once(key string, asked []proto.Message, decide func(*modelRequest)) (*modelRequest, bool) {
	if first := m.requests[key]; first != nil && !slices.EqualFunc(first.asked, asked, proto.Equal) {
		return &modelRequest{reason: idReused}, false
	} else if first != nil {
		return first, true
	}
	r := &modelRequest{asked: asked, at: m.now}
	if decide(r); !r.tooEarly && !slices.Contains([]pb.ErrorReason{noCatalog, noSKU, noReservation, invalid}, r.reason) {
		m.requests[key] = r
	}
	return r, false
}

func (m *model) deleteStock(sku string) pb.ErrorReason {
	stock, reason := m.stock(sku)
	for other := range m.skus {
		if stock.GetHeld()+stock.GetSold()+stock.GetWaiting()+quantityOf(m.pools(other), sku) > 0 {
			return inUse
		}
	}
	for _, r := range m.records {
		r.orphaned = r.orphaned || quantityOf(r.GetItems(), sku) > 0
	}
	delete(m.skus, sku)
	return reason
}

func (m *model) deleteCatalog(force bool) pb.ErrorReason {
	for _, r := range m.records {
		if !force && slices.Contains([]pb.State{held, sold, waiting}, r.GetState()) {
			return inUse
		}
	}
	reason := m.missing(0)
	*m = *newModel(m.now)
	return reason
}
