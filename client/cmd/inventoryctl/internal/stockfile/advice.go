package stockfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/shell"
)

// The flags that this file suggests work as they are printed, when pasted into a shell.

// typeable puts a space for each character that a terminal would not show as it is, such as a line break.
func typeable(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) || r == utf8.RuneError {
			return ' '
		}
		return r
	}, text))
}

// columnFlags returns the flags that take each of some columns for a field.
func (h *header) columnFlags(f field, columns ...int) (flags []string) {
	for _, i := range columns {
		flags = append(flags, shell.Flag(namings[f].flag, typeable(h.titles[i])))
	}
	return flags
}

// choices returns a flag for each of some columns, as alternatives.
func (h *header) choices(f field, columns ...int) string {
	return strings.Join(h.columnFlags(f, columns...), " or ")
}

// operatorsAsSpaces keeps a title from being read as the operator of a condition. The title still
// matches, since punctuation does not count.
var operatorsAsSpaces = strings.NewReplacer("=", " ", "!", " ")

func (h *header) whereFlag(column int, condition string) string {
	return shell.Flag("--where", typeable(operatorsAsSpaces.Replace(h.titles[column]))+condition)
}

// likely returns the columns that may mean a field and are not yet taken for it.
func (h *header) likely(f field) []int {
	return h.where(func(i int) bool {
		return likelyTitles[f].MatchString(h.keys[i]) && !isQuestion(h.titles[i]) && !slices.Contains(h.columns[f], i)
	})
}

var optionValueTitle = regexp.MustCompile(`^option\dvalue$`)

// otherColumns says how to take a field from other columns than those that the titles gave.
func (h *header) otherColumns(f field) string {
	handle, options := slices.Index(h.keys, "handle"), h.where(func(i int) bool { return optionValueTitle.MatchString(h.keys[i]) })
	switch likely := h.likely(f); {
	case f == skuField && handle >= 0:
		return "make SKUs from other columns with " + strings.Join(h.columnFlags(f, slices.Insert(options, 0, handle)...), " ")
	case len(likely) > 0:
		return "choose one with " + h.choices(f, likely...)
	default:
		return "give the title of the right one to " + namings[f].flag
	}
}

// remedyForRepeats is for a record whose SKU is also on an earlier row.
func (h *header) remedyForRepeats(rec record) string {
	const sum = "add up each SKU's rows with --sum-duplicates"
	likely := slices.DeleteFunc(h.likely(locationField), func(i int) bool { return rec.cell(i) == "" || typeable(rec.cell(i)) != rec.cell(i) })
	if len(likely) == 0 || h.has(locationField) {
		return sum + ", or remove a row that is a mistake"
	}
	return fmt.Sprintf("%s, make a SKU for each location with %s, or take one location with %s",
		sum, h.choices(locationField, likely[0]), h.whereFlag(likely[0], "="+unescape(rec.cell(likely[0]))))
}
