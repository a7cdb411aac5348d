package format

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// failure describes an error that the script or a replica reports as a cause and a detail.
type failure struct {
	// constant is its name in Lua, if the script reports it.
	constant string
	cause    inventory.Cause
	explain  explainer
}

type explainer func(catalog, detail string) error

// says builds an explainer from a message template. {catalog} and {detail} are replaced by those values, quoted. {1} is the detail
// up to its first comma, and {2} is the rest.
func says(reason inventory.Reason, message string) explainer {
	return func(catalog, detail string) error {
		first, second, _ := strings.Cut(detail, ",")
		return &inventory.Error{Reason: reason, Message: strings.NewReplacer(
			"{catalog}", strconv.Quote(catalog), "{detail}", strconv.Quote(detail), "{1}", first, "{2}", strconv.Quote(second),
		).Replace(message)}
	}
}

func invalid(message string, limit ...any) explainer {
	return says(inventory.ReasonInvalidArgument, fmt.Sprintf(message, limit...))
}

// unlessEmpty explains with one message if there is a detail, and with another if not.
func unlessEmpty(reason inventory.Reason, message, otherwise string) explainer {
	return func(catalog, detail string) error {
		if detail == "" {
			return says(reason, otherwise)(catalog, detail)
		}
		return says(reason, message)(catalog, detail)
	}
}

var errNoSKU = says(inventory.ReasonSKUNotFound, "catalog {catalog} has no SKU {detail}; check the name, or create it with InitStock")

