package bench

import (
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/internal/bench/rival"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

// This runs one scenario for each kind of deployment. The soak runs them all.
func TestRunPrintsItsTables(t *testing.T) {
	pattern, rows := "^(checkout-http|checkout-losers|checkout-block|checkout-ticket-types|checkout-codes|haproxy-unary|lone|secure-unary|replicated-unary|rpcs)$",
		[]string{
			"Real checkout of seats from a block", "Real checkout of adult and child", "Real checkout of codes", "AddRows",
			"Real checkout, JSON over HTTP", "Different buyers", "Real checkout through HAProxy", "One caller alone", "Tokens, TLS", "Redis with two replicas", "BatchConfirm", "BatchAdjustStock",
		}
	if _, soaking := proctest.Soak(t); soaking {
		pattern = "."
	}
	t.Setenv("GORACE", "atexit_sleep_ms=0") // Otherwise each command would take a second to exit.
	var out strings.Builder
	err := Run(t.Context(), Options{
		Common: Common{Rounds: 1, Round: 10 * time.Millisecond, Out: &out, Log: t.Output()},
		Run:    regexp.MustCompile(pattern), Scale: 0.0001,
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows {
		if !regexp.MustCompile(`(?m)^\| ` + row + `.*\| [\d.,]+(/s| ms) `).MatchString(out.String()) {
			t.Errorf("no figure for %q in\n%s", row, &out)
		}
	}
}

func TestEveryScenarioIsAValidSale(t *testing.T) {
	for _, scenario := range append(headline(1), wide(1)...) {
		for _, side := range []side{scenario.subject, scenario.reference} {
			side.sale.Duration = time.Second
			if err := side.sale.Check(); err != nil && !side.isCheckout() {
				t.Errorf("%s: %v", scenario.name, err)
			}
		}
	}
}

func TestWrongSaleGivesNoFigure(t *testing.T) {
	err := within(io.Discard, func(s *scope) {
		// An order that stalls writes its stale count over what the others have sold.
		args := []string{"--technique", string(rival.Unprotected), "--stall", "200ms"}
		e := &entry{target: candidate{"wrong", proctest.Binary(s, rivalPackage), args}, side: unary}
		b := &benchmark{Options: Options{Common: Common{Round: 100 * time.Millisecond}}}
		b.runRound(t.Context(), s, "wrong", e)
	})
	if err == nil || !strings.Contains(err.Error(), "counts agree") {
		t.Errorf("got %v", err)
	}
}

func TestComparisonCountsFaults(t *testing.T) {
	err := within(t.Output(), func(s *scope) {
		all := comparisonRows(s)
		for name, want := range map[string]int64{"A script per request": retries, baselineTitle: 0} {
			row := all[slices.IndexFunc(all, func(row *comparisonRow) bool { return row.target.name == name })]
			s.nested(func(s *scope) { row.findFaults(t.Context(), s) })
			if row.oversold != 0 || row.undersold != 0 || row.takenTwice != want {
				t.Errorf("%s: %d oversold, %d undersold, %d taken twice; want 0, 0, %d", name, row.oversold, row.undersold, row.takenTwice, want)
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestRatioIsTheMedianOfTheRounds(t *testing.T) {
	rounds := func(rates ...float64) *entry {
		e := &entry{}
		for _, rate := range rates {
			e.samples = append(e.samples, sample{rate: rate})
		}
		return e
	}
	row := pair{rounds(300, 180, 900), rounds(300, 100, 300)}.compare(rate)
	if got, want := row[len(row)-1], "1.80x (1.00–3.00)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
