package recipes_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

// promise describes a recipe that sells units before they are on the shelf.
type promise struct {
	title string
	// Buyers order the SKUs now and later. The warehouse counts shelf, which gets this many units in all.
	shelf, now, later string
	units             int64
}

// From some step of a recipe on, buyers take all that they can after each step. They must end up with
// exactly the units that the shelf gets.
func TestBuyersBetweenTheSteps(t *testing.T) {
	transcripts := recipes(t)
	for _, p := range []promise{{"Backorders", "lamp", "lamp/now", "lamp/next", 21}, {"A pre-order", "game", "game/now", "game/pre", 50}} {
		t.Run(p.title, func(t *testing.T) {
			t.Parallel()
			addr := proctest.StartReplica(t).Addr()
			sdk, err := client.New([]string{addr})
			if err != nil {
				t.Fatal(err)
			}
			defer sdk.Close()
			commands := commandsOf(transcripts[p.title])
			firstOrder := slices.IndexFunc(commands, func(command string) bool { return strings.Contains(command, " reserve ") })
			for from := firstOrder; from < len(commands); from++ {
				c := &crowd{T: t, promise: p, shop: sdk.Catalog(fmt.Sprint("from-step-", from))}
				for step, command := range commands {
					if step == firstOrder {
						c.letHoldsExpire()
					}
					if strings.Contains(command, "--exchange") {
						c.exchangePromises()
					}
					shell(t, addr, fmt.Sprintf(`inventoryctl() { command inventoryctl "$@" -c %s; }; %s`, c.shop.Name(), command))
					if step >= from {
						c.buyAll()
					}
				}
				c.judge()
			}
		})
	}
}

// crowd is the buyers of one run of a recipe.
type crowd struct {
	*testing.T
	promise
	shop *client.Catalog
	// expired has holds that may still be paid late.
	expired []client.Confirmation
	// promised has the sales of the later SKU that are yet to be exchanged, and bought counts all sales.
	promised []string
	bought   int64
}

func one(sku string) []client.Item { return []client.Item{{SKU: sku, Quantity: 1}} }

func (c *crowd) letHoldsExpire() {
	for _, sku := range []string{c.now, c.later} {
		for range 3 {
			if hold, err := c.shop.Reserve(c.Context(), client.Order{Items: one(sku), Hold: time.Millisecond}); err == nil {
				c.expired = append(c.expired, client.Confirmation{ID: hold.GetReservationId(), Reacquire: true})
			}
			time.Sleep(2 * time.Millisecond)
		}
	}
}

func (c *crowd) buyAll() {
	var stillExpired []client.Confirmation
	for i, result := range c.shop.BatchConfirmWith(c.Context(), c.expired) {
		if c.note(result); result.Err != nil {
			stillExpired = append(stillExpired, c.expired[i])
		}
	}
	c.expired = stillExpired
	orders := slices.Repeat([]client.Order{{Items: one(c.now)}, {Items: one(c.later)}}, int(c.units)+1)
	for _, result := range c.shop.BatchReserve(c.Context(), orders) {
		c.note(result)
	}
}

func (c *crowd) note(result client.Result) {
	if errors.Is(result.Err, client.ErrOutcomeUnknown) {
		c.Fatal(result.Err)
	}
	if sale := result.Reservation; sale != nil {
		if c.bought++; sale.GetItems()[0].GetSku() == c.later {
			c.promised = append(c.promised, sale.GetReservationId())
		}
	}
}

// exchangePromises does for the crowd's orders what the recipe does for its own.
func (c *crowd) exchangePromises() {
	for _, id := range c.promised {
		if _, err := c.shop.Reserve(c.Context(), client.Order{Items: one(c.shelf), Exchange: &client.Exchange{ReservationID: id}}); err != nil {
			c.Fatalf("%s: a promised unit has gone to another buyer: %v", c.shop.Name(), err)
		}
	}
	c.promised = nil
}

func (c *crowd) judge() {
	shelf, err := c.shop.GetSold(c.Context(), c.shelf)
	if err != nil {
		c.Fatal(err)
	}
	// The recipe ships its own order, and the crowd's units are still on the shelf.
	if len(c.promised) > 0 || shelf.GetSold() != c.units || shelf.GetOnHand() != c.bought {
		c.Errorf("%s: of %d units the crowd bought %d, with %d not exchanged, and the shelf has %v", c.shop.Name(), c.units, c.bought, len(c.promised), shelf)
	}
}
