package checker

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	held     = pb.State_STATE_HELD
	sold     = pb.State_STATE_SOLD
	released = pb.State_STATE_RELEASED
	expired  = pb.State_STATE_EXPIRED
	returned = pb.State_STATE_RETURNED
	waiting  = pb.State_STATE_WAITING
)

// snapshot is the state of a catalog after some event. Its counts are summed from the reservations, never copied from the service.
type snapshot struct {
	now                      time.Time
	sequence                 int64
	rules                    *pb.Rules
	retention, saleRetention time.Duration
	// hasWarehouse is set once the catalog has had a shipment or a count of a shelf.
	hasWarehouse bool
	// everRetained is set once the catalog has had a retention.
	everRetained bool
	stocks       map[string]stock
	orders       map[string]order
	// owned counts each buyer's units, and seats counts the orders that have each seat. Both can outlive pruning.
	owned map[holding]int64
	seats map[seat]int
	// requests records when each request id took effect.
	requests map[request]time.Time
	// draw is the sequence at which the present draw began, or zero.
	draw   int64
	frozen bool
	// thawed is the time of the last thaw.
	thawed time.Time
}

// holding identifies a buyer's units of a SKU or a pool. An empty sku means the whole catalog.
type holding struct{ buyer, sku string }

type request struct {
	kind pb.EventKind
	id   string
}

type stock struct {
	total, held, sold, shipped int64
	rules                      *pb.Rules
	pools                      []*pb.Item
	rows                       []Row
	created                    int64
	// counted is when it was last created, counted or given a total.
	counted time.Time
}

func (s stock) seated() bool { return len(s.rows) > 0 }

func (s stock) used() int64 { return s.held + s.sold }

func (s stock) free() int64 { return max(0, s.total-s.used()) }

type order struct {
	*pb.Reservation
	// request is the step that made it, and cart has that step's lines.
	request *Step
	cart    []*pb.Item
	// length is how long it was to be held.
	length time.Duration
	// changed is its latest event.
	changed *pb.Event
	// firstSequence is the sequence of its first event.
	firstSequence int64
	// hadUnits is set once it has been held or sold.
	hadUnits bool
	// releasedAfterExpiry rules out a late payment.
	releasedAfterExpiry bool
	// perhapsReleased is set if a restore may have carried such a release over.
	perhapsReleased bool
	entry           entry
	blockState
}

func (o order) in(states ...pb.State) bool { return slices.Contains(states, o.GetState()) }

// remaining returns how many units of each SKU a sale has not returned.
func (o order) remaining() map[string]int64 {
	if !o.in(sold) {
		return map[string]int64{}
	}
	return without(quantities(o.GetItems()), o.GetReturned())
}

func (o order) unshipped() map[string]int64 { return without(o.remaining(), o.GetShipped()) }

// movable returns the units that a message of the warehouse can be about. It always says whether they had been shipped.
func (o order) movable(s Step) map[string]int64 {
	if s.Shipped {
		return quantities(o.GetShipped())
	}
	return o.unshipped()
}

func newSnapshot() *snapshot {
	return &snapshot{
		stocks: map[string]stock{}, orders: map[string]order{},
		owned: map[holding]int64{}, seats: map[seat]int{}, requests: map[request]time.Time{},
	}
}

func (snap *snapshot) clone() *snapshot {
	next := *snap
	next.stocks, next.orders, next.owned = maps.Clone(snap.stocks), maps.Clone(snap.orders), maps.Clone(snap.owned)
	next.seats, next.requests = maps.Clone(snap.seats), maps.Clone(snap.requests)
	return &next
}

// with returns the snapshot after an event. The cause is the step that logged the event, if that is known.
func (snap *snapshot) with(e *pb.Event, cause Step) *snapshot {
	next := snap.clone()
	switch next.sequence = e.GetSequence(); {
	case e.GetKind() == frozenEvent:
		next.frozen = true
	case e.GetKind() == thawedEvent:
		next.frozen, next.thawed = false, snap.now
	case isAboutBlock(e):
		next.applyBlockEvent(e)
	case e.GetReservation() != nil:
		next.applyOrder(e, cause)
	case e.GetStock() != nil:
		next.applyStock(e, cause)
	case e.GetCatalog() != nil:
		next.rules, next.retention = e.GetCatalog().GetRules(), e.GetCatalog().GetRetention().AsDuration()
		next.saleRetention = e.GetCatalog().GetSaleRetention().AsDuration()
		next.everRetained = snap.everRetained || next.retention > 0
	}
	if e.GetRequestId() != "" {
		next.requests[request{e.GetKind(), e.GetRequestId()}] = snap.now
	}
	next.hasWarehouse = snap.hasWarehouse || cause.Do == doShip || cause.Do == doCount
	next.followDraw(snap, e)
	return next
}

func (snap *snapshot) applyStock(e *pb.Event, cause Step) {
	sku := e.GetStock().GetSku()
	s := snap.stocks[sku]
	if e.GetKind() == pb.EventKind_EVENT_KIND_STOCK_CREATED {
		s = stock{pools: itemsOf(cause.Lines), rows: cause.Rows, created: e.GetSequence()}
	}
	if cause.Do == doAddRows {
		s.rows = slices.Concat(s.rows, cause.Rows)
	}
	if cause.Do == doInit || cause.Do == doCount || cause.Do == doSetTotal {
		s.counted = cause.at
	}
	s.total, s.rules = s.total+e.GetDelta(), e.GetStock().GetRules()
	if snap.stocks[sku] = s; e.GetKind() == pb.EventKind_EVENT_KIND_STOCK_DELETED {
		delete(snap.stocks, sku)
	}
}

