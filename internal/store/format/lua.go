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
		if f.constant != "" {
			c.text(f.constant, string(f.cause))
		}
	}
	for key, name := range keyNames[1:] {
		c.Number("KEY_"+strings.ToUpper(name), int64(key+1))
	}
	for state := inventory.StateHeld; state <= inventory.StateWaiting; state++ {
		c.text(state.String(), letterOfState(state))
	}
	for name, kind := range map[string]inventory.EventKind{
		"MADE_HOLD": inventory.EventHeld, "MADE_SALE": inventory.EventSold, "CONFIRMED": inventory.EventConfirmed,
		"HOLD_RELEASED": inventory.EventReleased, "HOLD_EXPIRED": inventory.EventExpired, "EXTENDED": inventory.EventExtended,
		"ID_ENDED": inventory.EventIDEnded, "JOINED": inventory.EventWaiting, "OFFERED": inventory.EventOffered,
		"ADJUSTED": inventory.EventStockAdjusted, "SHIPPED": inventory.EventShipped,
		"REDUCED": inventory.EventHoldReduced, "REFILLED": inventory.EventHoldRefilled,
	} {
		c.text(name, Event(kind))
	}
	for name, outcome := range map[string]inventory.Outcome{
		"OPEN": 0, "SOLD_OUT": inventory.OutcomeSoldOut, "BUYER_LIMIT": inventory.OutcomeBuyerLimit,
		"PAUSED": inventory.OutcomePaused, "ORDER_SIZE": inventory.OutcomeOrderSize, "NOT_OPEN": inventory.OutcomeNotOpen, "CLOSED": inventory.OutcomeClosed,
	} {
		c.Number(name, int64(slices.Index(refusals, outcome)))
		if code := slices.Index(causes, outcome); code > 0 {
			c.text("CAUSE_"+name, strconv.Itoa(code))
		}
	}
	return c
}

// placeDigits is how many hex digits a place on the waiting list has, or a count in the index.
const placeDigits = 11

func numbers() map[string]int64 {
	return map[string]int64{
		"KEYS_EACH": int64(KeysEach), "RUN_SIZE": runSize, "RULES_IN_FORMAT_2": rulesInFormat2,
		// NEVER is later than any real time, and AT_ONCE is earlier.
		"NEVER": 999_999_999_999_999, "AT_ONCE": 1,
		"PLACES": 1 << 43, "DRAW_PLACES": DrawPlaces, "PLACE_BYTES": placeDigits, "QUEUE_NAME_BYTES": 24, "MICROS_BYTES": microsDigits,
		"KIND_MISSING": KindMissing, "KIND_PLAIN": KindPlain, "KIND_POOLED": KindPooled, "KIND_SEATED": KindSeated, "KIND_SEATED_POOLED": KindSeatedPooled,

		"MAX_QUANTITY": inventory.MaxQuantity, "MAX_HOLD": inventory.MaxHold.Milliseconds(), "MAX_COUNT_AGE": inventory.MaxCountAge.Microseconds(),
		"THAW_GRACE": inventory.ThawGrace.Milliseconds(),
		"MAX_POOLS":  inventory.MaxPools, "MAX_CART_COUNTERS": inventory.MaxCartCounters, "MAX_CART_SEATS": inventory.MaxCartSeats,
		"MAX_METADATA_KEYS": inventory.MaxMetadataKeys, "MAX_METADATA_BYTES": inventory.MaxMetadataBytes,
		"MAX_QUEUES": inventory.MaxQueues, "MAX_QUEUE_NAMES": inventory.MaxQueueNames, "MAX_QUEUE_BYTES": inventory.MaxQueueBytes,
	}
}