var failures = []failure{
	{"NO_CATALOG", inventory.CauseNoCatalog, says(inventory.ReasonCatalogNotFound, "there is no catalog {catalog}; check the name, or create it with InitStock")},
	{"NO_SKU", inventory.CauseNoSKU, errNoSKU},
	{"NO_RESERVATION", inventory.CauseNoReservation, says(inventory.ReasonReservationNotFound, "catalog {catalog} has no reservation {detail}; check the id")},
	{"", inventory.CauseNoReader, says(inventory.ReasonReaderNotFound, "catalog {catalog} has no reader {detail}; check the name, or create it with CreateReader")},
	{"NO_SEAT", "seat", noSeat},

	{"", inventory.CauseSKUExists, skuExists},
	{"ID_REUSED", inventory.CauseIDReused, says(inventory.ReasonIDReused,
		"this reservation_id was used for another cart, buyer, hold, replaces, wait, exchange, from_hold or override; a new attempt needs a new id")},
	{"", inventory.CauseRequestReused, unlessEmpty(inventory.ReasonIDReused,
		"this request_id was used for {detail}; a new request needs a new id", "this request_id was used with other amounts; a new request needs a new id")},
	{"BUYER_REQUIRED", "buyer", says(inventory.ReasonBuyerRequired, "buyer_id is required, because a per-buyer limit applies")},
	{"WRONG_STATE", inventory.CauseWrongState, wrongState},

	{"EXPIRY_TOO_FAR", "expiry", invalid("expire_time must be at most 365 days ahead")},
	{"", inventory.CauseTotalTooLarge, invalid("this would take the total of {1} past the limit of %d", int64(inventory.MaxQuantity))},
	{"TOO_MANY_POOLS", "pools", invalid("a cart's SKUs, alternatives and their pools must be at most %d in all", inventory.MaxCartCounters)},
	{"TOO_MANY_SEATS", "seats", invalid("a cart must ask for at most %d seats", inventory.MaxCartSeats)},
	{"", inventory.CauseTooManyReaders, invalid("a catalog has at most %d readers; delete one first", inventory.MaxReaders)},
	{"TOO_MUCH_METADATA", "metadata", invalid("metadata must have at most %d keys and %d bytes, with what the hold has already",
		inventory.MaxMetadataKeys, inventory.MaxMetadataBytes)},
	{"", inventory.CauseNotAPool, invalid("SKU {detail} cannot be a pool, because it has pools of its own")},
	{"", inventory.CauseSecondHall, invalid("SKU {detail} has numbered seats, so it can be a pool only with a quantity of 1, and of a SKU that has no other seats")},
	{"", inventory.CauseSeated, invalid("SKU {detail} has numbered seats, so only AddRows changes its total; " +
		"to keep seats off sale, hold them in a Reserve with override")},
	{"SEAT_TWICE", "seat twice", invalid("items must not name seat {1} of row {2} twice")},
	{"", inventory.CauseRowExists, says(inventory.ReasonSKUExists,
		"the SKU already has a row {detail}, and this call is not a repeat of the one that added it; rows cannot be changed, so add only new names")},
	{"NOT_SEATED", "unseated", invalid("SKU {detail} has no numbered seats of its own; if it is a ticket type, its hall has them")},
	{"", inventory.CauseNameTheSeats, invalid("name the seats of SKU {detail} that come back, or return all that remain")},
	{"", inventory.CauseCountInFuture, invalid("count_time must not be in the future; check the clock of the system that counted")},
	{"", inventory.CauseMovedInFuture, invalid("effective_time must not be in the future; check the clock of the system that sent it")},

	{"", inventory.CauseStaleExpectation, says(inventory.ReasonStaleCount, "expected_available is stale: {1} were available; read the counts and use a new request_id")},
	{"", inventory.CauseCountOvertaken, countOvertaken},
	{"", inventory.CauseCountTooOld, says(inventory.ReasonStaleCount, "count_time is over 24 hours ago and the shelf has changed since; count again")},
	{"", inventory.CauseInsufficient, insufficient},
	{"", inventory.CauseReturnExceeds, unlessEmpty(inventory.ReasonReturnExceedsSold,
		"only {1} of SKU {2} remained sold in this reservation; give back fewer, with a new id", "this sale has no units, because other orders took them all")},
	{"", inventory.CauseSeatsNotSold, says(inventory.ReasonReturnExceedsSold,
		"not all of those seats of SKU {detail} remained sold in this reservation; check them, and use a new request_id")},
	{"", inventory.CauseNotShipped, unlessEmpty(inventory.ReasonReturnExceedsSold,
		"only {1} of SKU {2} were shipped and not back; return fewer with a new request_id", "no units of this reservation were shipped and not back")},
	{"", inventory.CauseNotShippedYet, says(inventory.ReasonReturnExceedsSold,
		"not all of those units are known to be shipped and not back; if the parcel's message is late, send this again after it with the same request_id")},
	{"", inventory.CauseAlreadyShipped, says(inventory.ReasonReturnExceedsSold,
		"some of those units of SKU {detail} had been shipped; return them when they are back, with a new request_id")},
	{"NOT_BACK", "not back", says(inventory.ReasonReturnExceedsSold,
		"some of those units of SKU {detail} had been shipped, and the new cart does not take them; set exchange.shipped once they are back")},
	{"", inventory.CauseShipmentExceeds, unlessEmpty(inventory.ReasonShipmentExceedsSold,
		"only {1} of SKU {2} remained to ship in this reservation; ship fewer with a new request_id", "no units of this reservation remained to ship")},
	{"LIST_FULL", "list full", says(inventory.ReasonWaitingListFull, fmt.Sprintf(
		"the waiting list of catalog {catalog} has no room for another kind of cart (at most %d kinds, which name at most %d SKUs, pools and runs of seats); "+
			"wait for a cart that others wait for, or for one SKU", inventory.MaxQueues, inventory.MaxQueueNames))},
	{"", inventory.CauseStartPruned, says(inventory.ReasonLedgerStartPruned,
		"the ledger of catalog {catalog} is pruned up to sequence {1}, so a new reader would miss orders; set accept_pruned if that is known")},
	{"", inventory.CauseCursorAhead, says(inventory.ReasonCursorOutOfRange, "the ledger of catalog {catalog} at sequence {1} was lost")},

	{"", inventory.CauseSKUInUse, skuInUse},
	{"", inventory.CauseCatalogInUse, says(inventory.ReasonInUse,
		"catalog {catalog} has reservations that are held, sold or waiting ({1}); set force to delete them too")},
	{"", inventory.CauseCatalogUnread, says(inventory.ReasonInUse, "a reader of catalog {catalog} has events still to read; let it finish, or set force")},

	{"FULL", "full", says(inventory.ReasonStoreFull, "Redis is out of memory or disk and this attempt did nothing; give it more, or set a retention")},
	{"FROZEN", inventory.CauseFrozen, frozen},
	{"COPY_ENDED", inventory.CauseCopyEnded, says(inventory.ReasonCursorOutOfRange,
		"this copy of catalog {catalog} cannot go on: it fell too far behind, or the catalog lost data, was deleted or restored, "+
			"or was written by an older inventoryd; start a new copy")},
	{"OTHER_RESTORE", inventory.CauseOtherRestore, says(inventory.ReasonRestoreRefused,
		"this restore of catalog {catalog} cannot go on: another has begun, or the catalog was thawed or deleted, or Redis lost the loaded copy; run it again")},
	{"NO_RENAME", "rename", says(inventory.ReasonRestoreRefused, "Redis refuses the command RENAME; add +rename to the ACL of its user, and run the restore again")},
	{"SCRIPT_ERROR", "script", func(catalog, detail string) error { return &ScriptError{Catalog: catalog, Detail: detail} }},
	{"IMPOSSIBLE", causeImpossible, func(catalog, detail string) error { return &ImpossibleError{Catalog: catalog, What: detail} }},
	{"OTHER_FORMAT", "format", otherFormat},
}

