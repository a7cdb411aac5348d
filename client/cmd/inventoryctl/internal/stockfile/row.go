// Package stockfile reads SKUs from CSV files and workbooks, and writes them as CSV.
// It reads files as people, shops and spreadsheets save them, and refuses what it
// would have to guess.
package stockfile

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/client"
)

// Row is one SKU of a file.
type Row struct {
	Line     int
	SKU      string
	Quantity int64
	Rules    Rules
	// Pools are the SKUs that this one draws from, with the units that it takes of each.
	Pools []Part
	// SeatRows are its rows of seats, best first.
	SeatRows []Part
	// Counted is when the shelf was counted, or zero.
	Counted time.Time
}

// Part is one NAME=COUNT of a cell that holds a list.
type Part struct {
	Name  string
	Count int64
}

// PoolsOf returns a SKU's pools.
func PoolsOf(stock *client.Stock) (pools []Part) {
	for _, pool := range stock.GetDrawsFrom() {
		pools = append(pools, Part{pool.GetSku(), pool.GetQuantity()})
	}
	return sortedParts(pools)
}

// Rules are those of a SKU or a catalog. A zero rule is no rule. Times are in UTC,
// so that == compares two.
type Rules struct {
	Limit  int64     `json:"per_buyer_limit,omitzero"`
	Open   time.Time `json:"open_time,omitzero"`
	Close  time.Time `json:"close_time,omitzero"`
	Paused bool      `json:"paused,omitzero"`
}

// RulesOf converts the API's rules.
func RulesOf(r *client.Rules) Rules {
	return Rules{r.GetPerBuyerLimit(), timeOf(r.GetOpenTime()), timeOf(r.GetCloseTime()), r.GetPaused()}
}

// Message returns the rules as the API would show them.
func (r Rules) Message() *client.Rules {
	return &client.Rules{PerBuyerLimit: r.Limit, OpenTime: timestampOf(r.Open), CloseTime: timestampOf(r.Close), Paused: r.Paused}
}

// Changes returns the rules that differ from the present ones, for the SDK.
func (r Rules) Changes(present Rules) (changes []client.Rule) {
	differs := r.Differences(present)
	if differs.Limit {
		changes = append(changes, client.PerBuyerLimit(r.Limit))
	}
	if differs.Open {
		changes = append(changes, client.OpenAt(r.Open))
	}
	if differs.Close {
		changes = append(changes, client.CloseAt(r.Close))
	}
	if differs.Paused {
		changes = append(changes, client.Paused(r.Paused))
	}
	return changes
}

// CanSell is false for rules that close a sale before they open it.
func (r Rules) CanSell() bool { return r.Close.IsZero() || r.Close.After(r.Open) }

// RuleColumns is a set of rules, such as those that a file has a column for.
type RuleColumns struct{ Limit, Open, Close, Paused bool }

// Differences returns the rules that have another value in other.
func (r Rules) Differences(other Rules) RuleColumns {
	return RuleColumns{r.Limit != other.Limit, !r.Open.Equal(other.Open), !r.Close.Equal(other.Close), r.Paused != other.Paused}
}

// Overlay takes the rules of the set from file, and the others from present.
func (c RuleColumns) Overlay(present, file Rules) Rules {
	if c.Limit {
		present.Limit = file.Limit
	}
	if c.Open {
		present.Open = file.Open
	}
	if c.Close {
		present.Close = file.Close
	}
	if c.Paused {
		present.Paused = file.Paused
	}
	return present
}

func timeOf(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}

func timestampOf(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}
