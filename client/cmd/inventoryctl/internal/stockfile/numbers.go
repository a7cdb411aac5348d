package stockfile

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/width"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// DecimalMark is what a file writes before the fraction of a number. It is empty if unknown.
type DecimalMark string

// The decimal marks.
const (
	Point DecimalMark = "point"
	Comma DecimalMark = "comma"
)

func (m *DecimalMark) UnmarshalText(text []byte) error {
	switch string(text) {
	case "point", ".":
		*m = Point
	case "comma", ",":
		*m = Comma
	default:
		return fmt.Errorf("%q is not point or comma", text)
	}
	return nil
}

var (
	// ambiguousCount matches 1,000 or 1.000, which is a thousand in some countries and one in others.
	ambiguousCount = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)
	// wholeNumbers match the ways to write a whole number with each mark. The first group captures its digits.
	wholeNumbers = map[DecimalMark]*regexp.Regexp{
		Point: regexp.MustCompile(`^(\d+|[1-9]\d{0,2}(?:(?:[\pZ'’]\d{3})+|(?:,\d{3})+))(\.0+)?$`),
		Comma: regexp.MustCompile(`^(\d+|[1-9]\d{0,2}(?:(?:[\pZ'’]\d{3})+|(?:\.\d{3})+))(,0+)?$`),
	}
	numeral  = regexp.MustCompile(`^[-−(]?\p{Nd}[\p{Nd}.,'’\pZ]*\)?$`)
	notDigit = regexp.MustCompile(`\D`)
)

// numberFormat is how a file writes its numbers.
type numberFormat struct {
	mark DecimalMark
	// inWorkbook says that 1.234 may be a stored fraction, which has a point in every country.
	inWorkbook bool
}

func (f numberFormat) parseCount(cell string) (int64, error) {
	if n, err := strconv.ParseUint(cell, 10, 64); err == nil && n <= inventory.MaxQuantity {
		return int64(n), nil
	}
	cell = width.Fold.String(cell) // Chinese and Japanese keyboards type digits of full width.
	var readings []string
	for _, mark := range []DecimalMark{Point, Comma} {
		switch n, whole := f.readWith(mark, cell); {
		case !whole:
		case f.mark == mark, f.mark == "" && !ambiguousCount.MatchString(cell):
			return n, nil
		case f.mark == "":
			readings = append(readings, fmt.Sprintf("--decimal-mark %s reads it as %d", mark, n))
		}
	}
	if len(readings) > 0 {
		return 0, fmt.Errorf("%q is ambiguous, since countries differ on the decimal mark; %s", cell, strings.Join(readings, ", and "))
	}
	return 0, fmt.Errorf("%.40q is not a whole number from 0 to %d", cell, int64(inventory.MaxQuantity))
}

func (f numberFormat) readWith(mark DecimalMark, cell string) (_ int64, whole bool) {
	match := wholeNumbers[mark].FindStringSubmatch(cell)
	// A stored fraction never ends in a zero.
	mayBeFraction := f.inWorkbook && ambiguousCount.MatchString(cell) && strings.Contains(cell, ".") && !strings.HasSuffix(cell, "0")
	if match == nil || mayBeFraction {
		return 0, false
	}
	n, err := strconv.ParseInt(notDigit.ReplaceAllString(match[1], ""), 10, 64)
	return n, err == nil && n <= inventory.MaxQuantity
}

// negativeNumber also knows the Unicode minus sign, and the brackets that accountants use.
var negativeNumber = regexp.MustCompile(`^(?:[-−](\d.*)|\((\d.*)\))$`)

// parseSigned is parseCount for a number that may be negative.
func (f numberFormat) parseSigned(cell string) (int64, error) {
	if match := negativeNumber.FindStringSubmatch(cell); match != nil {
		n, err := f.parseCount(match[1] + match[2])
		return -n, err
	}
	return f.parseCount(cell)
}
