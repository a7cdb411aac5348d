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

// books is a catalog at one moment. Its counts are summed from the reservations, never copied from the service.
type books struct {
	now       time.Time
	sequence  int64
	rules     *pb.Rules
	retention time.Duration
	// everRetained is set once the catalog has had a retention.
	everRetained bool
	stocks       map[string]stock
	orders       map[string]order
	// owned has the units of each buyer, and seats has how many orders have each seat. Both outlive pruning.
	owned map[holding]int64
	seats map[seat]int
	// requests has when each request id took effect.
	requests map[request]time.Time
	// draw is the sequence at which the present draw began, or zero.
	draw int64
}

// holding names a buyer's units of a SKU or a pool, or without one of the whole catalog.
type holding struct{ buyer, sku string }

type seat struct {
	sku, row string
	number   int32
}

type request struct {
	kind pb.EventKind
	id   string
}

type stock struct {
	total, held, sold, shipped int64
	rules                      *pb.Rules
	pools                      []*pb.Item
	rows                       []int32
	created                    int64
	shelf                      shelf
}

func (s stock) used() int64 { return s.held + s.sold }

func (s stock) free() int64 { return max(0, s.total-s.used()) }

type order struct {
	*pb.Reservation
	cart    []*pb.Item
	changed *pb.Event
	// made is the sequence of its first event.
	made int64
	// hadUnits is set once it has held any, and givenUp once it was released after it expired.
	hadUnits, givenUp bool
	entry             entry
}

func (o order) in(states ...pb.State) bool { return slices.Contains(states, o.GetState()) }

func newBooks() *books {
	return &books{
		stocks: map[string]stock{}, orders: map[string]order{},
		owned: map[holding]int64{}, seats: map[seat]int{}, requests: map[request]time.Time{},
	}
}

// with returns the books as an event leaves them. The cause is the step that logged it, if that is known.
func (b *books) with(e *pb.Event, cause Step) *books {
	next := *b
	next.stocks, next.orders, next.owned = maps.Clone(b.stocks), maps.Clone(b.orders), maps.Clone(b.owned)
	next.seats, next.requests, next.sequence = maps.Clone(b.seats), maps.Clone(b.requests), e.GetSequence()
	switch {
	case e.GetReservation() != nil:
		next.enterOrder(e, cause)
	case e.GetStock() != nil:
		next.enterStock(e, cause)
	case e.GetCatalog() != nil:
		next.rules, next.retention = e.GetCatalog().GetRules(), e.GetCatalog().GetRetention().AsDuration()
		next.everRetained = b.everRetained || next.retention > 0
	}
	if e.GetRequestId() != "" {
		next.requests[request{e.GetKind(), e.GetRequestId()}] = b.now
	}
	next.moveShelves(e, cause)
	next.followDraw(b, e)
	return &next
}

func (b *books) enterStock(e *pb.Event, cause Step) {
	sku := e.GetStock().GetSku()
	s := b.stocks[sku]
	if e.GetKind() == pb.EventKind_EVENT_KIND_STOCK_CREATED {
		s = stock{pools: itemsOf(cause.Lines), rows: cause.Rows, created: e.GetSequence()}
	}
	s.total, s.rules = s.total+e.GetDelta(), e.GetStock().GetRules()
	if b.stocks[sku] = s; e.GetKind() == pb.EventKind_EVENT_KIND_STOCK_DELETED {
		delete(b.stocks, sku)
	}
}

func (b *books) enterOrder(e *pb.Event, cause Step) {
	r := e.GetReservation()
	o, known := b.orders[r.GetReservationId()]
	if !known {
		o = order{cart: itemsOf(cause.Lines), made: e.GetSequence()}
	}
	b.tally(o.Reservation, -1)
	b.tally(r, 1)
	o.Reservation, o.changed = r, e
	o.hadUnits = o.hadUnits || o.in(held, sold)
	b.orders[r.GetReservationId()] = o
	for _, item := range e.GetWrittenOff() {
		b.edit(item.GetSku(), func(s *stock) { s.total -= item.GetQuantity() })
	}
}

func (b *books) edit(sku string, change func(*stock)) {
	s := b.stocks[sku]
	change(&s)
	b.stocks[sku] = s
}

// tally adds what a reservation has to the counts, or with a sign of -1 takes it out.
func (b *books) tally(r *pb.Reservation, sign int64) {
	if r.GetState() != held && r.GetState() != sold {
		return
	}
	add := func(items []*pb.Item, sign int64) {
		for sku, n := range b.units(items) {
			b.owned[holding{r.GetBuyerId(), sku}] += sign * n
			if r.GetState() == held {
				b.edit(sku, func(s *stock) { s.held += sign * n })
			} else {
				b.edit(sku, func(s *stock) { s.sold += sign * n })
			}
		}
		for _, item := range items {
			b.owned[holding{buyer: r.GetBuyerId()}] += sign * item.GetQuantity()
			for _, each := range item.GetSeats() {
				b.seats[seat{item.GetSku(), each.GetRow(), each.GetNumber()}] += int(sign)
			}
		}
	}
	add(r.GetItems(), sign)
	add(r.GetReturned(), -sign)
	for sku, n := range b.units(r.GetShipped()) {
		b.edit(sku, func(s *stock) { s.shipped += sign * n })
	}
}

// counters returns what one unit of a SKU takes of itself and of each pool.
func (b *books) counters(sku string) map[string]int64 {
	each := map[string]int64{sku: 1}
	for _, pool := range b.stocks[sku].pools {
		each[pool.GetSku()] = pool.GetQuantity()
	}
	return each
}

// units returns what some items take of each SKU and pool.
func (b *books) units(items []*pb.Item) map[string]int64 {
	units := map[string]int64{}
	for _, item := range items {
		for sku, each := range b.counters(item.GetSku()) {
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

func sameUnits(a, b []*pb.Item) bool { return maps.Equal(quantities(a), quantities(b)) }

func sum(items []*pb.Item) (n int64) {
	for _, item := range items {
		n += item.GetQuantity()
	}
	return n
}

func (b *books) overdue(o order) bool {
	return o.in(held, waiting) && !o.GetExpireTime().AsTime().After(b.now)
}

// swept returns an error while units sit in a hold that is past its time.
func (b *books) swept() error {
	for _, o := range b.orders {
		if o.in(held) && b.overdue(o) {
			return fmt.Errorf("%s still has its units", describe(o.Reservation))
		}
	}
	return nil
}

// agreesWith compares what the service shows of a SKU with the books.
func (b *books) agreesWith(got *pb.Stock) error {
	s, known := b.stocks[got.GetSku()]
	want := &pb.Stock{
		Sku: got.GetSku(), Total: s.total, Held: s.held, Sold: s.sold, Shipped: s.shipped, OnHand: max(0, s.total-s.shipped),
		Available: s.free(), Shortfall: max(0, s.used()-s.total), Rules: s.rules, DrawsFrom: s.pools, Seated: len(s.rows) > 0,
	}
	for _, pool := range s.pools {
		want.Available = min(want.GetAvailable(), b.stocks[pool.GetSku()].free()/pool.GetQuantity())
	}
	for _, w := range b.waiters() {
		if b.touches(w.cart, got.GetSku()) {
			want.Waiting++
		}
	}
	if !known || !proto.Equal(got, want) {
		return fmt.Errorf("the service shows {%v}, and the reservations add up to {%v}", got, want)
	}
	return nil
}