func (snap *snapshot) applyOrder(e *pb.Event, cause Step) {
	r := e.GetReservation()
	o, known := snap.orders[r.GetReservationId()]
	if !known {
		o = order{request: &cause, length: cause.Hold.duration(), cart: itemsOf(cause.Lines), firstSequence: e.GetSequence()}
	}
	snap.addToCounts(o.Reservation, -1)
	snap.addToCounts(r, 1)
	was := o
	if o.Reservation, o.changed = r, e; !o.hadUnits && o.in(held, sold) {
		o.hadUnits, o.lines = true, quantities(r.GetItems())
	}
	snap.orders[r.GetReservationId()] = o
	snap.followBlock(was, o)
	if old := snap.orders[cause.Replaces]; old.in(expired) || snap.overdue(old) {
		old.releasedAfterExpiry = true
		snap.orders[cause.Replaces] = old
	}
	for _, item := range e.GetWrittenOff() {
		snap.edit(item.GetSku(), func(s *stock) { s.total -= item.GetQuantity() })
	}
}

func (snap *snapshot) edit(sku string, change func(*stock)) {
	s := snap.stocks[sku]
	change(&s)
	snap.stocks[sku] = s
}

// addToCounts adds a reservation's units to the counts. A sign of -1 subtracts them.
func (snap *snapshot) addToCounts(r *pb.Reservation, sign int64) {
	if r.GetState() != held && r.GetState() != sold {
		return
	}
	items, _ := minus(r.GetItems(), r.GetReturned()) // A line that has come back whole may be of a SKU that is gone.
	for sku, n := range snap.units(items) {
		snap.owned[holding{r.GetBuyerId(), sku}] += sign * n
		if r.GetState() == held {
			snap.edit(sku, func(s *stock) { s.held += sign * n })
		} else {
			snap.edit(sku, func(s *stock) { s.sold += sign * n })
		}
	}
	snap.owned[holding{buyer: r.GetBuyerId()}] += sign * sum(items)
	for _, at := range snap.seatsOf(items...) {
		snap.seats[at] += int(sign)
	}
	for sku, n := range snap.units(r.GetShipped()) {
		snap.edit(sku, func(s *stock) { s.shipped += sign * n })
	}
}

// counters returns how many units one unit of a SKU takes from the SKU itself and from each of its pools.
func (snap *snapshot) counters(sku string) map[string]int64 {
	each := map[string]int64{sku: 1}
	for _, pool := range snap.stocks[sku].pools {
		each[pool.GetSku()] = pool.GetQuantity()
	}
	return each
}

// units returns how many units the items take from each SKU and pool.
func (snap *snapshot) units(items []*pb.Item) map[string]int64 {
	units := map[string]int64{}
	for _, item := range items {
		for sku, each := range snap.counters(item.GetSku()) {
			units[sku] += each * item.GetQuantity()
		}
	}
	return units
}

func quantities(items []*pb.Item) map[string]int64 {
	bySKU := map[string]int64{}
	for _, item := range items {
		bySKU[item.GetSku()] += item.GetQuantity()
	}
	return bySKU
}

// without takes items away from the units of each SKU.
func without(units map[string]int64, items []*pb.Item) map[string]int64 {
	for _, item := range items {
		units[item.GetSku()] -= item.GetQuantity()
	}
	return units
}

func covers(units map[string]int64, items []*pb.Item) bool {
	return !slices.ContainsFunc(items, func(item *pb.Item) bool { return item.GetQuantity() > units[item.GetSku()] })
}

func sameUnits(a, b []*pb.Item) bool { return maps.Equal(quantities(a), quantities(b)) }

func sum(items []*pb.Item) (n int64) {
	for _, item := range items {
		n += item.GetQuantity()
	}
	return n
}

func (snap *snapshot) overdue(o order) bool {
	return !snap.frozen && o.in(held, waiting) && !o.GetExpireTime().AsTime().After(snap.now)
}

// checkSwept returns an error if an overdue hold still has its units.
func (snap *snapshot) checkSwept() error {
	for _, o := range snap.orders {
		if o.in(held) && snap.overdue(o) {
			return fmt.Errorf("%s still has its units", describe(o.Reservation))
		}
	}
	return nil
}

// agreesWith compares what the service shows of a SKU with the snapshot.
func (snap *snapshot) agreesWith(got *pb.Stock) error {
	s, known := snap.stocks[got.GetSku()]
	want := &pb.Stock{
		Sku: got.GetSku(), Total: s.total, Held: s.held, Sold: s.sold, Shipped: s.shipped, OnHand: s.total - s.shipped,
		Available: s.free(), Shortfall: max(0, s.used()-s.total), Rules: s.rules, DrawsFrom: s.pools, Seated: s.seated(),
	}
	for _, pool := range s.pools {
		want.Available = min(want.GetAvailable(), snap.stocks[pool.GetSku()].free()/pool.GetQuantity())
	}
	for _, w := range snap.waiters() {
		if snap.touches(w.cart, got.GetSku()) {
			want.Waiting++
		}
	}
	if !known || !proto.Equal(got, want) {
		return fmt.Errorf("the service shows {%v}, and the reservations add up to {%v}", got, want)
	}
	return nil
}
