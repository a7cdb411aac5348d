package seating

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

const maxLabelBytes = 32

var (
	numbered    = regexp.MustCompile(`^(.*?)(\d{1,9})$`)
	lettered    = regexp.MustCompile(`^([A-Z]\.\.[A-Z]|[a-z]\.\.[a-z])$`)
	hyphenRange = regexp.MustCompile(`^(\d+)-(\d+)$`)
	// reserved matches what a label cannot have as it is, in a row, a list of seats or a file's cell.
	reserved = regexp.MustCompile(`[%,/=;:"]|^\.|\.\.+|\.$`)
)

// parseLabels reads one label, or a range such as 1..9, W1..W4, 01..12, A..F or 19..1:odd.
func parseLabels(text string) ([]string, error) {
	span, parity, _ := strings.Cut(text, ":")
	first, last, isRange := strings.Cut(span, "..")
	switch {
	case hyphenRange.MatchString(span):
		return nil, fmt.Errorf("write the range %s as %s", span, strings.Replace(span, "-", "..", 1))
	case span == text && (!isRange || first == last):
		label, err := unescape(first)
		return []string{label}, err
	case lettered.MatchString(text):
		return count(int(first[0]), int(last[0]), 1, func(n int) string { return string(rune(n)) })
	}
	from, to := numbered.FindStringSubmatch(first), numbered.FindStringSubmatch(last)
	if from == nil || to == nil || from[1] != to[1] {
		return nil, fmt.Errorf("%.40q is not a range like 1..20, W1..W4, A..F or 19..1:odd", text)
	}
	start, _ := strconv.Atoi(from[2]) // The pattern allows only digits that fit.
	end, _ := strconv.Atoi(to[2])
	step := 1
	if span != text {
		remainder := slices.Index([]string{"even", "odd"}, parity)
		if step = 2; start%2 != remainder || end%2 != remainder {
			return nil, fmt.Errorf("%.40q must end in :odd or :even, and both of its numbers must be so", text)
		}
	}
	width := max(paddedWidth(from[2]), paddedWidth(to[2]))
	labels, err := count(start, end, step, func(n int) string { return fmt.Sprintf("%s%0*d", from[1], width, n) })
	for i := 0; i < len(labels) && err == nil; i++ {
		labels[i], err = unescape(labels[i])
	}
	return labels, err
}

// paddedWidth returns the length of a number that has leading zeros, and otherwise zero.
func paddedWidth(digits string) int {
	if digits[0] == '0' {
		return len(digits)
	}
	return 0
}

// count names the numbers from start to end, which may be the lower.
func count(start, end, step int, name func(int) string) (labels []string, _ error) {
	if end < start {
		step = -step
	}
	if (end-start)/step >= inventory.MaxRowSeats {
		return nil, errTooManySeats
	}
	for n := start; n != end+step; n += step {
		labels = append(labels, name(n))
	}
	return labels, nil
}

// formatLabels writes labels, with a range for each run of three or more.
func formatLabels(labels []string) string {
	var parts []string
	for len(labels) > 0 {
		part, n := firstPart(labels)
		parts, labels = append(parts, part), labels[n:]
	}
	return strings.Join(parts, ",")
}

// firstPart returns the range that the labels start with, or else the first of them, and how many it stands for.
func firstPart(labels []string) (text string, n int) {
	if evenlySpaced(labels[:min(len(labels), 3)]) < 3 || rangeOf(labels[:3]) == "" {
		return escape(labels[0]), 1
	}
	n = evenlySpaced(labels)
	if text = rangeOf(labels[:n]); text != "" {
		return text, n
	}
	// Leading zeros or the end of the alphabet cut it short. The start of a range is a range too, so halving finds where.
	n = 3 + sort.Search(n-3, func(i int) bool { return rangeOf(labels[:4+i]) == "" })
	return rangeOf(labels[:n]), n
}

// evenlySpaced counts the first labels that rise or fall in equal steps of one or two, as those of any range do.
func evenlySpaced(labels []string) int {
	stem, first := position(labels[0])
	step := 0
	for i := 1; i < len(labels); i++ {
		nextStem, next := position(labels[i])
		if step = cmp.Or(step, next-first); nextStem != stem || step == 0 || max(step, -step) > 2 || next != first+i*step {
			return i
		}
	}
	return len(labels)
}

// position splits a label into its stem and its number. Without a number, its last byte stands for one.
func position(label string) (stem string, number int) {
	if parts := numbered.FindStringSubmatch(label); parts != nil {
		number, _ = strconv.Atoi(parts[2]) // The pattern allows only digits that fit.
		return parts[1], number
	}
	return label[:len(label)-1], int(label[len(label)-1])
}

// rangeOf returns the range that stands for exactly these labels, or "" if there is none.
func rangeOf(labels []string) string {
	for _, parity := range []string{"", ":odd", ":even"} {
		text := escape(labels[0]) + ".." + escape(labels[len(labels)-1]) + parity
		if parsed, err := parseLabels(text); err == nil && slices.Equal(parsed, labels) {
			return text
		}
	}
	return ""
}

func escape(label string) string {
	label = reserved.ReplaceAllStringFunc(label, func(found string) string {
		return strings.Repeat(fmt.Sprintf("%%%02X", found[0]), len(found))
	})
	return hyphenRange.ReplaceAllString(label, "${1}%2D${2}")
}

func unescape(text string) (string, error) {
	label, err := url.PathUnescape(text)
	switch {
	case err != nil:
		return "", fmt.Errorf(`write the "%%" in %.40q as %%25`, text)
	case label == "" || len(label) > maxLabelBytes:
		return "", fmt.Errorf("a label must be 1 to %d bytes, not %d", maxLabelBytes, len(label))
	default:
		return label, inventory.CheckText("a label", label)
	}
}