// frozen explains a detail that is the head's frozen setting.
func frozen(catalog, detail string) error {
	if detail == Sealed {
		return says(inventory.ReasonCatalogFrozen, "catalog {catalog} refuses every write, because it has moved to another deployment or is being restored; "+
			"ListCatalogs says which")(catalog, "")
	}
	return says(inventory.ReasonCatalogFrozen, "catalog {catalog} is frozen, because Redis lost acknowledged data, its counts had to be recomputed, "+
		"or somebody froze it; ListCatalogs says why, and an operator must restore it or call ThawCatalog")(catalog, "")
}

// ScriptError is an error that the script caught in one catalog, before any write to it.
type ScriptError struct{ Catalog, Detail string }

func (e *ScriptError) Error() string { return e.Detail }

// ImpossibleError reports a count that cannot be right. The script wrote nothing, and the catalog must be repaired. What is empty if
// the repair has already begun.
type ImpossibleError struct{ Catalog, What string }

func (e *ImpossibleError) Error() string { return cmp.Or(e.What, "a count") + " cannot be right" }

// Impossible returns the *ImpossibleError of an answer, or nil if it is anything else.
func Impossible(catalog, answer string) error {
	if what, found := strings.CutPrefix(answer, string(codeFailed)+causeImpossible+"\t"); found {
		return &ImpossibleError{Catalog: catalog, What: what}
	}
	return nil
}

const causeImpossible = "impossible"

// Failure encodes a rejection in the form in which the script reports a failure.
func Failure(o *inventory.Rejection) string {
	return string(codeFailed) + string(o.Cause) + "\t" + o.Detail
}

// Explain returns the error that a caller gets for a cause and its detail.
func Explain(catalog string, cause inventory.Cause, detail string) error {
	for i := range failures {
		if failures[i].cause == cause {
			return failures[i].explain(catalog, detail)
		}
	}
	return Corrupt("failure", string(cause)+"\t"+detail)
}

// ErrorOf is Explain for a rejection, and nil if there is none.
func ErrorOf(catalog string, o *inventory.Rejection) error {
	if o == nil {
		return nil
	}
	return Explain(catalog, o.Cause, o.Detail)
}

func decodeFailure(catalog, text string) error {
	cause, detail, _ := strings.Cut(text, "\t")
	return Explain(catalog, inventory.Cause(cause), detail)
}

