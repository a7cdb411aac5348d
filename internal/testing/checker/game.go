// Package checker plays random games against the gRPC API of several replicas. A game is a
// sequence of calls and clock changes. The checker knows what the service promises but not how
// it chooses, so it never predicts which alternative, seat or refusal a caller gets.
//
// After each call, or each group of simultaneous calls, it reads the ledger, which gives the
// order in which things happened. Every event must keep the promises and be explained by a
// call or by the passing of time. Every answer must have been true at some moment while its
// group ran. Nothing is read after a jump of the clock, so that several jumps can pass without a sweep.
//
// A simulated warehouse has the true shelves. It reports what happens to them late, more than once
// and in any order, and the service's counts must be right whenever it has heard enough.
//
// The checker moves the units of a block itself, at the event of each order that takes some or gives them back, so it does not
// depend on how the ledger groups HOLD_REDUCED and HOLD_REFILLED events.
//
// Some games freeze their catalog, copy it between other calls, and restore a copy. A copy must show all that its original showed. An
// older one, even of another history, must get or name what only the catalog had. The game then goes on with the restored catalog.
//
// To add a kind of step, extend kinds in kinds.go. To add a promise, extend promises in promises.go.
package checker

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// Game is a list of steps. Any of them can be deleted, and what remains is still a game.
type Game []Step

// Step is one call, a jump of the clock, a sweep or a prune. Each kind uses only some of the fields.
type Step struct {
	// Do names the kind.
	Do      string `json:"do,omitzero"`
	Replica int    `json:"replica,omitzero"`
	// Together sends the call at the same time as the one before it.
	Together bool `json:"together,omitzero"`

	// ID names a reservation or a reader.
	ID      string `json:"id,omitzero"`
	Request string `json:"request,omitzero"`
	Buyer   string `json:"buyer,omitzero"`
	SKU     string `json:"sku,omitzero"`
	Rule    string `json:"rule,omitzero"`
	N       int64  `json:"n,omitzero"`
	// Lines is a cart, a part of a sale, a batch of adjustments, or the pools of a new SKU.
	Lines []Line `json:"lines,omitzero"`
	Rows  []Row  `json:"rows,omitzero"`

	Hold Millis `json:"hold,omitzero"`
	Wait Millis `json:"wait,omitzero"`
	// Ms is a duration, which most kinds count from the present time.
	Ms Millis `json:"ms,omitzero"`
	// Late leaves the call in the warehouse's outbox, with the present time as its effective time.
	Late bool `json:"late,omitzero"`

	Replaces  string `json:"replaces,omitzero"`
	Exchange  string `json:"exchange,omitzero"`
	FromHold  string `json:"from_hold,omitzero"`
	Override  bool   `json:"override,omitzero"`
	Retry     bool   `json:"retry,omitzero"`
	Reacquire bool   `json:"reacquire,omitzero"`
	WriteOff  bool   `json:"write_off,omitzero"`
	Shipped   bool   `json:"shipped,omitzero"`
	Unshipped bool   `json:"unshipped,omitzero"`

	AllowShortfall bool `json:"allow_shortfall,omitzero"`
	// Back is the part of the old sale that an exchange gives back.
	Back []Line `json:"back,omitzero"`
	// SKUs are the names that a listing asks for.
	SKUs []string `json:"skus,omitzero"`

	Batch []Step `json:"batch,omitzero"`

	// Close ends the copy after a backup, so that the next starts afresh.
	Close bool `json:"close,omitzero"`
	// To says where a restore goes, and PartBytes how it cuts its copy.
	To        string `json:"to,omitzero"`
	PartBytes int    `json:"part_bytes,omitzero"`

	// The player sets these on a call from the outbox. at is its effective time, or the time of a count.
	at      time.Time
	message *message
	// isRepeat is set on an order that must be answered with a replay.
	isRepeat bool
}

// someSale stands for a sale that suits the step, in the ID of a shipment or a return and in Exchange. N chooses among several.
const someSale = "*"

// someHold stands for a live hold in FromHold, or for none if there is none.
const someHold = "*"

// someExpired stands for an expired hold in the ID of a payment. N chooses among several.
const someExpired = "*"

// Line is one line of a cart.
type Line struct {
	SKU   string   `json:"sku"`
	N     int64    `json:"n"`
	Or    []string `json:"or,omitzero"`
	Split bool     `json:"split,omitzero"`
	// Row and Seat name the first of N seats side by side.
	Row  int   `json:"row,omitzero"`
	Seat int32 `json:"seat,omitzero"`
	// ByLabel sends the labels of those seats in place of their numbers.
	ByLabel bool `json:"by_label,omitzero"`
}

// Millis is a duration in milliseconds.
type Millis int64

func (m Millis) duration() time.Duration { return time.Duration(m) * time.Millisecond }

func (s Step) String() string {
	text, _ := json.Marshal(s) // A step has nothing that JSON cannot hold.
	return string(text)
}

// String gives one step on each line, as Parse reads them.
func (g Game) String() string {
	var text strings.Builder
	for _, s := range g {
		fmt.Fprintln(&text, s)
	}
	return text.String()
}

// Parse reads a game. It skips lines that are empty or start with #.
func Parse(text string) (Game, error) {
	var game Game
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		var s Step
		decoder := json.NewDecoder(strings.NewReader(line))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&s); err != nil {
			return nil, fmt.Errorf("%s: %w", line, err)
		}
		if _, known := kinds[s.Do]; !known {
			return nil, fmt.Errorf("%s: no such kind of step", line)
		}
		game = append(game, s)
	}
	return game, nil
}

func itemsOf(lines []Line) (items []*pb.Item) {
	for _, line := range lines {
		item := &pb.Item{Sku: line.SKU, Quantity: line.N, Alternatives: line.Or, Split: line.Split}
		for i := int32(0); line.Row > 0 && i < int32(line.N); i++ {
			named := &pb.Seat{Row: fmt.Sprint(line.Row), Number: line.Seat + i}
			if line.ByLabel {
				named.Number, named.Label = 0, labelOf(named.GetNumber())
			}
			item.Seats = append(item.Seats, named)
		}
		items = append(items, item)
	}
	return items
}

// linesOf returns a line for each SKU that has any units.
func linesOf(units map[string]int64) (lines []Line) {
	for _, sku := range slices.Sorted(maps.Keys(units)) {
		if units[sku] > 0 {
			lines = append(lines, Line{SKU: sku, N: units[sku]})
		}
	}
	return lines
}
