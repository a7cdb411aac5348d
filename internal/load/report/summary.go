// Package report presents the result of a sale, as lines of text or as one HTML page.
package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/inventoryd/inventoryd/internal/load"
)

// english writes numbers with separators.
var english = message.NewPrinter(language.English)

// fact is a labelled line of the report. One without a label continues the line before.
type fact struct{ Label, Text string }

// Verdict returns the result of the checks in one line.
func Verdict(r *load.Result) string {
	var failed []string
	for _, check := range r.Checks {
		if !check.Passed {
			failed = append(failed, check.Name)
		}
	}
	switch {
	case len(failed) > 0:
		return "FAIL: these checks did not hold: " + strings.Join(failed, ", ")
	case r.Interrupted:
		return "INTERRUPTED: the checks cover the checkouts that were sent"
	default:
		return english.Sprintf("PASS: %d of %d units sold, none oversold and none undersold", r.Units.Sold, r.Units.Stock)
	}
}

// Lines returns the report for a terminal, with the verdict last. The lines hold text from the
// user and the server, so the caller must make them safe to print.
func Lines(r *load.Result) []string {
	var lines []string
	for _, f := range facts(r) {
		lines = append(lines, fmt.Sprintf("%-11s %s", f.Label, f.Text))
	}
	lines = append(lines, "")
	for _, check := range r.Checks {
		mark := "ok"
		if !check.Passed {
			mark = "FAIL"
		}
		lines = append(lines, fmt.Sprintf("%-5s %-17s %s", mark, check.Name, check.Detail))
	}
	return append(lines, "", Verdict(r))
}

func facts(r *load.Result) []fact {
	n, l := r.Counts, r.Latency
	all := []fact{
		{"Sale", describeSale(r)},
		{"Calls", english.Sprintf("%s, up to %d checkouts in flight, seed %s", r.Mode, r.Concurrency, fmt.Sprint(r.Seed))},
		{"Throughput", english.Sprintf("%.0f checkouts a second for %.2f s", r.Rate, r.Seconds) +
			aside(r.OfferedRate > 0, ", of %.0f offered", r.OfferedRate)},
		{"Latency", english.Sprintf("p50 %.2f, p90 %.2f, p99 %.2f, p99.9 %.2f, max %.2f ms", l.P50, l.P90, l.P99, l.P999, l.Max)},
		{"Wins", english.Sprint(n.Wins) + aside(n.Waiters > 0, ", and %d offers to %d waiters", n.Offers, n.Waiters) +
			aside(r.Holds, ": %d paid, %d released, %d abandoned", n.Paid, n.Released, n.Abandoned) +
			aside(n.Expired > 0, ", %d expired before payment", n.Expired)},
		{"Refusals", describeRefusals(r)},
		{"Errors", english.Sprint(n.Errors) + aside(n.Unsent > 0, ", and %d checkouts were never sent; raise --concurrency", n.Unsent)},
	}
	for _, e := range r.Errors {
		all = append(all, fact{"", english.Sprintf("%d %s, such as: %s", e.Count, e.Code, e.Example)})
	}
	all = append(all, fact{"Unknown", english.Sprint(n.Unknown) + aside(n.Unknown > 0, ", of which %d stayed unsettled", n.Unsettled)})
	return append(all, describeSpread(r.Replicas)...)
}

func describeSale(r *load.Result) string {
	stock := english.Sprintf("%d units of %s", r.Units.Stock, r.SKU)
	if r.SKUs > 1 {
		stock = english.Sprintf("%d units of %d SKUs (%s, …)", r.Units.Stock, r.SKUs, r.SKU)
	}
	return english.Sprintf("%d buyers for %s in catalog %s", r.Counts.Checkouts, stock, r.Catalog) + aside(r.Kept, " (kept)")
}

func describeRefusals(r *load.Result) string {
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(r.Refusals)) {
		kinds = append(kinds, english.Sprintf("%d %s", r.Refusals[kind], strings.ReplaceAll(kind, "_", " ")))
	}
	if len(kinds) == 1 {
		return kinds[0]
	}
	return english.Sprint(r.Counts.Refusals) + aside(len(kinds) > 0, ": %s", strings.Join(kinds, ", "))
}

func describeSpread(replicas []load.Replica) []fact {
	var total int64
	for _, replica := range replicas {
		total += replica.Requests
	}
	var all []fact
	label := "Replicas"
	for _, replica := range replicas {
		share := 100 * float64(replica.Requests) / float64(total)
		all = append(all, fact{label, english.Sprintf("%s answered %d (%.1f%%)", replica.Name, replica.Requests, share)})
		label = ""
	}
	return all
}

func aside(wanted bool, format string, args ...any) string {
	if !wanted {
		return ""
	}
	return english.Sprintf(format, args...)
}
