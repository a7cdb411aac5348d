package load

import (
	"context"
	"slices"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// english writes numbers with separators.
var english = message.NewPrinter(language.English)

// stockChecks checks the counts of the SKUs. It leaves out the checks that cannot be decided while
// an outcome is unsettled.
func (s *Sale) stockChecks(r *Result) []Check {
	u, n := r.Units, r.Counts
	checks := []Check{{
		Name: "not oversold", Passed: u.Oversold == 0,
		Detail: english.Sprintf("%d of %d units bought, %d beyond the stock", u.Bought, u.Stock, u.Oversold),
	}}
	if s.recorder.gaveUp {
		checks = append(checks, Check{Name: "ran to the end", Detail: "the sale was stopped, since its calls kept failing"})
	}
	if n.Unknown > 0 {
		checks = append(checks, Check{
			Name: "outcomes settled", Passed: n.Unsettled == 0,
			Detail: english.Sprintf("%d of %d unknown outcomes got an answer when repeated", n.Unknown-n.Unsettled, n.Unknown),
		})
	}
	if n.Unsettled == 0 {
		checks = append(checks, Check{
			Name: "not undersold", Passed: u.Undersold == 0,
			Detail: english.Sprintf("%d units left, %d kept from buyers", u.Available, u.Undersold),
		}, Check{
			Name: "counts agree", Passed: u.Lost == 0 && u.Unclaimed == 0,
			Detail: english.Sprintf("the server has %d sold: %d lost, %d with no buyer", u.Sold, u.Lost, u.Unclaimed),
		})
	}
	if limit := s.config.Limit; limit > 0 {
		most := slices.Max(s.recorder.accounts)
		checks = append(checks, Check{
			Name: "buyer limit", Passed: most <= limit,
			Detail: english.Sprintf("the most for one buyer is %d of %d allowed", most, limit),
		})
	}
	return checks
}

// featureChecks checks pools, alternatives, seats and the waiting list, if the sale uses them.
func (s *Sale) featureChecks(r *Result) (checks []Check) {
	tallies := s.recorder.tallies
	if p := r.Pools; p != nil {
		miscounted := p.Lost + p.Unclaimed + p.Undersold
		if r.Counts.Unsettled > 0 {
			miscounted = 0
		}
		checks = append(checks, Check{
			Name: "pools", Passed: p.Oversold == 0 && miscounted == 0,
			Detail: english.Sprintf("%d of %d units drawn, %d beyond the pools, %d miscounted or kept from buyers", p.Bought, p.Stock, p.Oversold, miscounted),
		})
	}
	if tallies.serverChooses {
		checks = append(checks, Check{
			Name: "carts as asked", Passed: tallies.wrongCarts == 0,
			Detail: english.Sprintf("%d of %d got other SKUs, amounts or seats than they allowed", tallies.wrongCarts, r.Counts.Wins+r.Counts.Offers),
		})
	}
	if len(s.shop.seatMaps) > 0 {
		checks = append(checks, Check{
			Name: "no seat twice", Passed: tallies.soldTwice == 0,
			Detail: english.Sprintf("%d seats bought, %d of them again", tallies.soldSeats, tallies.soldTwice),
		})
	}
	if s.follower != nil && !s.follower.interrupted {
		checks = append(checks, s.follower.check(r.Counts))
	}
	return checks
}

// audit sets no timeout, since its time grows with the ledger.
func (s *Sale) audit(ctx context.Context) Check {
	var events int64
	for _, catalog := range s.shop.catalogs {
		var audit *inventoryv1.AuditResponse
		err := s.shop.withRetries(ctx, func(context.Context) (err error) {
			audit, err = s.shop.api.Audit(ctx, &inventoryv1.AuditRequest{Catalog: catalog})
			return err
		})
		if err != nil {
			return Check{Name: "audit", Detail: "it did not run: " + failureOf(err).message}
		}
		if !audit.Consistent {
			return Check{Name: "audit", Detail: english.Sprintf("%d differences from the ledger in catalog %s", audit.DifferenceCount, catalog)}
		}
		events += audit.Events
	}
	return Check{Name: "audit", Passed: true, Detail: english.Sprintf("counts and records agree with %d events", events)}
}

func (t Thresholds) checks(r *Result) []Check {
	failed, offered := r.Counts.Errors+r.Counts.Unsent, r.Counts.Checkouts+r.Counts.Unsent
	checks := []Check{{
		Name: "errors", Threshold: true, Passed: float64(failed) <= t.MaxErrors*float64(offered),
		Detail: english.Sprintf("%d of %d checkouts failed; %.4g%% allowed", failed, offered, 100*t.MaxErrors),
	}}
	if t.MaxUnknown < 1 {
		checks = append(checks, Check{
			Name: "unknown", Threshold: true, Passed: float64(r.Counts.Unknown) <= t.MaxUnknown*float64(offered),
			Detail: english.Sprintf("%d of %d checkouts had no answer at first; %.4g%% allowed", r.Counts.Unknown, offered, 100*t.MaxUnknown),
		})
	}
	if t.MaxP99 > 0 {
		most := milliseconds(t.MaxP99.Microseconds())
		checks = append(checks, Check{
			Name: "p99", Threshold: true, Passed: r.Latency.P99 <= most,
			Detail: english.Sprintf("%.2f ms; at most %v allowed", r.Latency.P99, t.MaxP99),
		})
	}
	if t.MinRate > 0 {
		checks = append(checks, Check{
			Name: "rate", Threshold: true, Passed: r.Rate >= t.MinRate,
			Detail: english.Sprintf("%.0f a second; at least %.0f wanted", r.Rate, t.MinRate),
		})
	}
	return checks
}
