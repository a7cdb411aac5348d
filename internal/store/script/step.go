package script

import (
	"context"

	"github.com/inventoryd/inventoryd/internal/store/format"
)

// Kind says how the steps of an operation run. Steps that wait at the same time
// may run in any order, and go by kind.
type Kind int

// The kinds.
const (
	// Change has a step to itself, and those keep the order in which they came.
	Change Kind = iota
	// Crowd has an answer for each of its ids. All that wait share one step, and so one bulk read.
	Crowd
	// Query runs after the call's writes and changes nothing.
	Query
	// Scan is a query that may be asked page after page, and so must yield to sales.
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

// The operations, in the order in which they run. What frees units comes before what takes them.
var (
	commit = operation(Change, "change", "commit")

	Extend         = operation(Crowd, "reservation", "extend")
	Confirm        = operation(Crowd, "confirm", "holds")
	Release        = operation(Crowd, "reservation", "release")
	GetReservation = operation(Crowd, "reservation", "get")
	Reserve        = operation(Crowd, "reserve", "orders")

	Head        = operation(Query, "queries", "head")
	SettledHead = operation(Query, "queries", "settled_head")
	sizes       = operation(Query, "queries", "sizes")
	Touched     = operation(Query, "entries", "touched")
	Stamps      = operation(Query, "entries", "stamps")
	Ahead       = operation(Query, "waiters", "ahead")
	look        = operation(Query, "queries", "look")
	records     = operation(Query, "queries", "fields")
	getStock    = operation(Query, "queries", "stock")

	Entries   = operation(Scan, "entries", "read")
	fields    = operation(Scan, "queries", "fields")
	scanHash  = operation(Scan, "queries", "scan")
	members   = operation(Scan, "queries", "members")
	listStock = operation(Scan, "queries", "list_stock")
	seats     = operation(Scan, "queries", "seats")
)

// Lane says how a step gets to Redis.
type Lane int

// The lanes.
const (
	// Queued steps share their calls, and a scan among them yields to sales.
	Queued Lane = iota
	// Urgent gives a step a call to itself, which does not wait its turn behind a sale.
	Urgent
	// Recounting is Urgent for the steps of a recount or a forced deletion, which alone may open a catalog whose counts are impossible.
	Recounting
)

// Step is an operation with its arguments.
type Step struct {
	Op   *Operation
	Args format.Values
	// Weight is its share of a call, in cart lines.
	Weight int
	Lane   Lane
}

// Caller is the way to the catalogs.
type Caller interface {
	// Call runs a step that has one answer. A failure that the script decided comes with its head.
	Call(ctx context.Context, catalog string, step Step) (format.Reply, error)
	// AwaitNews returns once a catalog that has been idle at a sequence is worth reading again.
	AwaitNews(ctx context.Context, catalog string, sequence int64) error
}
