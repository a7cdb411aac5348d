package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/display"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

type statusCmd struct {
	Over time.Duration `default:"1s" placeholder:"DURATION" help:"Measure the sell rate over this long (default 1s); 0 leaves it out."`
	All  bool          `help:"Show every catalog, also those that do not fit the terminal."`
}

func (statusCmd) Help() string {
	return `Catalogs that are frozen or cannot be read come first, then those that sell fastest. LAG is the events that the slowest reader has yet to pass.

Examples:

	inventoryctl status
	inventoryctl status --json | jq -r '.catalogs[].catalog | select(.frozen) | .name'`
}

func (c *statusCmd) Validate() error {
	if c.Over < 0 {
		return errors.New("--over must not be negative")
	}
	return nil
}

// catalogSample is a catalog as it was at one time.
type catalogSample struct {
	*client.CatalogInfo
	at time.Time
	// rate is in units a second. It is nil without an earlier sample.
	rate *float64
}

func (c *statusCmd) Run(ctx context.Context, s *console) error {
	sdk, err := s.connect(ctx)
	if err != nil {
		return err
	}
	samples, err := c.measure(ctx, sdk)
	if err != nil {
		return err
	}
	if s.Catalog != nil {
		if samples = slices.DeleteFunc(samples, func(c catalogSample) bool { return c.GetName() != *s.Catalog }); len(samples) == 0 {
			return withExit(exitNotFound, fmt.Errorf("%w %q", errNoCatalog, *s.Catalog))
		}
	}
	slices.SortFunc(samples, byUrgency)
	memory, err := sdk.GetMemory(ctx) // The catalogs are worth showing without it.
	if status.Code(err) == codes.PermissionDenied {
		memory, err = new(client.Memory), nil // A token for some catalogs may not see it.
	}
	if s.JSON {
		return errors.Join(err, printStatusJSON(s, samples, memory))
	}
	var steps nextSteps
	for _, sample := range samples {
		steps.add(sample.CatalogInfo)
	}
	room := len(samples)
	if _, height, ok := screenSize(); ok && !c.All {
		room = max(1, height-7-len(steps)) // less the heading, the sum, what follows it and the prompts
	}
	return errors.Join(err, printStatus(s, samples, room, memory), steps.print(s))
}

func (c *statusCmd) measure(ctx context.Context, sdk *client.Client) ([]catalogSample, error) {
	due := time.After(c.Over)
	first, err := sampleCatalogs(ctx, sdk)
	if err != nil || c.Over == 0 || len(first) == 0 {
		return first, err
	}
	select {
	case <-due:
	case <-ctx.Done():
	}
	second, err := sampleCatalogs(ctx, sdk)
	earlier := make(map[string]catalogSample, len(first))
	for _, sample := range first {
		earlier[sample.GetName()] = sample
	}
	for i, now := range second {
		if before := earlier[now.GetName()]; before.GetTotals() != nil && now.GetTotals() != nil {
			second[i].rate = new(float64(now.GetTotals().GetSold()-before.GetTotals().GetSold()) / now.at.Sub(before.at).Seconds())
		}
	}
	return second, err
}

func sampleCatalogs(ctx context.Context, sdk *client.Client) (samples []catalogSample, _ error) {
	for info, err := range sdk.ListCatalogs(ctx) {
		if err != nil {
			return nil, err
		}
		samples = append(samples, catalogSample{CatalogInfo: info, at: time.Now()})
	}
	return samples, nil
}

func (c catalogSample) isAlarming() bool { return c.GetFrozen() || c.GetError() != nil }

func (c catalogSample) rateOrZero() float64 { return *cmp.Or(c.rate, new(float64)) }

func byUrgency(a, b catalogSample) int {
	return cmp.Or(
		countTrue(b.isAlarming())-countTrue(a.isAlarming()),
		cmp.Compare(b.rateOrZero(), a.rateOrZero()),
		cmp.Compare(b.GetReaderLag(), a.GetReaderLag()),
		cmp.Compare(b.GetTotals().GetHeld()+b.GetTotals().GetWaiting(), a.GetTotals().GetHeld()+a.GetTotals().GetWaiting()),
		strings.Compare(a.GetName(), b.GetName()),
	)
}

