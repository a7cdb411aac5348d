package inventory

// Cause names what stands in the way of a change. The texts are stored with the first answers of requests, so they never change.
type Cause string

// The causes that a replica finds. The script has more.
const (
	CauseNoCatalog        Cause = "catalog"
	CauseNoSKU            Cause = "sku"
	CauseNoReservation    Cause = "reservation"
	CauseNoReader         Cause = "reader"
	CauseFrozen           Cause = "frozen"
	CauseSKUExists        Cause = "exists"
	CauseRequestReused    Cause = "request"
	CauseWrongState       Cause = "state"
	CauseTotalTooLarge    Cause = "total"
	CauseTooManyReaders   Cause = "readers"
	CauseNotAPool         Cause = "pool"
	CauseSeated           Cause = "seated"
	CauseNameTheSeats     Cause = "which seats"
	CauseCountInFuture    Cause = "future"
	CauseStaleExpectation Cause = "stale"
	CauseCountOvertaken   Cause = "overtaken"
	CauseCountTooOld      Cause = "old count"
	CauseInsufficient     Cause = "insufficient"
	CauseReturnExceeds    Cause = "excess"
	CauseSeatsNotSold     Cause = "other seats"
	CauseNotShipped       Cause = "unshipped"
	CauseAlreadyShipped   Cause = "shipped"
	CauseShipmentExceeds  Cause = "overshipped"
	CauseStartPruned      Cause = "start pruned"
	CauseCursorAhead      Cause = "cursor"
	CauseSKUInUse         Cause = "sku in use"
	CauseCatalogInUse     Cause = "catalog in use"
	CauseCatalogUnread    Cause = "unread"
)

// Objection is why a change cannot be made. The store words it for the caller.
type Objection struct {
	Cause Cause
	// Detail has the names and numbers for the message.
	Detail string
}

// Final reports whether a request id keeps the objection as its answer. It does not keep a fault in the request that its sender can mend.
func (o *Objection) Final() bool {
	switch o.Cause {
	case CauseNoSKU, CauseNoReservation, CauseSeated, CauseNameTheSeats:
		return false
	default:
		return true
	}
}