// Corrupt is the error for stored text that cannot be decoded.
func Corrupt(what, raw string) error {
	return inventory.Errorf(inventory.ReasonInternal, "Redis holds a malformed %s (%.80q); run Audit on the catalog", what, raw)
}

func otherFormat(catalog, format string) error {
	ours, _ := strconv.Atoi(Version)
	if n, err := strconv.Atoi(format); err == nil && n > ours {
		return inventory.Errorf(inventory.ReasonFormatTooNew, "catalog %q is stored in format %d, which is newer than this inventoryd reads; upgrade it", catalog, n)
	}
	return inventory.Errorf(inventory.ReasonInternal, "catalog %q is marked as format %.20q, which no inventoryd has written; its meta key is damaged", catalog, format)
}

func noSeat(_, detail string) error {
	s := scanner{rest: detail}
	seat, row := s.until('\t'), s.until('\t')
	if label, isLabel := strings.CutPrefix(seat, string(labelMark)); isLabel {
		seat = "with the label " + strconv.Quote(label)
	}
	return inventory.Errorf(inventory.ReasonSeatNotFound, "SKU %q has no seat %s in a row %q; check its seat map", s.rest, seat, row)
}

func skuExists(_, detail string) error {
	total, _, _ := strings.Cut(detail, "\t")
	return inventory.Errorf(inventory.ReasonSKUExists, "the SKU exists with another quantity, or other rules, pools or rows (it was created with %s); "+
		"SetRules changes its rules, AdjustStock its quantity and AddRows adds rows, but other pools or rows need a new SKU", total)
}

// insufficient explains a detail that is the free units and their SKU. Format 2 did not store the SKU.
func insufficient(catalog, detail string) error {
	of := ""
	if strings.Contains(detail, ",") {
		of = " of SKU {2}"
	}
	return says(inventory.ReasonInsufficientStock,
		"delta removes more than the {1} that were available"+of+"; with a new request_id, remove fewer or set allow_shortfall")(catalog, detail)
}

func countOvertaken(_, detail string) error {
	s := scanner{rest: detail}
	return inventory.Errorf(inventory.ReasonStaleCount, "count_time is stale: the SKU was created or counted later, at %s; count again",
		time.UnixMicro(s.number(',')).UTC().Format(time.RFC3339Nano))
}

func skuInUse(_, detail string) error {
	s := scanner{rest: detail}
	held, sold, waiting, dependents := s.number(','), s.number(','), s.number(','), s.number(',')
	switch {
	case held+sold > 0:
		return inventory.Errorf(inventory.ReasonInUse, "the SKU has %d held and %d sold; only a SKU with neither can be deleted, so pause it instead", held, sold)
	case waiting > 0:
		return inventory.Errorf(inventory.ReasonInUse, "the SKU has waiters (%d); close its sale first, which ends their wait", waiting)
	default:
		return inventory.Errorf(inventory.ReasonInUse, "the SKU is the pool of others (%d); delete those first", dependents)
	}
}

// wrongState explains a detail that is a state's letter followed by a reservation id.
func wrongState(_, detail string) error {
	if detail == "" || stateOf(detail[0]) == 0 {
		return Corrupt("state", detail)
	}
	state := stateOf(detail[0])
	advice := "it has ended, so reserve again with a new id"
	switch state {
	case inventory.StateHeld:
		advice = "only a sale can be returned, so use Release"
	case inventory.StateSold:
		advice = "it is not a hold any more; ReturnItems undoes a sale"
	case inventory.StateReturned:
		advice = "every unit has come back or been exchanged; after an exchange, use the new reservation"
	case inventory.StateWaiting:
		advice = "it has no units until it gets an offer"
	}
	return &inventory.Error{
		Reason: inventory.ReasonWrongState, State: state,
		Message: "reservation \"" + detail[1:] + "\" is " + state.String() + ": " + advice,
	}
}
