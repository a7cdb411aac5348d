package checkout

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// Verify compares what the buyers were told with the server's counts, and gives the
// figures only if the sale was right.
func (s *Sale) Verify(ctx context.Context) (Result, error) {
	var checks errgroup.Group
	checks.SetLimit(atOnce)
	for _, own := range s.shops {
		for sku := range own.tallies.Range {
			checks.Go(func() error { return own.check(ctx, sku.(string)) })
		}
	}
	if err := checks.Wait(); err != nil {
		return Result{}, err
	}
	return s.figures(), s.checkLimit(ctx)
}

func (s *shop) check(ctx context.Context, sku string) error {
	counts, err := s.catalog.GetSold(ctx, sku)
	told := s.tallyOf(sku)
	taken, paid := told.taken.Load(), told.paid.Load()
	switch {
	case err != nil:
		return err
	case taken > counts.Total:
		err = errors.New("oversold")
	case told.soldOut.Load() && counts.Available > 0:
		err = errors.New("undersold")
	case paid != counts.Sold || taken-paid != counts.Held:
		err = errors.New("the counts disagree")
	default:
		return nil
	}
	return fmt.Errorf("%s: %w: buyers were told of %d taken and %d paid, and the server has %v", sku, err, taken, paid, counts)
}

// checkLimit checks that the server counted each buyer's units. The sale itself cannot show that,
// because no buyer reached the limit.
func (s *Sale) checkLimit(ctx context.Context) error {
	for _, c := range s.callers {
		if c.lastPaid == nil {
			continue
		}
		// If the size is also short of units, either refusal is correct.
		counts, err := c.paidIn.catalog.GetSold(ctx, s.skus[0])
		if err != nil || counts.Available < s.config.limit() {
			return err
		}
		order := client.Order{ID: client.NewID(), Buyer: c.lastPaid.BuyerId, Hold: holdFor, Items: []client.Item{{SKU: s.skus[0], Quantity: s.config.limit()}}}
		if _, err := c.paidIn.calls.reserve(ctx, order); outcome(err) != inventoryv1.Outcome_OUTCOME_BUYER_LIMIT {
			return errors.Join(errors.New("a buyer who had paid was not held to the limit"), err)
		}
		return nil
	}
	return errors.New("nothing was paid")
}
