package checkout

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T) *client.Client {
	c, err := client.New([]string{proctest.StartReplica(t, "--redis", redistest.Start(t).URL()).Addr()})
	must(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func sell(t *testing.T, c *client.Client, config Config) *Sale {
	sale, err := Open(t.Context(), c, config)
	must(t, err)
	must(t, sale.Sell(t.Context(), 20*time.Millisecond))
	return sale
}

func TestEveryBuyerIsNewAndTheUnpaidStayAsMany(t *testing.T) {
	c := connect(t)
	for _, unary := range []bool{false, true} {
		sale := sell(t, c, Config{Unary: unary, Callers: 10, Stock: 1e6, Unpaid: 100})
		result, err := sale.Verify(t.Context())
		must(t, err)
		buyers, states := map[string]bool{}, map[client.State]int64{}
		for r, err := range sale.shops[0].catalog.ListReservations(t.Context(), client.Filter{}) {
			must(t, err)
			buyers[r.BuyerId] = true
			states[r.State]++
		}
		if states[client.StateHeld] != 100 || states[client.StateSold] != result.Checkouts || int64(len(buyers)) != 100+result.Checkouts {
			t.Errorf("%d checkouts left %v, of %d buyers", result.Checkouts, states, len(buyers))
		}
	}
}

func TestVariantIsWhatIsSold(t *testing.T) {
	sale := sell(t, connect(t), Config{Callers: 4, Stock: 1e6, Variant: Variant{
		Create: func(ctx context.Context, catalog *client.Catalog, stock int64) error {
			_, _, err := catalog.InitStock(ctx, Sizes[0], stock)
			return err
		},
		Change: func(order *client.Order) { order.Items[0] = client.Item{SKU: Sizes[0], Quantity: 2} },
	}})
	result, err := sale.Verify(t.Context())
	must(t, err)
	if counts, err := sale.shops[0].catalog.GetSold(t.Context(), Sizes[0]); counts.GetSold() != 2*result.Checkouts {
		t.Errorf("after %d checkouts of two units: %v, %v", result.Checkouts, counts, err)
	}
}

func TestWrongSaleIsFound(t *testing.T) {
	c, ctx := connect(t), t.Context()
	for want, fault := range map[string]struct {
		stock int64
		cause func(*client.Catalog) error
	}{
		"oversold": {1, func(c *client.Catalog) error {
			_, _, err := c.SetTotal(ctx, Sizes[0], 0, 1)
			return err
		}},
		"undersold": {1, func(c *client.Catalog) error {
			_, _, err := c.SetTotal(ctx, Sizes[0], 2, 1)
			return err
		}},
		"the counts disagree": {1e6, func(c *client.Catalog) error {
			_, err := c.Reserve(ctx, client.Order{Buyer: "stranger", Items: []client.Item{{SKU: Sizes[0], Quantity: 1}}})
			return err
		}},
		"not held to the limit": {1e6, func(c *client.Catalog) error {
			_, err := c.Update(ctx, client.PerBuyerLimit(0))
			return err
		}},
	} {
		sale := sell(t, c, Config{Callers: 10, Stock: fault.stock, Unpaid: 100})
		must(t, fault.cause(sale.shops[0].catalog))
		if _, err := sale.Verify(ctx); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
