package format

import (
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// AskedItems returns the cart that the order of a well-formed record asked for.
func AskedItems(raw string) []inventory.Item {
	s := scanner{rest: raw}
	s.until('\t') // status
	s.until('\t') // buyer
	if end := strings.IndexAny(s.rest, string([]byte{'\r', partMark, extraMark})); end >= 0 {
		s.rest = s.rest[:end]
	}
	return s.items(false)
}
