package store_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// model is the API of one catalog, written to be read. It keeps no counters, seat maps
// or queues: all of them are worked out from the reservations whenever they are needed.
type model struct {
	now       time.Time
	exists    bool
	rules     *pb.Rules
	retention time.Duration
	skus      map[string]*modelSKU
	records   map[string]*modelRecord
	pruned    []*modelRecord // sales that still count
	requests  map[string]*modelRequest

	// joins counts waiters, and draw is the count at which the present draw began.
	joins, draw int64
	// waiterEnded is set when a waiter expires or its sale closes. A store may need several calls to notice that.
	waiterEnded bool
	// offered is set by an offer, which a store may also make some calls later.
	offered bool
}

type modelSKU struct {
	total, version int64
	rules          *pb.Rules
	first          *pb.InitStockRequest
	counted        time.Time
	movements      []movement
}

// movement is units that came onto the shelf, or left it.
type movement struct {
	at    time.Time
	units int64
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
	// givenUp is set on a hold that was released after it expired.
	givenUp bool
	// orphaned is set once one of its SKUs has been deleted.
	orphaned bool
}

type modelRequest struct {
	asked       proto.Message
	at          time.Time
	stock       *pb.Stock
	reservation *pb.Reservation
	reason      pb.ErrorReason
}

const (
	invalid       = pb.ErrorReason_ERROR_REASON_INVALID_ARGUMENT
	noCatalog     = pb.ErrorReason_ERROR_REASON_CATALOG_NOT_FOUND
	noSKU         = pb.ErrorReason_ERROR_REASON_SKU_NOT_FOUND
	noReservation = pb.ErrorReason_ERROR_REASON_RESERVATION_NOT_FOUND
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

	reserved = pb.Outcome_OUTCOME_RESERVED
	soldOut  = pb.Outcome_OUTCOME_SOLD_OUT
)

