package stockfile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// headerLines is how far down a file its header may be.
const headerLines = 100

// header says where a file keeps each field.
type header struct {
	line         int
	titles, keys []string
	chosen       [fieldCount]string // the titles that flags gave
	columns      [fieldCount][]int
}

func newHeader(rec record, options *Options) *header {
	h := &header{line: rec.line, titles: rec.cells}
	h.chosen[skuField], h.chosen[quantityField], h.chosen[locationField] = options.SKUColumn, options.QuantityColumn, options.LocationColumn
	for _, title := range h.titles {
		h.keys = append(h.keys, titleKey(title))
	}
	for f := range fieldCount {
		h.columns[f] = h.columnsFor(f)
	}
	return h
}

func (h *header) columnsFor(f field) []int {
	if h.chosen[f] != "" {
		return h.named(h.chosen[f])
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

func (h *header) isAmbiguous(column int) bool {
	return isQuestion(h.titles[column]) || h.keys[column] == "total" && !totalMeansUnits(h.keys)
}

// named returns the columns with a title. An exact match tells "Price" from "Price %".
func (h *header) named(title string) []int {
	if exact := h.where(func(i int) bool { return h.titles[i] == title }); len(exact) > 0 {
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

func (h *header) usable() bool { return h.has(skuField) && h.has(quantityField) }

// likely returns the quoted titles that may mean a field.
func (h *header) likely(f field) (titles []string) {
	for _, i := range h.where(func(i int) bool { return likelyTitles[f].MatchString(h.keys[i]) && !isQuestion(h.titles[i]) }) {
		titles = append(titles, strconv.Quote(h.titles[i]))
	}
	return titles
}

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
	case h.has(quantityField), h.chosen[skuField] != "":
		return h.missing(skuField)
	default:
		return &Problem{h.line, fmt.Errorf(
			`found no header with the columns "sku" and "quantity" (this line has %.80q); --sku-column and --quantity-column take other titles`,
			strings.Join(h.titles, ", "))}
	}
}

func (h *header) missing(f field) *Problem {
	var cause error
	switch likely, flag := h.likely(f), namings[f].flag; {
	case h.chosen[f] != "":
		cause = h.unknownTitle(flag, h.chosen[f])
	case len(likely) > 0:
		cause = fmt.Errorf("the header has no column %q; if it is %s, say so with %s", f, strings.Join(likely, " or "), flag)
	default:
		cause = fmt.Errorf("the header has no column %q; rename one, or name it with %s", f, flag)
	}
	return &Problem{h.line, cause}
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
	for _, other := range h.columns[f] {
		if first := h.columns[f][0]; rec.cell(other) != rec.cell(first) {
			remedy := "remove one of the columns"
			if flag := namings[f].flag; flag != "" && h.titles[first] != h.titles[other] {
				remedy = "choose with " + flag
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
			used = append(used, Column{Field: f.String(), Title: h.titles[h.columns[f][0]]})
		}
	}
	all := slices.Concat(h.columns[:]...)
	for _, i := range h.where(func(i int) bool { return h.titles[i] != "" && !slices.Contains(all, i) }) {
		ignored = append(ignored, h.titles[i])
	}
	return used, ignored
}

func (h *header) ruleColumns(limit field) RuleColumns {
	return RuleColumns{h.has(limit), h.has(limit + 1), h.has(limit + 2), h.has(limit + 3)}
}
