package script

import (
	"context"

	"github.com/inventoryd/inventoryd/internal/store/format"
)

// Kind says how the steps of an operation run. Steps that wait at the same time are sorted by kind.
type Kind int

// The kinds are listed in the order in which they run.
const (
	// Change runs before the call's writes, and may add to them. Each has its own step, and they run in the order in which they arrived.
	Change Kind = iota
	// PerID takes reservation ids and answers for each. Waiting jobs share one step, and so one bulk read.
	PerID
	// Query runs after the call's writes and changes nothing.
	Query
	// Scan is a query that may be repeated page after page, so it is paced to yield to sales.
	Scan
)

// Operation is a function of the script that a step can name.
type Operation struct {
	Module, Function string
	Kind             Kind
	// Rank is the order in which steps run.
	Rank int
}

var operations []*Operation

func operation(kind Kind, module, function string) *Operation {
	op := &Operation{Module: module, Function: function, Kind: kind, Rank: len(operations)}
	operations = append(operations, op)
	return op
}

// The operations run in this order, so that those which free units come before those which take them.
var (
	commit       = operation(Change, "change", "commit")
	notes        = operation(Change, "freeze", "notes")
	OpenJournal  = operation(Change, "journal", "open")
	ReadJournal  = operation(Change, "journal", "read")
	CloseJournal = operation(Change, "journal", "close")
	Rewind       = operation(Change, "rewind", "edit")
	CutLedger    = operation(Change, "rewind", "cut_ledger")

	Expire         = operation(PerID, "reservation", "expire")
	Grant          = operation(PerID, "waiters", "grant")
	Extend         = operation(PerID, "reservation", "extend")
	Confirm        = operation(PerID, "confirm", "holds")
	Release        = operation(PerID, "reservation", "release")
	GetReservation = operation(PerID, "reservation", "get")
	Reserve        = operation(PerID, "reserve", "orders")

	head        = operation(Query, "queries", "head")
	SettledHead = operation(Query, "queries", "settled_head")
	sizes       = operation(Query, "queries", "sizes")
	Touched     = operation(Query, "entries", "touched")
	Stamps      = operation(Query, "entries", "stamps")
	Ahead       = operation(Query, "waiters", "ahead")
	view        = operation(Query, "queries", "view")
	seen        = operation(Query, "queries", "seen")
	records     = operation(Query, "queries", "fields")
	getStock    = operation(Query, "queries", "stock")

	Entries   = operation(Scan, "entries", "read")
	fields    = operation(Scan, "queries", "fields")
	scanHash  = operation(Scan, "queries", "scan")
	members   = operation(Scan, "queries", "members")
	listStock = operation(Scan, "queries", "list_stock")
	seats     = operation(Scan, "queries", "seats")

	CopyMembers = operation(Scan, "pages", "members")
	CopyLedger  = operation(Scan, "pages", "ledger")
)

// Route says how a step gets to Redis.
type Route int

// Nearly every step is Queued.
const (
	// Queued goes through the shard's queue, and shares a script call with other steps.
	Queued Route = iota
	// Direct bypasses the queue and the pacing of scans, and has a script call to itself.
	Direct
	// Repairing is Direct, and may also open a catalog whose counts are impossible. Only repairs and forced deletions use it.
	Repairing
	// Exempt is Direct, and is not stopped by a freeze. It is for the payments of lost orders that staff send again.
	Exempt
)

// Step is an operation with its arguments.
type Step struct {
	Op   *Operation
	Args format.Values
	// Weight estimates its work in the script, in cart lines.
	Weight int
	Route  Route
	// Decode may be set on a queued Scan. It is called with a successful reply while the scan
	// still holds its slot in the shard's budget, which bounds how many pages are being decoded.
	Decode func(format.Reply) error
}

// Caller sends steps to the script.
type Caller interface {
	// Call runs a step that has one answer. If the script reports a failure, the reply still has its head.
	Call(ctx context.Context, catalog string, step Step) (format.Reply, error)
	// WaitForEvents returns when a catalog that was idle at a sequence may have changed.
	WaitForEvents(ctx context.Context, catalog string, sequence int64) error
}
