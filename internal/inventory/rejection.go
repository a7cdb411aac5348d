package inventory

// Cause identifies why a change was rejected. The texts are stored with the answers to requests, so they must never change.
type Cause string

// The causes that a replica finds. The script has more.
const (
	CauseNoCatalog        Cause = "catalog"
	CauseNoSKU            Cause = "sku"
	CauseNoReservation    Cause = "reservation"
	CauseNoReader         Cause = "reader"
	CauseFrozen           Cause = "frozen"
	CauseCopyEnded        Cause = "copy ended"
	CauseOtherRestore     Cause = "other restore"
	CauseIDReused         Cause = "reused"
	CauseSKUExists        Cause = "exists"
	CauseRequestReused    Cause = "request"
	CauseWrongState       Cause = "state"
	CauseTotalTooLarge    Cause = "total"
	CauseTooManyReaders   Cause = "readers"
	CauseNotAPool         Cause = "pool"
	CauseSecondHall       Cause = "second hall"
	CauseRowExists        Cause = "row exists"
	CauseSeated           Cause = "seated"
	CauseNameTheSeats     Cause = "which seats"
	CauseCountInFuture    Cause = "future"
	CauseMovedInFuture    Cause = "future movement"
	CauseStaleExpectation Cause = "stale"
	CauseCountOvertaken   Cause = "overtaken"
	CauseCountTooOld      Cause = "old count"
	CauseInsufficient     Cause = "insufficient"
	CauseReturnExceeds    Cause = "excess"
	CauseSeatsNotSold     Cause = "other seats"
	CauseNotShipped       Cause = "unshipped"
	CauseNotShippedYet    Cause = "not shipped yet"
	CauseAlreadyShipped   Cause = "shipped"
	CauseShipmentExceeds  Cause = "overshipped"
	CauseStartPruned      Cause = "start pruned"
	CauseCursorAhead      Cause = "cursor"
	CauseSKUInUse         Cause = "sku in use"
	CauseCatalogInUse     Cause = "catalog in use"
	CauseCatalogUnread    Cause = "unread"
)

// Rejection says why a change cannot be made. The store turns it into an error message.
type Rejection struct {
	Cause Cause
	// Detail has the names and numbers for the message.
	Detail string
}

// Final reports whether the rejection is stored as the answer to its request id. A mistake that the sender can correct is not
// stored, so the id can be used again.
func (o *Rejection) Final() bool {
	switch o.Cause {
	case CauseNoSKU, CauseNoReservation, CauseSeated, CauseNameTheSeats, CauseMovedInFuture, CauseNotShippedYet:
		return false
	default:
		return true
	}
}