var statusColumns = []display.Column{
	{Title: "CATALOG"},
	{Title: "AVAILABLE", Number: true},
	{Title: "HELD", Number: true},
	{Title: "SOLD", Number: true},
	{Title: "WAITING", Number: true},
	{Title: "SOLD/S", Number: true},
	{Title: "LAG", Number: true},
	{},
}

// cells returns the catalog's row of the table, with a dash for what is not known.
func (c catalogSample) cells(notes string) []string {
	t := c.GetTotals()
	count := func(n int64) string { return cmp.Or(when(t != nil, number(n)), "-") }
	return []string{
		c.GetName(), count(t.GetAvailable()), count(t.GetHeld()), count(t.GetSold()), count(t.GetWaiting()),
		cmp.Or(when(c.rate != nil, fmt.Sprintf("%.1f", c.rateOrZero())), "-"),
		cmp.Or(when(c.ReaderLag != nil, number(c.GetReaderLag())), "-"),
		notes,
	}
}

// sumOf returns the row of totals. Its lag is the longest one and not a sum.
func sumOf(samples []catalogSample) (_ catalogSample, notes string) {
	totals := new(inventoryv1.Totals)
	sum := catalogSample{CatalogInfo: &client.CatalogInfo{Name: fmt.Sprintf("(all %d)", len(samples)), Totals: totals}}
	frozen, uncounted := 0, 0
	for _, c := range samples {
		totals.Available += c.GetTotals().GetAvailable()
		totals.Held += c.GetTotals().GetHeld()
		totals.Sold += c.GetTotals().GetSold()
		totals.Waiting += c.GetTotals().GetWaiting()
		if c.rate != nil {
			sum.rate = new(sum.rateOrZero() + *c.rate)
		}
		if c.ReaderLag != nil {
			sum.ReaderLag = new(max(sum.GetReaderLag(), c.GetReaderLag()))
		}
		frozen += countTrue(c.GetFrozen())
		uncounted += countTrue(c.GetTotals() == nil)
	}
	return sum, phrases(when(frozen > 0, fmt.Sprint(frozen, " FROZEN")), when(uncounted > 0, fmt.Sprint(uncounted, " not counted")))
}

func printStatus(s *console, samples []catalogSample, room int, memory *client.Memory) error {
	table := display.NewTable(s.out, statusColumns...)
	for _, c := range samples[:min(room, len(samples))] {
		table.Row(c.cells(catalogNotes(c.CatalogInfo))...)
	}
	if len(samples) > 1 {
		sum, notes := sumOf(samples)
		table.Row(sum.cells(phrases(notes, when(room < len(samples), fmt.Sprint(len(samples)-room, " more with --all"))))...)
	}
	table.Flush()
	if len(samples) == 0 {
		notef("%s", noCatalogs)
	}
	return s.printf("Redis's memory: %s", memoryText(memory))
}

func memoryText(m *client.Memory) string {
	used, limit := float64(m.GetUsedBytes())/(1<<20), float64(m.GetLimitBytes())/(1<<20)
	switch {
	case used == 0:
		return "not known"
	case limit == 0:
		return fmt.Sprintf("%.1f MiB, with no known limit", used)
	default:
		return fmt.Sprintf("%.1f of %.1f MiB (%.0f%%)", used, limit, 100*used/limit)
	}
}

func printStatusJSON(s *console, samples []catalogSample, memory *client.Memory) error {
	type entry struct {
		Catalog apiJSON  `json:"catalog"`
		Rate    *float64 `json:"sold_per_second"`
	}
	entries := make([]entry, len(samples))
	for i, c := range samples {
		entries[i] = entry{apiJSON{c.CatalogInfo}, c.rate}
	}
	return s.printJSON(struct {
		Catalogs []entry `json:"catalogs"`
		Memory   apiJSON `json:"memory"`
	}{entries, apiJSON{memory}})
}
