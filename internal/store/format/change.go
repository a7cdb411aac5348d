package format

import (
	"strconv"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// Change is what a replica has decided, for script/lua/change.lua to commit as a whole or not at all.
//
// Its guards say what the decision relied on. Its moves are differences, which commute with sales and with each other,
// so that a crowd cannot starve a restock. The rest are new texts, and what the ledger says of them.
type Change struct {
	// After holds the change back until what has fallen due is done.
	After After `json:"after,omitempty"`

	// The guards. If one fails, the answer is ErrConflict.
	Head   HeadGuard `json:"head,omitzero"`
	Expect []Texts   `json:"expect,omitempty"`
	Bounds []Bound   `json:"bounds,omitempty"`
	// IfFull says what a full Redis does with the change. By default it takes it.
	IfFull IfFull `json:"if_full,omitempty"`

	// The effects, in the order in which they apply.
	Catalog *CatalogEdit `json:"catalog,omitempty"`
	Sale    *SaleEdit    `json:"sale,omitempty"`
	Stocks  []StockEdit  `json:"stocks,omitempty"`
	Line    *Line        `json:"line,omitempty"`
	// Set stores texts, or without any removes the fields. Drop removes only those fields that still hold its texts.
	Set      []Texts   `json:"set,omitempty"`
	Drop     []Texts   `json:"drop,omitempty"`
	Commands []Command `json:"commands,omitempty"`

	// The answer is Refusal if that is set, and else the record of the sale, of the last SKU, or of the catalog's settings.
	Refusal string `json:"refusal,omitempty"`
	Keep    *Keep  `json:"keep,omitempty"`
}

// IfFull is what a full Redis does with a change that callers could repeat without end.
type IfFull string

const (
	// Refused is for a change that creates something.
	Refused IfFull = "refused"
	// Rationed is for upkeep, which a shop needs even then. A catalog gets only so many bytes of such changes in a day.
	Rationed IfFull = "rationed"
)

// After names what a change waits for, by the function of context.lua that tells.
type After string

const (
	// AfterUnits waits until overdue holds have given back their units and waiters have had their offers.
	AfterUnits After = "units_pending"
	// AfterClosings also waits until the waiters of closed sales have been ended, since new rules could open those again.
	AfterClosings After = "closings_pending"
)

// HeadGuard has the texts that some parts of the head must hold.
type HeadGuard struct {
	Exists    *string `json:"exists,omitempty"`
	Frozen    *string `json:"frozen,omitempty"`
	Epoch     *string `json:"epoch,omitempty"`
	Sequence  *string `json:"sequence,omitempty"`
	Pruned    *string `json:"pruned,omitempty"`
	Retention *string `json:"retention,omitempty"`
	// ReadUpTo is a sequence that every reader must have passed.
	ReadUpTo *string `json:"read_up_to,omitempty"`
}

// Digits is a number as a part of a head.
func Digits(n int64) *string { return new(strconv.FormatInt(n, 10)) }

// The values of a head's part frozen.
const (
	NotFrozen  = ""
	LostData   = "1"
	Recounting = "2"
)

// Existing is the guard of a change to a catalog that must exist.
func Existing() HeadGuard { return HeadGuard{Exists: new("1")} }

// Selling is the guard of a change to a catalog that must exist and not be frozen.
func Selling() HeadGuard { return HeadGuard{Exists: new("1"), Frozen: new(NotFrozen)} }

// Texts is some fields of a hash, and a text for each. The empty text stands for a missing field.
type Texts struct {
	Key    Key      `json:"key"`
	Fields []string `json:"fields,omitempty"`
	Texts  []string `json:"texts,omitempty"`
}

// Text returns Texts for one field.
func Text(key Key, field, text string) Texts {
	return Texts{Key: key, Fields: []string{field}, Texts: []string{text}}
}

// Add adds a field.
func (t *Texts) Add(field, text string) {
	t.Fields, t.Texts = append(t.Fields, field), append(t.Texts, text)
}

// Bound is the range that one of a SKU's counts must lie in.
type Bound struct {
	SKU   string `json:"sku"`
	Count Count  `json:"count"`
	Least int64  `json:"least"`
	Most  int64  `json:"most"`
	// BelowVersion, if set, must also be above the SKU's version.
	BelowVersion int64 `json:"below_version,omitempty,string"`
}

// Count names a number of a SKU. A SKU that is missing has only a kind.
type Count string

// The counts.
const (
	CountKind      Count = "kind"
	CountFree      Count = "free"
	CountAvailable Count = "available"
	CountTotal     Count = "total"
	// CountCounted is the time of the last count, in microseconds.
	CountCounted Count = "counted"
	// CountUses is the sum of the units that are held or sold, the waiters, and the SKUs that draw from it.
	CountUses Count = "uses"
)

// The values of CountKind. A seated SKU may have pools too.
const (
	KindMissing = iota
	KindPlain
	KindPooled
	KindSeated
)

// Unbounded is above every count.
const Unbounded = 1 << 53

// StockEdit changes one SKU, and does nothing if that is missing.
type StockEdit struct {
	SKU string `json:"sku"`
	// Create has the terms of a new SKU, and Rows its seats.
	Create string `json:"create,omitempty"`
	Rows   Layout `json:"rows,omitempty"`
	// With Rules that are as they were, the edit does nothing.
	Rules []string `json:"rules,omitempty"`

	// The moves. Moved is the units that come onto the shelf.
	Total   int64 `json:"total,omitempty"`
	Shipped int64 `json:"shipped,omitempty"`
	Drawers int64 `json:"drawers,omitempty"`
	Moved   int64 `json:"moved,omitempty"`

	Recount *Recount `json:"count,omitempty"`
	Version int64    `json:"version,omitempty,string"`
	Delete  bool     `json:"delete,omitempty"`

	// Event, if set, is logged with the SKU's record. For a recount the change of the total follows it, and then comes Note.
	Event string `json:"event,omitempty"`
	Note  string `json:"note,omitempty"`
}

// Recount sets a SKU's total to a number, or to what is on its shelf and what has been shipped.
type Recount struct {
	Total *int64 `json:"total,omitempty"`
	// OnHand is what the shelf would have had before all its movements, so that those which come meanwhile still count.
	OnHand int64 `json:"on_hand"`
	// Time is that of the count in microseconds, or zero for now.
	Time int64 `json:"time,omitempty"`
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
	// Back and Seats are the units and the seats that come back.
	Back  string `json:"back,omitempty"`
	Seats string `json:"seats"`
}

// CatalogEdit changes a catalog as a whole.
type CatalogEdit struct {
	// Create makes the catalog if it does not exist. Its name must have been entered in the registry.
	Create   bool      `json:"create,omitempty"`
	Settings *Settings `json:"settings,omitempty"`
	Rules    []string  `json:"rules,omitempty"`
	// Counts replaces the sums in the head, after a recount.
	Counts      *HeadCounts `json:"counts,omitempty"`
	PrunedSales int64       `json:"pruned_sales,omitempty"`
	// A change with Delete must have its call to itself.
	Delete bool `json:"delete,omitempty"`
	// Event is logged if the catalog exists and is new or changed.
	Event string `json:"event,omitempty"`
}

// Settings has new texts for some parts of a head.
type Settings struct {
	Frozen    *string `json:"frozen,omitempty"`
	Epoch     *string `json:"epoch,omitempty"`
	Pruned    *string `json:"pruned,omitempty"`
	Retention *string `json:"retention,omitempty"`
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

// Line guards and sets the line of one name, in a field of the meta hash that has a line for each reader or each audit.
type Line struct {
	Field     string `json:"field"`
	Separator string `json:"separator"`
	Name      string `json:"name"`
	// The number on the line must lie between Least and Most, and is -1 if there is no line. Fewer than Limit others must have one.
	Least int64 `json:"least"`
	Most  int64 `json:"most"`
	Limit int   `json:"limit,omitempty"`
	// Text is the new line, or empty to remove it.
	Text string `json:"text,omitempty"`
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

// Keep stores the answer of a change, after a prefix, in a field of the requests' hash.
type Keep struct {
	Field  string `json:"field"`
	Prefix string `json:"prefix"`
}

// Event returns the start of an event's kind, to which its detail and its tagged parts are added.
func Event(kind inventory.EventKind) string { return string([]byte{kindMark, letterOf(kind)}) }
