package format

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// Constants maps the names that the Lua writes as F.NAME to Lua literals.
type Constants map[string]string

// Number sets a constant to a number.
func (c Constants) Number(name string, value int64) { c[name] = strconv.FormatInt(value, 10) }

func (c Constants) text(name, value string) {
	var literal strings.Builder
	for _, b := range []byte(value) {
		if b < ' ' || b == '\'' || b == '\\' {
			fmt.Fprintf(&literal, `\%03d`, b)
		} else {
			literal.WriteByte(b)
		}
	}
	c[name] = "'" + literal.String() + "'"
}

// LuaConstants returns all that the script needs to know of the format and of the API's limits.
func LuaConstants() Constants {
	c := Constants{}
	for name, value := range texts() {
		c.text(name, value)
	}
	for name, value := range numbers() {
		c.Number(name, value)
	}
	for _, f := range failures {
		c.text(f.constant, f.cause)
	}
	for key, name := range keyNames[1:] {
		c.Number("KEY_"+strings.ToUpper(name), int64(key+1))
	}
	for state := inventory.StateHeld; state <= inventory.StateWaiting; state++ {
		c.text(state.String(), stateLetters[state-1:state])
	}
	for name, kind := range map[string]inventory.EventKind{
		"STOCK_CREATED": inventory.EventStockCreated, "STOCK_ADJUSTED": inventory.EventStockAdjusted, "TOTAL_SET": inventory.EventTotalSet,
		"RULES_SET": inventory.EventRulesSet, "STOCK_DELETED": inventory.EventStockDeleted,
		"CATALOG_UPDATED": inventory.EventCatalogUpdated, "CATALOG_THAWED": inventory.EventCatalogThawed,
		"MADE_HOLD": inventory.EventHeld, "MADE_SALE": inventory.EventSold, "CONFIRMED": inventory.EventConfirmed,
		"HOLD_RELEASED": inventory.EventReleased, "HOLD_EXPIRED": inventory.EventExpired, "EXTENDED": inventory.EventExtended,
		"UNITS_RETURNED": inventory.EventReturned, "SHIPPED": inventory.EventShipped, "ID_ENDED": inventory.EventIDEnded,
		"JOINED": inventory.EventWaiting, "OFFERED": inventory.EventOffered,
	} {
		c.text(name, string([]byte{kindMark, letterOf(kind)}))
	}
	for name, outcome := range map[string]inventory.Outcome{
		"OPEN": 0, "SOLD_OUT": inventory.OutcomeSoldOut, "BUYER_LIMIT": inventory.OutcomeBuyerLimit,
		"PAUSED": inventory.OutcomePaused, "NOT_OPEN": inventory.OutcomeNotOpen, "CLOSED": inventory.OutcomeClosed,
	} {
		c.Number(name, int64(slices.Index(refusals, outcome)))
	}
	return c
}

func numbers() map[string]int64 {
	return map[string]int64{
		"KEYS_EACH": int64(len(keyNames) - 1), "RUN_SIZE": runSize, "DIGEST_RANGE": digestRange,
		// Times that come after and before every other.
		"NEVER": 999_999_999_999_999, "AT_ONCE": 1,
		// A waiter's score is its queue's number times PLACES, plus its place. All are exact in a double.
		"PLACES": 1 << 43, "DRAW_PLACES": DrawPlaces,

		"MAX_QUANTITY": inventory.MaxQuantity, "MAX_HOLD": inventory.MaxHold.Milliseconds(), "MAX_COUNT_AGE": inventory.MaxCountAge.Microseconds(),
		"MAX_POOLS": inventory.MaxPools, "MAX_CART_COUNTERS": inventory.MaxCartCounters, "MAX_CART_SEATS": inventory.MaxCartSeats,
		"MAX_METADATA_KEYS": inventory.MaxMetadataKeys, "MAX_METADATA_BYTES": inventory.MaxMetadataBytes, "MAX_READERS": inventory.MaxReaders,
		"MAX_QUEUES": inventory.MaxQueues, "MAX_QUEUE_NAMES": inventory.MaxQueueNames, "MAX_QUEUE_BYTES": inventory.MaxQueueBytes,
	}
}