func texts() map[string]string {
	const (
		part, extra, name, seat = string(partMark), string(extraMark), string(nameMark), string(seatMark)
		time                    = "..........."
	)
	return map[string]string{
		"FORMAT_1": "1", "FORMAT_2": BaseVersion, "FORMAT_3": Version,
		"FIELD_FORMAT": "format", "FIELD_HEAD": "head", "FIELD_LARGEST": "largest", "FIELD_READERS": FieldReaders,
		// FIELD_QUEUE prefixes a queue's name, and FIELD_WAIT a waiter's buyer and counter. FIELD_QUEUES_2 held all the queues in
		// format 2.
		"FIELD_RATION": "ration", "RATIONED": string(Rationed), "FIELD_QUEUE": "Q", "FIELD_WAIT": "W", "FIELD_QUEUES_2": "queues",
		"FIELD_FREEZE": fieldFreeze, "FIELD_LOSS": fieldLoss, "FIELD_DELETED": "deleted", "FIELD_JOURNAL": "journal", "NO_JOURNAL": "0",
		"FIELD_RESTORE": "restore", "FIELD_REST": "rest", "FIELD_COPIED": FieldCopied,
		"PIECE": string(pieceMark), "COMMAND_END": string(commandEnd), "JOURNAL_NAME": keyNames[KeyJournal],
		"LEDGER_COMMAND": "XADD" + string(listMark) + keyNames[KeyLedger] + string(listMark),
		"PART":           part, "EXTRA": extra, "NAME": name, "SEAT": seat, "SPLIT": string(splitMark), "ESCAPE": string(escape),
		"TIME_HEX": fmt.Sprintf("%%0%dx", timeDigits), "FAR_TIME_HEX": "%013x", "MICROS_HEX": fmt.Sprintf("%%0%dx", microsDigits),
		"PLACE_HEX": fmt.Sprintf("%%0%dx", placeDigits),

		"ANSWER_END": string(answerEnd), "LIST": string(listMark), "REACQUIRE": string(reacquire), "REFUSAL_TEMPLATE": refusalTemplate,
		"AS_ASKED": AsAsked, "ON_THE_LIST": OnTheList, "AGAIN": Again, "CONFLICT": Conflict, "UNCHANGED": unchanged,
		"DONE": string(codeDone), "REPLAYED": string(codeReplayed), "ALIKE": string(codeAlike), "FAILED": string(codeFailed),

		"NO_RULES": noRules, "NO_HEAD": noHead, "NO_LIST": "0,,,0,0", "HEAD_SINCE_1": headSince1, "IS_FROZEN": Frozen, "IS_SEALED": Sealed, "REPAIRING": Repairing,
		"HEAD_PATTERN": headPattern, "SETTINGS_PATTERN": settingsPattern,

		// held, sold, terms, shelf
		"STOCK_PATTERN": "^(%-?%d+),(%d+),([^" + extra + "]+)(.*)$",
		// total, rules, origin, and where the optional terms start
		"TERMS_PATTERN": "^(%d+)\t([%d,]+)([^" + part + "]*)()",
		// waiting, shipped, how many SKUs draw from it, the digest of its rows, and where its pools start
		"OPTIONAL_TERMS_PATTERN": "^" + part + "(%-?%d+),(%d+),(%d+),(%x*)()",

		// sku, quantity, options
		"ITEM_PATTERN":  "([^\t]+)\t(%d+)([^\t]*)",
		"NAME_PATTERN":  name + "([^" + name + seat + "]+)",
		"SEATS_PATTERN": seat + "([^" + seat + "]+)" + seat + "(%d+)" + seat + "(%d+)([^" + seat + "]*)",
		"LABEL_PATTERN": string(labelMark) + "[^" + string(labelMark) + "]+",
		// a pool, and the units drawn from it
		"POOL_PATTERN": name + "([^" + name + "]+)" + name + "([^" + name + "]+)", "SEATED_POOL": seatedPool,
		// from_hold, override
		"OPTIONS_PATTERN": "^" + strings.Repeat("[^\r]*\r", 6) + "([^\r]*)\r(1?)",
		// a cart that has a wait
		"WAIT_PATTERN": "^[^\r]*\r%d*\r[^\r]*\r%d",

		// state, created, expires, buyer, and where the content starts
		"RECORD_PATTERN": "^(.)(" + time + ")%x+,?(%d*)[^\t]*\t([^\t]*)\t()",
		// the entry that last changed a record
		"CHANGED_PATTERN": "^." + time + "(%x+)",
		"EXTRA_SEATS":     extra + string(extraSeats), "EXTRA_METADATA": extra + string(extraMetadata), "EXTRA_SHIPPED": extra + string(extraShipped),
		"EXTRA_EMPTIED": extra + string(extraEmptied), "EXTRA_RESENT": extra + string(extraResent) + "1",
		// the time in the answer of entries.stamps
		"STAMP_PATTERN": "^.%*?(" + time + ")",

		// What follows a SKU in the fields of a page, of a row and of a page's labels in its seat map.
		"PAGE": "\t", "ROW": "\r", "LABELS": "\n",

		"GIVEN_UP": GivenUpPrefix, "DELETED": DeletedPrefix, "MISSING": missingPrefix, "CHECKPOINT_TALLIES": CheckpointTallies,

		"COMPACT_MARK": compactMark, "POOL_MARK": PoolMark, "ENTRY_LINES": "e", "ENTRY_TOUCHED": "s", "REACQUIRED": string([]byte{kindMark, reacquiredLetter}),
		"TAG_WAITED": string(tagWaited), "TAG_SEATS": string(tagSeats), "WRITTEN_OFF": part + string(tagWrittenOff),

		"INDEX_ORDER": indexOrder, "INDEX_SHELF": indexShelf,
		"INDEX_CLOSED": "c", "INDEX_READY": "n", "INDEX_TIME": "o", "INDEX_FALL": "t", "INDEX_RANGE": "u", "INDEX_RISE": "w",
	}
}
