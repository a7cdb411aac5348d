package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/inventoryd/inventoryd/internal/bench/rival"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

// Options sets up a benchmark.
type Options struct {
	Common
	// Run picks scenarios by name from both suites. If it is nil, Wide picks a suite.
	Run  *regexp.Regexp
	Wide bool

	// Scale multiplies the preloaded reservations, unpaid holds, buyers and SKUs.
	Scale float64
	// Other is a second inventoryd binary to measure beside the checkout's.
	Other string
	// Profiles is a folder for the CPU profiles of each scenario's last round.
	Profiles string
}

// entry is one server on one side of a scenario, with a sample for each round.
type entry struct {
	target     candidate
	side       side
	deployment *deployment // kept between rounds, for a preloaded side
	samples    []sample
}

func (e *entry) String() string { return e.target.name + ": " + e.side.label }

func (e *entry) values(m metric) []float64 {
	values := make([]float64, len(e.samples))
	for i, s := range e.samples {
		values[i] = m.of(s)
	}
	return values
}

// pair is the two entries whose ratio is reported for one build of inventoryd.
type pair struct{ subject, reference *entry }

type benchmark struct {
	Options
	builds  []candidate
	rival   string // the program
	ratios  table
	details table
}

// Names lists the scenarios of the headline suite and of the wide suite.
func Names() (headlineNames, wideNames []string) {
	for _, scenario := range headline(1) {
		headlineNames = append(headlineNames, scenario.name)
	}
	for _, scenario := range wide(1) {
		wideNames = append(wideNames, scenario.name)
	}
	return headlineNames, append(wideNames, rpcsName)
}

// Run measures the scenarios and prints their tables. It fails if a sale was wrong.
func Run(ctx context.Context, o Options) error {
	scenarios, rpcs := headline(o.Scale), o.Wide
	if o.Run != nil {
		scenarios = slices.DeleteFunc(append(scenarios, wide(o.Scale)...), func(s scenario) bool { return !o.Run.MatchString(s.name) })
		rpcs = o.Run.MatchString(rpcsName)
	} else if o.Wide {
		scenarios = wide(o.Scale)
	}
	switch {
	case len(scenarios) == 0 && !rpcs:
		return fmt.Errorf("no scenario matches %s", o.Run)
	case o.Scale <= 0 || o.Scale > 10:
		return errors.New("the scale must be above 0 and at most 10")
	}
	b := &benchmark{
		Options: o,
		ratios:  table{{"Scenario", "inventoryd", "Reference", "The reference is", "Ratio (range)"}},
		details: table{{"Scenario", "Contender", "Rate", "p50", "p99", "Server CPU", "Redis CPU", "Generator CPU", "Memory"}},
	}
	return o.run(func(s *scope) {
		b.build(s)
		if len(scenarios) > 0 {
			b.runScenarios(ctx, s, scenarios)
		}
		for i := 0; rpcs && i < len(b.builds); i++ {
			s.nested(func(s *scope) { timeRPCs(ctx, s, b.builds[i], o.Common) })
		}
	})
}

func (b *benchmark) runScenarios(ctx context.Context, s *scope, scenarios []scenario) {
	defer func() { // Print what was measured, even after a failure.
		fmt.Fprintf(b.Out, "Medians of %d interleaved rounds of %v; a ratio is the median of the rounds' ratios. "+
			"Rates, CPU and memory are for checkouts.\n", b.Rounds, b.Round)
		b.ratios.write(b.Out)
		b.details.write(b.Out)
	}()
	for _, scenario := range scenarios {
		s.nested(func(s *scope) { b.runScenario(ctx, s, scenario) })
	}
}

func (b *benchmark) build(s *scope) {
	b.rival = proctest.Binary(s, rivalPackage)
	b.builds = []candidate{{name: "inventoryd", program: proctest.Binary(s, proctest.Inventoryd)}}
	if b.Other != "" {
		program, err := filepath.Abs(b.Other)
		s.check(err)
		b.builds = append(b.builds, candidate{name: "other", program: program})
	}
	if b.Profiles != "" {
		s.check(os.MkdirAll(b.Profiles, 0o755))
	}
}

