package inventory

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// The limits of the API.
const (
	MaxCatalogBytes = 64
	MaxTextBytes    = 128
	MaxReasonBytes  = 512
	// MaxQuantity bounds a line and a total. Sums of such counts stay exact in Lua.
	MaxQuantity      = 1_000_000_000_000
	MaxCartLines     = 1_000
	MaxBatchRequests = 5_000
	MaxBatchLines    = 10_000
	MaxWatchedSKUs   = 1_000
	MaxDifferences   = 100
	DefaultPageSize  = 100
	MaxPageSize      = 1_000
	MaxHold          = 365 * 24 * time.Hour
	MaxRetention     = 100 * MaxHold

	MaxPools        = 8
	MaxAlternatives = 100
	// MaxCartSKUs bounds a cart's lines and alternatives, and MaxCartCounters those and their pools.
	MaxCartSKUs     = 2_000
	MaxCartCounters = 3_000
	MaxCartSeats    = 1_000
	MaxSeats        = 100_000
	MaxRows         = 10_000
	MaxRowSeats     = 500
	MaxRuledSKUs    = 1_000
	MaxAdjustments  = 1_000

	MaxMetadataKeys  = 16
	MaxMetadataBytes = 1024

	// A waiting list has one queue for each distinct cart. These limits apply to all carts except those that ask for units of a
	// single SKU.
	MaxQueues     = 1_000
	MaxQueueNames = 4_000
	MaxQueueBytes = 256 << 10

	MaxReaders = 100
	// MaxCountAge is how far back a count of a shelf can be corrected.
	MaxCountAge = 24 * time.Hour
)

// CheckCatalog checks a catalog's name. The empty name is DefaultCatalog's.
func CheckCatalog(name string) error { return checkName("catalog", name) }

// CheckReader checks a reader's name.
func CheckReader(name string) error {
	if name == "" {
		return Invalidf("name is required")
	}
	return checkName("name", name)
}

func checkName(field, name string) error {
	valid := len(name) <= MaxCatalogBytes
	for i := 0; valid && i < len(name); i++ {
		c := name[i]
		valid = 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '.' || c == '_' || c == '-'
	}
	if !valid {
		return Invalidf("%s must be 1 to %d of a-z 0-9 . _ -", field, MaxCatalogBytes)
	}
	return nil
}

// CheckText checks a SKU or an id. The store relies on the absence of control
// characters, which it uses as separators.
func CheckText(field, value string) error {
	if len(value) == 0 || len(value) > MaxTextBytes {
		return Invalidf("%s must be 1 to %d bytes, not %d", field, MaxTextBytes, len(value))
	}
	if isGraphicASCII(value) {
		return nil
	}
	if err := checkPrintable(field, value); err != nil {
		return err
	}
	if strings.TrimSpace(value) != value {
		return Invalidf("%s must not start or end with a space", field)
	}
	return nil
}

// CheckPrefix checks the start of a SKU, which may be empty or end with a space.
func CheckPrefix(prefix string) error {
	if len(prefix) > MaxTextBytes {
		return Invalidf("prefix must be at most %d bytes, not %d", MaxTextBytes, len(prefix))
	}
	return checkPrintable("prefix", prefix)
}

// CheckOptionalText is CheckText for a field that may be empty.
func CheckOptionalText(field, value string) error {
	if value == "" {
		return nil
	}
	return CheckText(field, value)
}

func isGraphicASCII(s string) bool {
	for i := range len(s) {
		if s[i] <= ' ' || s[i] > '~' {
			return false
		}
	}
	return true
}

func checkPrintable(field, value string) error {
	if !utf8.ValidString(value) {
		return Invalidf("%s must be valid UTF-8", field)
	}
	if strings.ContainsFunc(value, unicode.IsControl) {
		return Invalidf("%s must not contain control characters", field)
	}
	return nil
}

// CheckCount checks that a number of units lies between least and MaxQuantity.
func CheckCount(field string, value, least int64) error {
	if value < least || value > MaxQuantity {
		return Invalidf("%s must be %d to %d, not %d", field, least, int64(MaxQuantity), value)
	}
	return nil
}

// CheckReason checks a note for the ledger.
func CheckReason(reason string) error {
	if len(reason) > MaxReasonBytes {
		return Invalidf("reason must be at most %d bytes, not %d", MaxReasonBytes, len(reason))
	}
	return checkPrintable("reason", reason)
}
