package stockfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// headerLines is how far down a file its header may be.
const headerLines = 100

// header says where a file keeps each field.
type header struct {
	line         int
	titles, keys []string
	chosen       [fieldCount][]string // the titles that flags gave
	// columns has those that may mean each field, and so must agree.
	columns [fieldCount][]int
	// skuSuffixes are the columns whose values are joined to the SKU.
	skuSuffixes []int
	// sellable are the columns that may say that fewer units are for sale than the quantity's does.
	sellable []int
	// uncalculated are the columns whose title is a formula with no result.
	uncalculated []int
}

func newHeader(rec record, options *Options) *header {
	h := &header{line: rec.line, titles: rec.cells, uncalculated: rec.uncalculated}
	h.chosen[skuField] = options.SKUColumns
	for f, title := range map[field]string{quantityField: options.QuantityColumn, locationField: options.LocationColumn} {
		if title != "" {
			h.chosen[f] = []string{title}
		}
	}
	for _, title := range h.titles {
		h.keys = append(h.keys, titleKey(title))
	}
	for f := range fieldCount {
		h.columns[f] = h.columnsFor(f)
	}
	for i, title := range options.SKUColumns {
		if h.has(skuField) && i > 0 {
			h.skuSuffixes = append(h.skuSuffixes, h.named(title)[0])
		}
	}
	if options.QuantityColumn == "" {
		h.sellable = h.where(func(i int) bool { return sellableTitle.MatchString(h.keys[i]) && !isQuestion(h.titles[i]) })
	}
	return h
}

func (h *header) columnsFor(f field) []int {
	switch {
	case h.unknownChoice(f) != nil:
		return nil
	case len(h.chosen[f]) > 0:
		return h.named(h.chosen[f][0])
	}
	for _, group := range namings[f].titles {
		columns := h.where(func(i int) bool {
			return slices.Contains(group, h.keys[i]) && (f != quantityField || !h.isAmbiguous(i))
		})
		if len(columns) > 0 {
			return columns
		}
	}
	return nil
}

// unknownChoice returns an error if a flag names a column that the header lacks.
func (h *header) unknownChoice(f field) error {
	for _, title := range h.chosen[f] {
		if len(h.named(title)) == 0 {
			return h.unknownTitle(namings[f].flag, title)
		}
	}
	return nil
}

func (h *header) isAmbiguous(column int) bool {
	return isQuestion(h.titles[column]) || h.keys[column] == "total" && !totalMeansUnits(h.keys)
}

// named returns the columns with a title. An exact match tells "Price" from "Price %".
func (h *header) named(title string) []int {
	if exact := h.where(func(i int) bool { return typeable(h.titles[i]) == title }); len(exact) > 0 {
		return exact
	}
	key := titleKey(title)
	return h.where(func(i int) bool { return key != "" && h.keys[i] == key })
}

func (h *header) where(matches func(column int) bool) (columns []int) {
	for i := range h.titles {
		if matches(i) {
			columns = append(columns, i)
		}
	}
	return columns
}

func (h *header) has(f field) bool { return len(h.columns[f]) > 0 }

// first returns the column from which a field is read, or -1.
func (h *header) first(f field) int {
	if !h.has(f) {
		return -1
	}
	return h.columns[f][0]
}

// reads says whether a column gives a field or a part of one.
func (h *header) reads(column int) bool {
	return slices.Contains(h.skuSuffixes, column) || slices.ContainsFunc(h.columns[:], func(columns []int) bool { return slices.Contains(columns, column) })
}

func (h *header) usable() bool { return h.has(skuField) && h.has(quantityField) }

// likeness scores a line that is not a usable header, to find the one that was meant to be.
func (h *header) likeness() int {
	filled := len(h.where(func(i int) bool { return h.titles[i] != "" }))
	if filled > 1 && (h.has(skuField) || h.has(quantityField)) {
		return 1<<20 + filled
	}
	return filled
}

// likelier returns the line that is more like a header. In a tie it returns the earlier one.
func likelier(earlier, later *header) *header {
	if earlier == nil || later.likeness() > earlier.likeness() {
		return later
	}
	return earlier
}

// shortcoming says why a line is not a usable header. h may be nil.
func (h *header) shortcoming() *Problem {
	switch {
	case h == nil:
		return &Problem{1, errors.New("found no header: the file is empty")}
	case !utf8.ValidString(strings.Join(h.titles, "")), strings.Contains(strings.Join(h.titles, ""), "\x00"):
		return &Problem{h.line, fmt.Errorf("the header %w", errNotUTF8)}
	case h.has(skuField):
		return h.missing(quantityField)
	case h.has(quantityField), len(h.chosen[skuField]) > 0:
		return h.missing(skuField)
	default:
		return &Problem{h.line, fmt.Errorf(
			`found no header with the columns "sku" and "quantity" (this line has %.80q); --sku-column and --quantity-column take other titles`,
			strings.Join(h.titles, ", "))}
	}
}

func (h *header) missing(f field) *Problem {
	return &Problem{h.line, cmp.Or(h.unknownChoice(f), fmt.Errorf("the header has no column %q; %s", f, h.otherColumns(f)))}
}

func (h *header) unknownTitle(flag, title string) error {
	return fmt.Errorf("the header has no column %q, which %s names; it has %.400q", title, flag, strings.Join(h.titles, ", "))
}

// cell returns a field's text, which is blank if the file has no column for it.
func (h *header) cell(rec record, f field) string {
	if !h.has(f) {
		return ""
	}
	return rec.cell(h.columns[f][0])
}

// disagreement returns an error if the columns that may mean a field have different values.
func (h *header) disagreement(rec record, f field) error {
	rivals := h.columns[f]
	if f == quantityField {
		// A column such as "Available" is no rival where it has a word or a date.
		rivals = slices.Concat(rivals, slices.DeleteFunc(slices.Clone(h.sellable), func(i int) bool { return !numeral.MatchString(rec.cell(i)) }))
	}
	for _, other := range rivals {
		if first := h.first(f); rec.cell(other) != rec.cell(first) {
			remedy := "remove one of the columns"
			if namings[f].flag != "" && typeable(h.titles[first]) != typeable(h.titles[other]) {
				remedy = "choose with " + h.choices(f, first, other)
			}
			return fmt.Errorf("%s could be %s (%.40q) or %s (%.40q); %s", f, h.titles[first], rec.cell(first), h.titles[other], rec.cell(other), remedy)
		}
	}
	return nil
}

// describe says which column gives each field, and which columns give none.
func (h *header) describe() (used []Column, ignored []string) {
	for f := range fieldCount {
		if h.has(f) {
			used = append(used, Column{Field: f.String(), Title: h.titles[h.first(f)]})
		}
	}
	for _, i := range h.skuSuffixes {
		used[0].Title += skuJoiner + h.titles[i]
	}
	for _, i := range h.where(func(i int) bool { return h.titles[i] != "" && !h.reads(i) }) {
		ignored = append(ignored, h.titles[i])
	}
	return used, ignored
}

func (h *header) ruleColumns(limit field) RuleColumns {
	return RuleColumns{h.has(limit), h.has(limit + 1), h.has(limit + 2), h.has(limit + 3)}
}