func (b *benchmark) runScenario(ctx context.Context, s *scope, sc scenario) {
	var entries []*entry
	var pairs []pair
	var reference *entry
	for _, build := range b.builds {
		if reference == nil || !sc.reference.baseline {
			reference = &entry{target: build, side: sc.reference}
			if sc.reference.baseline {
				reference.target = b.baseline(sc.reference)
			}
			entries = append(entries, reference)
		}
		subject := &entry{target: build, side: sc.subject}
		subject.side.setup.profiled = b.Profiles != ""
		entries, pairs = append(entries, subject), append(pairs, pair{subject, reference})
	}
	for _, e := range entries {
		e.preload(ctx, s)
	}
	for round := range b.Rounds {
		for i := range entries {
			e := entries[(i+round)%len(entries)] // Rotate, so that no entry always runs first.
			s.nested(func(s *scope) { b.runRound(ctx, s, sc.name, e) })
		}
	}
	b.tabulate(sc, pairs, entries)
}

func (b *benchmark) baseline(of side) candidate {
	technique := rival.Usual
	if of.isCheckout() {
		technique = rival.Holds
	}
	return candidate{"baseline", b.rival, []string{"--technique", string(technique)}}
}

func (e *entry) preload(ctx context.Context, s *scope) {
	if e.side.preload == nil {
		return
	}
	s.Logf("preloading %v", e)
	e.deployment = startDeployment(s, e.target, e.side.setup)
	result := e.deployment.run(ctx, s, *e.side.preload)
	validate(s, result)
	e.side.sale.Catalog, e.side.sale.Existing, e.side.sale.Limit = result.Catalog, true, 0
}

// runRound starts a new Redis and server unless the entry is preloaded, so that no
// round inherits data or an AOF rewrite from another.
func (b *benchmark) runRound(ctx context.Context, s *scope, name string, e *entry) {
	dep := e.deployment
	if dep == nil {
		dep = startDeployment(s, e.target, e.side.setup)
	}
	var profile string
	if e.side.setup.profiled {
		profile = filepath.Join(b.Profiles, name+"-"+e.target.name)
	}
	measured := e.measure(ctx, s, dep, b.Round, profile)
	e.samples = append(e.samples, measured)
	s.Logf("%s, round %d, %v: %.0f/s, p99 %.1f ms", name, len(e.samples), e, measured.rate, measured.p99)
}

func (e *entry) measure(ctx context.Context, s *scope, dep *deployment, d time.Duration, profile string) sample {
	if e.side.isCheckout() {
		return dep.measureCheckout(ctx, s, e.side.checkout, d, profile)
	}
	sale := e.side.sale
	sale.Duration, sale.Seed = d, int64(len(e.samples)+1)
	measured, result := dep.measure(ctx, s, sale, profile)
	validate(s, result)
	return measured
}

func (b *benchmark) tabulate(sc scenario, pairs []pair, entries []*entry) {
	for _, row := range sc.rows {
		for i, p := range pairs {
			title := cmp.Or(row.title, sc.title)
			if i > 0 {
				title = "  with the other binary"
			}
			b.ratios.add(append([]string{title}, p.compare(row.metric)...)...)
		}
	}
	for _, e := range entries {
		row := []string{sc.name, e.String()}
		for _, m := range []metric{rate, p50, p99, serverCPU, redisCPU, generatorCPU, memory} {
			row = append(row, figure(median(e.values(m)), m.unit))
		}
		b.details.add(row...)
	}
}

func (p pair) compare(m metric) []string {
	own, others := p.subject.values(m), p.reference.values(m)
	ratios := make([]float64, len(own))
	for i := range ratios {
		ratios[i] = own[i] / others[i]
	}
	return []string{
		figure(median(own), m.unit), figure(median(others), m.unit), p.reference.String(),
		fmt.Sprintf("%s (%s–%s)", figure(median(ratios), "x"), figure(slices.Min(ratios), ""), figure(slices.Max(ratios), "")),
	}
}