func newModel(now time.Time) *model {
	return &model{
		now: now, rules: &pb.Rules{},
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

func sameSeat(a *pb.Seat) func(*pb.Seat) bool {
	return func(b *pb.Seat) bool { return proto.Equal(a, b) }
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
		line.Seats = slices.DeleteFunc(line.GetSeats(), func(seat *pb.Seat) bool { return slices.ContainsFunc(seatsOf(less, sku), sameSeat(seat)) })
		slices.SortFunc(line.GetSeats(), func(a, b *pb.Seat) int {
			return cmp.Or(strings.Compare(a.GetRow(), b.GetRow()), cmp.Compare(a.GetNumber(), b.GetNumber()))
		})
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

// itemsOf lists what reservations in some states have. An empty buyer means any.
func (m *model) itemsOf(buyer string, states ...pb.State) (items []*pb.Item) {
	for _, r := range slices.Concat(slices.Collect(maps.Values(m.records)), m.pruned) {
		if slices.Contains(states, r.GetState()) && (buyer == "" || buyer == r.GetBuyerId()) {
			items = append(items, r.remaining()...)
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
	return max(0, m.skus[sku].total-m.units(m.itemsOf("", held, sold), sku))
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
		Sku: sku, Total: s.total, Held: m.units(m.itemsOf("", held), sku), Sold: m.units(m.itemsOf("", sold), sku), Available: m.free(sku),
		Rules: orNil(s.rules), DrawsFrom: m.pools(sku), Shipped: m.shipped(sku), Seated: len(s.first.GetRows()) > 0,
	}
	stock.Shortfall, stock.OnHand = max(0, stock.GetHeld()+stock.GetSold()-s.total), max(0, s.total-stock.GetShipped())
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
	for _, r := range m.records {
		if (r.GetState() == held || r.GetState() == waiting) && !r.GetExpireTime().AsTime().After(to) {
			m.waiterEnded = m.waiterEnded || r.GetState() == waiting
			r.State, r.changed = expired, to
		}
	}
}

func (m *model) prune() {
	old := func(t time.Time) bool { return m.retention > 0 && !t.Add(m.retention).After(m.now) }
	maps.DeleteFunc(m.requests, func(_ string, r *modelRequest) bool { return old(r.at) })
	for id, r := range m.records {
		if r.GetState() != held && r.GetState() != waiting && old(r.changed) {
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
		} else if len(pool.first.GetDrawsFrom())+len(pool.first.GetRows()) > 0 {
			return nil, invalid
		}
	}
	if s == nil {
		m.exists, m.skus[req.GetSku()] = true, &modelSKU{total: req.GetQuantity(), rules: proto.CloneOf(req.GetRules()), first: req, counted: m.now}
	}
	stock, _ := m.stock(req.GetSku())
	return &pb.InitStockResponse{Stock: stock, Created: s == nil}, 0
}

// once runs decide for a new request id, and keeps its answer unless the request itself was at fault.
func (m *model) once(key string, asked proto.Message, decide func(*modelRequest)) (*modelRequest, bool) {
	if first := m.requests[key]; first != nil && !proto.Equal(first.asked, asked) {
		return &modelRequest{reason: idReused}, false
	} else if first != nil {
		return first, true
	}
	r := &modelRequest{asked: asked, at: m.now}
	if decide(r); !slices.Contains([]pb.ErrorReason{noCatalog, noSKU, noReservation, invalid}, r.reason) {
		m.requests[key] = r
	}
	return r, false
}

func (m *model) adjust(req *pb.AdjustStockRequest) (*pb.AdjustStockResponse, pb.ErrorReason) {
	r, replayed := m.once("adjust "+req.GetRequestId(), req, func(r *modelRequest) {
		switch r.stock, r.reason = m.stock(req.GetSku()); {
		case r.reason != 0:
		case r.stock.GetSeated():
			r.reason = invalid
		case req.ExpectedAvailable != nil && req.GetExpectedAvailable() != r.stock.GetAvailable():
			r.reason = staleCount
		case m.free(req.GetSku())+req.GetDelta() < 0:
			r.reason = pb.ErrorReason_ERROR_REASON_INSUFFICIENT_STOCK
		default:
			s := m.skus[req.GetSku()]
			s.total, s.movements = s.total+req.GetDelta(), append(s.movements, movement{m.now, req.GetDelta()})
			r.stock, _ = m.stock(req.GetSku())
		}
	})
	return &pb.AdjustStockResponse{Stock: r.stock, Replayed: replayed}, r.reason
}

func (m *model) setTotal(req *pb.SetTotalRequest) (*pb.SetTotalResponse, pb.ErrorReason) {
	stock, reason := m.stock(req.GetSku())
	s, total, counted := m.skus[req.GetSku()], req.GetTotal(), m.now
	if req.OnHand != nil {
		counted = req.GetCountTime().AsTime()
	}
	switch {
	case reason != 0 || stock.GetSeated():
		return nil, cmp.Or(reason, invalid)
	case req.GetVersion() != 0 && req.GetVersion() <= s.version, req.GetVersion() == 0 && counted.Equal(s.counted):
		return &pb.SetTotalResponse{Stock: stock}, 0
	case counted.Before(s.counted):
		return nil, staleCount
	case req.OnHand != nil:
		total = req.GetOnHand()
		for _, moved := range s.movements {
			if moved.at.After(counted) {
				total += moved.units
			}
		}
		total = max(0, total) + stock.GetShipped()
	}
	s.total, s.version, s.counted = total, max(s.version, req.GetVersion()), counted
	stock, _ = m.stock(req.GetSku())
	return &pb.SetTotalResponse{Stock: stock, Applied: true}, 0
}

func updateRules(rules, from *pb.Rules, paths []string) {
	for _, path := range paths {
		switch path {
		case "rules.per_buyer_limit":
			rules.PerBuyerLimit = from.GetPerBuyerLimit()
		case "rules.open_time":
			rules.OpenTime = from.GetOpenTime()
		case "rules.close_time":
			rules.CloseTime = from.GetCloseTime()
		case "rules.paused":
			rules.Paused = from.GetPaused()
		}
	}
}

func (m *model) setRules(req *pb.SetRulesRequest) (*pb.SetRulesResponse, pb.ErrorReason) {
	skus := slices.Compact(slices.Sorted(slices.Values(req.GetSkus())))
	if req.GetSku() != "" {
		skus = []string{req.GetSku()}
	}
	for sku := range m.skus {
		if req.Prefix != nil && strings.HasPrefix(sku, req.GetPrefix()) {
			skus = append(skus, sku)
		}
	}
	if !m.exists || slices.ContainsFunc(skus, func(sku string) bool { return m.skus[sku] == nil }) {
		return nil, m.missing(noSKU)
	}
	for _, sku := range skus {
		updateRules(m.skus[sku].rules, req.GetRules(), req.GetUpdateMask().GetPaths())
	}
	stock, _ := m.stock(req.GetSku())
	return &pb.SetRulesResponse{Stock: stock, Matched: int64(len(skus))}, 0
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
