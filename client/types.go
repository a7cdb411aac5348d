package client

import (
	"math/rand/v2"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// The SDK returns the API's own messages. These aliases save you an import.
type (
	// Stock is the state of one SKU.
	Stock = inventoryv1.Stock
	// Counts is a SKU's units by state.
	Counts = inventoryv1.GetSoldResponse
	// Rules restrict when and to whom a SKU or a catalog sells.
	Rules = inventoryv1.Rules
	// CatalogInfo is the settings of one catalog.
	CatalogInfo = inventoryv1.Catalog
	// Reservation is one checkout attempt that took stock or waits for it.
	Reservation = inventoryv1.Reservation
	// State is the state of a reservation, such as held or sold.
	State = inventoryv1.State
	// Event is one change of a catalog.
	Event = inventoryv1.Event
	// EventKind says what an event records.
	EventKind = inventoryv1.EventKind
	// AuditReport is the result of [Catalog.Audit].
	AuditReport = inventoryv1.AuditResponse
	// StockChanges is one update from [Catalog.WatchPrefix].
	StockChanges = inventoryv1.WatchStockResponse
	// Reader is a named position in a catalog's ledger.
	Reader = inventoryv1.Reader
	// Memory is how much memory Redis uses, and may use.
	Memory = inventoryv1.GetMemoryResponse
	// Freeze says why a catalog is frozen, and which events it lacks.
	Freeze = inventoryv1.Freeze
	// Note says who did something, when and why.
	Note = inventoryv1.Note
	// CursorCheck is the result of [Catalog.CheckCursor].
	CursorCheck = inventoryv1.CheckCursorResponse
	// CursorState says what became of the event that a cursor names.
	CursorState = inventoryv1.CursorState
)

// The states of a cursor. The proto says what each means.
const (
	CursorCurrent   = inventoryv1.CursorState_CURSOR_STATE_CURRENT
	CursorPruned    = inventoryv1.CursorState_CURSOR_STATE_PRUNED
	CursorDeleted   = inventoryv1.CursorState_CURSOR_STATE_DELETED
	CursorLost      = inventoryv1.CursorState_CURSOR_STATE_LOST
	CursorAbandoned = inventoryv1.CursorState_CURSOR_STATE_ABANDONED
)

// The states of a reservation.
const (
	StateHeld     = inventoryv1.State_STATE_HELD
	StateSold     = inventoryv1.State_STATE_SOLD
	StateReleased = inventoryv1.State_STATE_RELEASED
	StateExpired  = inventoryv1.State_STATE_EXPIRED
	StateReturned = inventoryv1.State_STATE_RETURNED
	StateWaiting  = inventoryv1.State_STATE_WAITING
)

// The kinds of event. The proto says what each means.
const (
	EventStockCreated   = inventoryv1.EventKind_EVENT_KIND_STOCK_CREATED
	EventStockAdjusted  = inventoryv1.EventKind_EVENT_KIND_STOCK_ADJUSTED
	EventTotalSet       = inventoryv1.EventKind_EVENT_KIND_TOTAL_SET
	EventRulesSet       = inventoryv1.EventKind_EVENT_KIND_RULES_SET
	EventStockDeleted   = inventoryv1.EventKind_EVENT_KIND_STOCK_DELETED
	EventCatalogUpdated = inventoryv1.EventKind_EVENT_KIND_CATALOG_UPDATED
	EventHeld           = inventoryv1.EventKind_EVENT_KIND_HELD
	EventSold           = inventoryv1.EventKind_EVENT_KIND_SOLD
	EventConfirmed      = inventoryv1.EventKind_EVENT_KIND_CONFIRMED
	EventReleased       = inventoryv1.EventKind_EVENT_KIND_RELEASED
	EventExpired        = inventoryv1.EventKind_EVENT_KIND_EXPIRED
	EventExtended       = inventoryv1.EventKind_EVENT_KIND_EXTENDED
	EventReturned       = inventoryv1.EventKind_EVENT_KIND_RETURNED
	EventIdEnded        = inventoryv1.EventKind_EVENT_KIND_ID_ENDED
	EventCatalogThawed  = inventoryv1.EventKind_EVENT_KIND_CATALOG_THAWED
	EventWaiting        = inventoryv1.EventKind_EVENT_KIND_WAITING
	EventOffered        = inventoryv1.EventKind_EVENT_KIND_OFFERED
	EventShipped        = inventoryv1.EventKind_EVENT_KIND_SHIPPED
	EventHoldReduced    = inventoryv1.EventKind_EVENT_KIND_HOLD_REDUCED
	EventHoldRefilled   = inventoryv1.EventKind_EVENT_KIND_HOLD_REFILLED
	EventCatalogFrozen  = inventoryv1.EventKind_EVENT_KIND_CATALOG_FROZEN
)

// NewID returns 100 random bits as 20 letters and digits, for use as a
// reservation id or a request id.
func NewID() string {
	const alphabet = "0123456789abcdefghjkmnpqrstvwxyz"
	var id [20]byte
	// The runtime's generator is ChaCha8 seeded by the system, and costs no system call.
	high, low := rand.Uint64(), rand.Uint64()
	for i := range len(id) / 2 {
		id[2*i], id[2*i+1] = alphabet[high&31], alphabet[low&31]
		high, low = high>>5, low>>5
	}
	return string(id[:])
}

func orNewID(id string) string {
	if id == "" {
		return NewID()
	}
	return id
}
