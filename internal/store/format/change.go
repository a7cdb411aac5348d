package format

import (
	"strconv"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// Change is a decision made by a replica. script/lua/change.lua commits all of it or none of it.
//
// Its guards state what the decision relied on. Its moves are differences, which commute with sales and with each other, so a busy
// sale cannot starve a restock. The other parts are new texts to store, and the events to log.
type Change struct {
	// After delays the change until the script has finished some overdue work.
	After After `json:"after,omitempty"`

	// The guards. If one fails, the answer is ErrConflict.
	Head   HeadGuard `json:"head,omitzero"`
	Expect []Texts   `json:"expect,omitempty"`
	Bounds []Bound   `json:"bounds,omitempty"`
	// NotBefore is the earliest that Redis's time may be, in microseconds.
	NotBefore int64 `json:"not_before,omitempty"`
	// IfFull says what happens when Redis is full. By default the change is accepted.
	IfFull IfFull `json:"if_full,omitempty"`

	// IfSealed lets the change apply to a sealed catalog. One with a Subfield always may.
	IfSealed bool `json:"if_sealed,omitempty"`

	// Alone is set if the change must be the only step for its catalog in a script call, because later steps would not see all of it.
	Alone bool `json:"-"`
	// Format3 is set if a program of format 2 would misread what the change writes.
	Format3 bool `json:"format_3,omitempty"`

	// The effects, in the order in which they apply. With a Sale, Stocks has only its movements.
	Catalog  *CatalogEdit `json:"catalog,omitempty"`
	Sale     *SaleEdit    `json:"sale,omitempty"`
	Stocks   []StockEdit  `json:"stocks,omitempty"`
	Subfield *Subfield    `json:"subfield,omitempty"`
	// Forget takes the units of pruned sales off their buyers' tallies.
	Forget *Forget `json:"forget,omitempty"`
	// Set stores fields, or removes them if it has no texts. Drop removes only the fields that still hold the given texts, or gives
	// them their New ones.
	Set      []Texts   `json:"set,omitempty"`
	Drop     []Texts   `json:"drop,omitempty"`
	Commands []Command `json:"commands,omitempty"`

	// If Refusal is set, it is the answer. Otherwise the answer is the record of the sale, the last SKU or the catalog's settings.
	Refusal string `json:"refusal,omitempty"`
	// ListStocks makes the answer the records of all its SKUs, one on each line.
	ListStocks bool  `json:"list_stocks,omitempty"`
	Keep       *Keep `json:"keep,omitempty"`
}

// IfFull is the policy for a change when Redis is full. It matters for changes that callers could repeat without end.
type IfFull string

const (
	// Refused is for a change that creates something.
	Refused IfFull = "refused"
	// Rationed is for routine changes that a shop needs even when Redis is full. Each catalog gets a daily quota of bytes for them.
	Rationed IfFull = "rationed"
)

// After names what a change waits for. Its value is the function of context.lua that tests for it.
type After string

const (
	// AfterUnits waits until overdue holds have given back their units and waiters have had their offers.
	AfterUnits After = "units_pending"
	// AfterClosings also waits until the waiters of closed sales have been expired, because new rules could reopen those sales.
	AfterClosings After = "closings_pending"
)

// HeadGuard has the texts that some parts of the head must hold.
type HeadGuard struct {
	// Selling is set if the catalog must exist and not be frozen.
	Selling       bool    `json:"selling,omitempty"`
	Exists        *string `json:"exists,omitempty"`
	Frozen        *string `json:"frozen,omitempty"`
	Epoch         *string `json:"epoch,omitempty"`
	Sequence      *string `json:"sequence,omitempty"`
	Pruned        *string `json:"pruned,omitempty"`
	Retention     *string `json:"retention,omitempty"`
	SaleRetention *string `json:"sale_retention,omitempty"`
	// ReadUpTo is a sequence that every reader must have passed.
	ReadUpTo *string `json:"read_up_to,omitempty"`
}

// Digits formats a number as it appears in a head.
func Digits(n int64) *string { return new(strconv.FormatInt(n, 10)) }

// These are the values of a head's frozen setting.
const (
	NotFrozen = ""
	// Frozen refuses orders and payments, and nothing expires.
	Frozen    = "1"
	Repairing = "2"
	// Sealed also refuses changes of stock and rules, because the catalog has moved or is being restored.
	Sealed = "3"
)

// Existing is the guard of a change to a catalog that must exist.
func Existing() HeadGuard { return HeadGuard{Exists: new("1")} }

// Selling is the guard of a change to a catalog that must exist and not be frozen.
func Selling() HeadGuard { return HeadGuard{Selling: true} }

// Texts pairs some fields of a hash with a text each. An empty text stands for a missing field.
type Texts struct {
	Key    Key      `json:"key"`
	Fields []string `json:"fields,omitempty"`
	Texts  []string `json:"texts,omitempty"`
	New    []string `json:"new,omitempty"`
}

// Text returns Texts for one field.
func Text(key Key, field, text string) Texts {
	return Texts{Key: key, Fields: []string{field}, Texts: []string{text}}
}

// Add adds a field.
func (t *Texts) Add(field, text string) {
	t.Fields, t.Texts = append(t.Fields, field), append(t.Texts, text)
}

// Bound is a guard: one of a SKU's counts must lie between Least and Most.
type Bound struct {
	SKU   string `json:"sku"`
	Count Count  `json:"count"`
	Least int64  `json:"least"`
	Most  int64  `json:"most"`
	// If BelowVersion is set, the SKU's version must also be lower than it.
	BelowVersion int64 `json:"below_version,omitempty,string"`
}

// Count names one of a SKU's numbers. For a missing SKU, only a bound on CountKind can hold.
type Count string

// The counts.
const (
	CountKind      Count = "kind"
	CountFree      Count = "free"
	CountAvailable Count = "available"
	CountTotal     Count = "total"
	// CountCounted is the time of the last count, in microseconds. CountLatest also considers one that has been withdrawn.
	CountCounted Count = "counted"
	CountLatest  Count = "latest"
	// CountUses is the sum of the units that are held or sold, the waiters, and the SKUs that draw from it.
	CountUses Count = "uses"
)

// The values of CountKind.
const (
	KindMissing = iota
	KindPlain
	KindPooled
	KindSeated
	KindSeatedPooled
)

// Unbounded is above every count.
const Unbounded = 1 << 53

// StockEdit changes one SKU. It does nothing if the SKU is missing.
type StockEdit struct {
	SKU string `json:"sku"`
	// Create has the terms of a new SKU. Rows are appended to the SKU's seats.
	Create string `json:"create,omitempty"`
	Rows   Layout `json:"rows,omitempty"`
	// If Rules is set but changes no rule, the whole edit does nothing.
	Rules []string `json:"rules,omitempty"`

	// Dependents is a difference.
	Dependents int64 `json:"dependents,omitempty"`

	Move    *Move    `json:"move,omitempty"`
	Recount *Recount `json:"count,omitempty"`
	Version int64    `json:"version,omitempty,string"`
	Delete  bool     `json:"delete,omitempty"`

	// If Event is set, it is logged with the SKU's record. A move or a count appends the change in the total to it, and Note comes last.
	Event string `json:"event,omitempty"`
	Note  string `json:"note,omitempty"`
}

// Move is a movement on a SKU's shelf. The script works out what it does to the total, because that depends on the counts and
// movements that arrive before it.
type Move struct {
	// Units is how many arrive on the shelf, and Shipped the difference in those shipped.
	Units   int64 `json:"units"`
	Shipped int64 `json:"shipped"`
	// Time is when it happened, in microseconds, or zero for now.
	Time int64 `json:"time,omitempty"`
	// RevertTo withdraws the last count first.
	RevertTo *EarlierCount `json:"revert_to,omitempty"`
}

// EarlierCount is an inventory.EarlierCount, with its time in microseconds.
type EarlierCount struct {
	Time    int64 `json:"time"`
	OfShelf bool  `json:"of_shelf"`
}

// Recount sets a SKU's total.
type Recount struct {
	// Units is the total, or with Time the units that were on the shelf then. Time is in microseconds.
	Units int64 `json:"units"`
	Time  int64 `json:"time,omitempty"`
	Seen
}

// Seen is how far a replica has got with summing the movements that a count has seen. The script goes on from there, so movements
// that arrive meanwhile are included. The zero value is the start.
type Seen struct {
	Sum   *int64 `json:"seen,omitempty"`
	After string `json:"after,omitempty"`
}

// SaleEdit is the next record of a sale, as script/lua/apply.lua takes it.
type SaleEdit struct {
	Event    string `json:"event"`
	ID       string `json:"id"`
	State    string `json:"state"`
	Created  string `json:"created"`
	Expires  string `json:"expires"`
	Returned string `json:"returned"`
	Buyer    string `json:"buyer"`
	Content  string `json:"content"`
	Extras   string `json:"extras"`
	// Back and Seats are the units and the seats that are returned.
	Back  string `json:"back,omitempty"`
	Seats string `json:"seats"`
	// WriteOff has the script add to the event how far each total fell.
	WriteOff bool `json:"write_off,omitempty"`
	// Correction ends the event for any other change of a total.
	Correction string `json:"correction"`
	// In an exchange, Shipped is the part of Back that had been shipped, and ShippedBack says that it is back on the shelf.
	Shipped     string `json:"shipped,omitempty"`
	ShippedBack bool   `json:"shipped_back,omitempty"`
}

// CatalogEdit changes a catalog as a whole.
type CatalogEdit struct {
	// Create makes the catalog if it does not exist. Its name must have been entered in the registry.
	Create   bool      `json:"create,omitempty"`
	Settings *Settings `json:"settings,omitempty"`
	Rules    []string  `json:"rules,omitempty"`
	// Counts replaces the sums in the head, after a repair.
	Counts      *HeadCounts `json:"counts,omitempty"`
	PrunedSales int64       `json:"pruned_sales,omitempty"`
	// Lost freezes the catalog, because it lacks events up to this sequence.
	Lost int64 `json:"lost,omitempty"`
	// Delete has the text of Deletion. Such a change must be Alone.
	Delete string `json:"delete,omitempty"`
	// Event is logged if the catalog exists and is new or changed.
	Event string `json:"event,omitempty"`
}

// SetFrozen returns the edit that changes only the frozen setting, and logs no event.
func SetFrozen(frozen string) *CatalogEdit { return &CatalogEdit{Settings: &Settings{Frozen: &frozen}} }

// Settings has new texts for some parts of a head.
type Settings struct {
	Frozen        *string `json:"frozen,omitempty"`
	Epoch         *string `json:"epoch,omitempty"`
	Pruned        *string `json:"pruned,omitempty"`
	Retention     *string `json:"retention,omitempty"`
	SaleRetention *string `json:"sale_retention,omitempty"`
}

// HeadCounts are the sums in a head.
type HeadCounts struct {
	Live      int64 `json:"live"`
	Holds     int64 `json:"holds"`
	Waiters   int64 `json:"waiters"`
	Available int64 `json:"available"`
	Held      int64 `json:"held"`
	Sold      int64 `json:"sold"`
}

// Subfield guards and sets one name's part of a shared field in the meta hash. The readers share one such field, and the audits'
// leases another.
type Subfield struct {
	Field     string `json:"field"`
	Separator string `json:"separator"`
	Name      string `json:"name"`
	// The name's current number must lie between Least and Most, and counts as NoSubfield if it is absent. If Limit is set, fewer
	// than Limit other names must be present.
	Least int64 `json:"least"`
	Most  int64 `json:"most"`
	Limit int   `json:"limit,omitempty"`
	// Text is the name's new part, or empty to remove it.
	Text string `json:"text,omitempty"`
}

// Forget pairs some buyers with a list of taken items each.
type Forget struct {
	Buyers []string `json:"buyers"`
	Items  []string `json:"items"`
}

// Add adds a buyer's items.
func (f *Forget) Add(buyer string, items []inventory.Item) {
	f.Buyers, f.Items = append(f.Buyers, buyer), append(f.Items, itemsText(items))
}

// Command is a write to a sorted set or to the ledger.
type Command struct {
	Name   string   `json:"name"`
	Key    Key      `json:"key"`
	Values []string `json:"values,omitempty"`
}

// AddMember adds a member to a sorted set that is in byte order.
func AddMember(key Key, member string) Command { return Command{"ZADD", key, []string{"0", member}} }

// RemoveMembers removes members of a sorted set.
func RemoveMembers(key Key, members ...string) Command { return Command{"ZREM", key, members} }

// Keep stores a change's answer in a field of the requests hash, after Prefix, so that a repeat can be replayed.
type Keep struct {
	Field  string `json:"field"`
	Prefix string `json:"prefix"`
}

// happenedAt makes a change fit for movements that happened at a time, unless that is unset.
func (c *Change) happenedAt(t time.Time) {
	if !t.IsZero() {
		c.NotBefore, c.Format3 = t.Add(-inventory.MaxClockSkew).UnixMicro(), true
	}
}

// Event returns the start of an event's text. Callers append the detail and the tagged parts.
func Event(kind inventory.EventKind) string { return string([]byte{kindMark, letterOf(kind)}) }
