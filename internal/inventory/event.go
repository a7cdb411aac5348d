package inventory

import "time"

// EventKind says what an event changed. The numbers are the API's.
type EventKind int32

// The kinds.
const (
	EventStockCreated EventKind = iota + 1
	EventStockAdjusted
	EventTotalSet
	EventRulesSet
	EventStockDeleted
	EventCatalogUpdated
	EventHeld
	EventSold
	EventConfirmed
	EventReleased
	EventExpired
	EventExtended
	EventReturned
	EventIDEnded
	EventCatalogThawed
	EventWaiting
	EventOffered
	EventShipped
	EventHoldReduced
	EventHoldRefilled
	EventCatalogFrozen
)

// Event is one change of a catalog, with its subject as the change left it.
type Event struct {
	Sequence int64
	Time     Time
	Kind     EventKind
	Cursor   string

	Reservation *Reservation
	Stock       *Stock
	Catalog     *Catalog

	RequestID                     string
	Note                          Note
	Returned, Shipped, WrittenOff []Item
	// Moved is what left a hold for other orders, or came back from them.
	Moved                []Item
	Delta, Version       int64
	Replaces, ReplacedBy string
	Reacquired           bool
	// Effective is when a movement or a count happened, and Requested the delta that an adjustment asked for.
	Effective time.Time
	Requested int64
	// ShelfCount is set if a total was set by a count of the shelf.
	ShelfCount bool
	// Waited lists the SKUs and pools that gained or lost a waiter. Cause says why a waiter expired.
	Waited []string
	Cause  Outcome
	// Repeated marks an expiry that stored format 2 logged a second time. It moves nothing.
	Repeated bool
}

// Creates reports whether the event is the first of a reservation.
func (e *Event) Creates() bool {
	return e.Kind == EventHeld || e.Kind == EventSold || e.Kind == EventIDEnded || e.Kind == EventWaiting
}

// Units returns the items that the event moved, and the change in held and sold for each of their units.
func (e *Event) Units() (items []Item, held, sold int64) {
	switch {
	case e.Repeated:
	case e.Kind == EventHeld || e.Kind == EventOffered:
		return e.Reservation.Items, 1, 0
	case e.Kind == EventSold || e.Reacquired:
		return e.Reservation.Items, 0, 1
	case e.Kind == EventConfirmed:
		return e.Reservation.Items, -1, 1
	case (e.Kind == EventReleased || e.Kind == EventExpired) && e.Waited == nil:
		return e.Reservation.Items, -1, 0
	case e.Kind == EventReturned:
		return e.Returned, 0, -1
	case e.Kind == EventHoldReduced:
		return e.Moved, -1, 0
	case e.Kind == EventHoldRefilled:
		return e.Moved, 1, 0
	}
	return nil, 0, 0
}

// EachCounter calls visit with the units that some taken items use of each SKU and pool.
func EachCounter(items []Item, visit func(sku string, units int64)) {
	for i := range items {
		item := &items[i]
		visit(item.SKU, item.Quantity)
		for k := range item.Pools {
			visit(item.Pools[k].SKU, item.Quantity*item.Pools[k].Quantity)
		}
	}
}

// Moves calls move with the change that the event made to each SKU's counts.
// Summed over a ledger, the changes are the counts.
func (e *Event) Moves(move func(sku string, change Counts)) {
	switch {
	case e.Repeated:
		return
	case e.Kind == EventStockDeleted:
		move(e.Stock.SKU, Counts{Total: -e.Stock.Total})
	case e.Delta != 0:
		move(e.Stock.SKU, Counts{Total: e.Delta})
	}
	items, held, sold := e.Units()
	EachCounter(items, func(sku string, units int64) { move(sku, Counts{Held: held * units, Sold: sold * units}) })
	EachCounter(e.WrittenOff, func(sku string, units int64) { move(sku, Counts{Total: -units}) })

	sign := int64(-1)
	if e.Kind == EventShipped || e.Kind == EventWaiting {
		sign = 1
	}
	EachCounter(e.Shipped, func(sku string, units int64) { move(sku, Counts{Shipped: sign * units}) })
	for _, sku := range e.Waited {
		move(sku, Counts{Waiting: sign})
	}
}

// Reader is a named position in a ledger.
type Reader struct {
	Name, Cursor  string
	Sequence, Lag int64
	LagTime       time.Duration
	Owner         string // It is the actor that created the reader, and empty if there was none.
}

// Difference is one disagreement between the ledger and the stored state.
type Difference struct {
	SKU, ReservationID, Buyer string
	Field, Ledger, Stored     string
}

// Audit is the verdict of comparing a ledger with the stored state.
type Audit struct {
	Differences                []Difference // These are only the first MaxDifferences.
	DifferenceCount            int64
	Sequence                   int64
	Events, SKUs, Reservations int64
}
