// Package format owns every text that is stored in Redis or passed to the script:
// stored format 3, which docs/storage.md describes. It encodes and decodes them for
// Go, and gives the Lua the same letters, patterns and limits as constants.
//
// Every text of formats 1 and 2 means the same in format 3, except for the waiting list.
package format

import "strings"

// Version is the newest stored format. A catalog stays in BaseVersion until it has something that a program of that format would misread.
const (
	Version     = "3"
	BaseVersion = "2"
)

// Users' text has no control characters, so they are the separators.
const (
	answerEnd  = '\x00' // between the answers of a call
	commandEnd = '\x01' // after each command of a copy
	kindMark   = '\x02' // before the kind of an event
	listMark   = '\x03' // between the values of a query's answer
	pieceMark  = '\x04' // between the pieces of a copy in an answer
	reacquire  = '\x06' // before the metadata of a late payment
	labelMark  = '\x19' // before the label of a seat
	splitMark  = '\x1a' // after the quantity of a line that may split
	escape     = '\x1b' // before a control character in metadata
	seatMark   = '\x1c' // before each part of a run of seats
	nameMark   = '\x1d' // before an alternative, a pool, or a pool's units
	extraMark  = '\x1e' // before a part that belongs to one record alone
	partMark   = '\x1f' // before an optional part
)

// Key identifies one of a catalog's keys by its position in a script call.
type Key int

// The keys.
const (
	KeyMeta Key = iota + 1
	KeyStock
	KeyReservations
	KeyLedger
	KeyExpiry
	KeyBuyers
	KeySKUs
	KeyRequests
	KeyCheckpoint
	KeySeats
	KeyQueue
	KeyDeadlines
	KeyIndex
	KeyJournal

	// KeysEach is how many keys a catalog has.
	KeysEach = int(KeyJournal)
)

var keyNames = [...]string{
	KeyMeta: "meta", KeyStock: "stock", KeyReservations: "reservations", KeyLedger: "ledger", KeyExpiry: "expiry",
	KeyBuyers: "buyers", KeySKUs: "skus", KeyRequests: "requests", KeyCheckpoint: "checkpoint",
	KeySeats: "seats", KeyQueue: "queue", KeyDeadlines: "deadlines", KeyIndex: "index", KeyJournal: "journal",
}

// A catalog's keys share a hash tag, so they live on one shard.
const (
	keyPrefix = "inventory:{"
	keyInfix  = "}:"
)

// RegistryKey is the sorted set of the catalogs' names.
const RegistryKey = "inventory:catalogs"

// Of returns the key's name in a catalog.
func (k Key) Of(catalog string) string { return keyPrefix + catalog + keyInfix + keyNames[k] }

// AppendKeys appends all of a catalog's keys. They share one allocation.
func AppendKeys(keys []string, catalog string) []string {
	var all strings.Builder
	all.Grow(len(keyNames) * (len(catalog) + 24))
	for _, name := range keyNames[1:] {
		start := all.Len()
		all.WriteString(keyPrefix)
		all.WriteString(catalog)
		all.WriteString(keyInfix)
		all.WriteString(name)
		keys = append(keys, all.String()[start:])
	}
	return keys
}

// AppendCopyKeys appends the keys of the copy that a restore loads beside a catalog.
func AppendCopyKeys(keys []string, catalog string) []string {
	for _, name := range keyNames[1:] {
		keys = append(keys, keyPrefix+catalog+keyInfix+"copy:"+name)
	}
	return keys
}

// CatalogPattern matches one key of every catalog, which exists exactly while the catalog does.
var CatalogPattern = KeySKUs.Of("*")

// CatalogOf returns the name in a key that matches CatalogPattern.
func CatalogOf(key string) string {
	return strings.TrimSuffix(strings.TrimPrefix(key, keyPrefix), keyInfix+keyNames[KeySKUs])
}

// The first letter of a member of the index says what it lists.
const (
	indexOrder     = "b" // a buyer, and an order after the first
	indexKept      = "k" // sales that outlive their events; see KeptSales
	indexDependent = "p" // a pool, and a SKU that draws from it
	indexRefusal   = "r" // a time, and a request that was refused then
	indexShelf     = "s" // a SKU and some movements on its shelf; see script/lua/movements.lua
	// The letters c, n, o, t, u and w index the queues of waiters, as script/lua/triggers.lua describes.
)

// OrdersPrefix starts the members of the index that end with a buyer's further orders.
func OrdersPrefix(buyer string) string { return indexOrder + buyer + "\t" }

// OrderMember is the member of the index for one of a buyer's further orders.
func OrderMember(buyer, id string) string { return OrdersPrefix(buyer) + id }

// DependentsPrefix starts the members of the index that end with the SKUs that draw from a pool.
func DependentsPrefix(pool string) string { return indexDependent + pool + "\t" }