func texts() map[string]string {
	const (
		part, extra, name, seat = string(partMark), string(extraMark), string(nameMark), string(seatMark)
		time                    = "(...........)"
	)
	return map[string]string{
		"FORMAT": Version, "FORMAT_1": "1",
		"FIELD_FORMAT": "format", "FIELD_HEAD": "head", "FIELD_AUDITS": "audits", "FIELD_QUEUES": "queues", "FIELD_READERS": "readers",
		"PART": part, "EXTRA": extra, "NAME": name, "SEAT": seat, "SPLIT": string(splitMark), "ESCAPE": string(escape),
		"TIME_HEX": fmt.Sprintf("%%0%dx", timeDigits), "MICROS_HEX": "%014x",

		"ANSWER_END": string(answerEnd), "LIST": string(listMark), "REACQUIRE": string(reacquire), "REFUSAL_TEMPLATE": refusalTemplate,
		"AS_ASKED": AsAsked, "ON_THE_LIST": OnTheList, "AGAIN": Again,
		"DONE": string(codeDone), "REPLAYED": string(codeReplayed), "FAILED": string(codeFailed),

		"NO_RULES": noRules, "NO_HEAD": noHead, "HEAD_SINCE_1": headSince1, "HEAD_PATTERN": headPattern,

		// held, sold, terms, shelf
		"STOCK_PATTERN": "^(%d+),(%d+),([^" + extra + "]+)(.*)$",
		// total, rules, origin, optional terms
		"TERMS_PATTERN": "^(%d+)\t([%d,]+)([^" + part + "]*)(.*)$",
		// waiting, shipped, how many SKUs draw from it, the digest of its rows, its pools
		"OPTIONAL_TERMS_PATTERN": "^" + part + "(%d+),(%d+),(%d+),(%x*)(.*)$", "OPTIONAL_TERMS_TEMPLATE": part + "%d,%d,%d,%s%s",

		// sku, quantity, options
		"ITEM_PATTERN":   "([^\t]+)\t(%d+)([^\t]*)",
		"NAME_PATTERN":   name + "([^" + name + seat + "]+)",
		"POOL_PATTERN":   name + "([^" + name + "]+)" + name + "(%d+)",
		"SEATS_PATTERN":  seat + "([^" + seat + "]+)" + seat + "(%d+)" + seat + "(%d+)",
		"CHOICE_PATTERN": "[" + string(splitMark) + name + seat + "]",
		// the rest of the lines, hold, replaces, wait, the sale to exchange, its items
		"TAIL_PATTERN": "^([^\r]*)\r?(%d*)\r?([^\r]*)\r?(%d*)\r?([^\r]*)\r?(.*)$",

		// state, created, expires, returned, buyer, content, extras
		"RECORD_PATTERN": "^(.)" + time + "%x+,?(%d*),?([%d,]*)\t([^\t]*)\t([^" + extra + "]*)(.*)$",
		// created, buyer, content, extras
		"HOLD_PATTERN": "^H" + time + "[^\t]+\t([^\t]*)\t([^" + extra + "]*)(.*)",
		"EXTRA_SEATS":  extra + string(extraSeats), "EXTRA_RETURNED_SEATS": extra + string(extraReturnedSeats),
		"EXTRA_SHIPPED": extra + string(extraShipped), "EXTRA_METADATA": extra + string(extraMetadata),

		// total, the tallies of the first order, its id, the buyer's queues
		"BUYER_PATTERN": "^(%d+)([^\r]*)\r?([^\r]*)\r?(.*)$",
		// number, size, touched, lines
		"QUEUE_PATTERN": "(%d+),(%d+)([^" + part + "]*)" + part + "([^\n]*)",
		// What follows a SKU in the fields of a page and of a row of its seat map.
		"PAGE": "\t", "ROW": "\r",

		// Before an id, the field of the requests' hash that says when a hold that was released after it expired was made.
		"GIVEN_UP": string(reacquiredLetter),

		"ROWS": rowsMark, "POOL_MARK": PoolMark, "ENTRY_LINES": "e", "ENTRY_TOUCHED": "s", "REACQUIRED": string([]byte{kindMark, reacquiredLetter}),
		"TAG_REPLACED_BY": string(tagReplacedBy), "TAG_SEATS": string(tagSeats), "TAG_SHIPPED": string(tagShipped),
		"TAG_WRITTEN_OFF": string(tagWrittenOff), "TAG_WAITED": string(tagWaited),

		"INDEX_ORDER": indexOrder, "INDEX_DRAWER": indexDrawer, "INDEX_REFUSAL": indexRefusal, "INDEX_SHELF": indexShelf,
		"CHECKPOINT_RECORD": CheckpointRecord, "CHECKPOINT_TALLIES": CheckpointTallies,
	}
}
