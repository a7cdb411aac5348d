package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/progress"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	// ordersAtOnce is how many orders are cancelled at a time.
	ordersAtOnce = 64
	// maxPasses bounds the scans of a catalog in which orders keep coming.
	maxPasses = 20
	// maxIdlePasses bounds the scans that find nothing, although the counts say that units are left.
	maxIdlePasses = 3
)

// saleCancellation cancels every order of a catalog, or of some SKUs.
//
// A closed sale still changes: holds are paid, tickets are exchanged, blocks are refilled and staff
// can sell. So the catalog is scanned until a scan finds nothing to do and the counts agree.
type saleCancellation struct {
	saleScope
	console *console
	reason  string

	mu sync.Mutex
	// givenUp has the expired holds that were released. That does not change their state.
	givenUp            map[string]bool
	returned, released int
}

// pass is what one scan of the catalog found.
type pass struct {
	// changed counts the orders that needed a change, and sales the sales that were left for later.
	changed, sales int
	// shipped has the sales that keep shipped units, by id.
	shipped map[string]buyerOrder
}

func (c *cancelOrdersCmd) cancelSale(ctx context.Context, s *console) error {
	catalog, err := s.catalog(ctx)
	if err != nil {
		return err
	}
	scope, err := findScope(ctx, catalog, c.SKU)
	if err != nil {
		return err
	}
	counts, err := scope.counts(ctx)
	if err != nil {
		return err
	}
	action := fmt.Sprintf("close %s and cancel all orders (units held: %d, sold: %d; waiting: %d)", scope, counts.GetHeld(), counts.GetSold(), counts.GetWaiting())
	if err := c.ask(ctx, action); err != nil {
		return err
	}
	return newSaleCancellation(scope, s, c.Reason).run(ctx)
}

func newSaleCancellation(scope saleScope, s *console, reason string) *saleCancellation {
	return &saleCancellation{saleScope: scope, console: s, reason: reason, givenUp: map[string]bool{}}
}

func (c *saleCancellation) run(ctx context.Context) error {
	if err := c.closeSale(ctx); err != nil {
		return err
	}
	last, left, err := c.cancelAll(ctx)
	if err != nil {
		notef("%s Run the command again to cancel the rest.", c.summary())
		return cmp.Or(ctx.Err(), err)
	}
	shipped := slices.SortedFunc(maps.Values(last.shipped), func(a, b buyerOrder) int { return strings.Compare(a.GetReservationId(), b.GetReservationId()) })
	summary := "The sale is closed, and nobody waits. " + c.summary()
	if err = printOrders(c.console, shipped); c.console.JSON {
		notef("%s", summary)
	} else {
		err = errors.Join(err, c.console.printf("%s", summary))
	}
	if remains := phrases(
		when(len(shipped) > 0, "shipped units remain in "+plural(len(shipped), "sale")),
		when(last.changed > 0, "orders keep coming, so run the command again"),
		when(last.changed == 0 && left > 0, "no order was found for "+plural(left, "unit")+" held or sold, as happens when sales have been pruned"),
	); remains != "" {
		err = errors.Join(err, withExit(exitRefused, errors.New(remains)))
	}
	return err
}

// closeSale sets a closing time, which ends the waits, and a pause, which also stops orders from
// blocks and does not depend on this machine's clock.
func (c *saleCancellation) closeSale(ctx context.Context) (err error) {
	rules := []client.Rule{client.CloseAt(time.Now()), client.Paused(true), client.Reason(c.reason)}
	if len(c.named) == 0 {
		_, err = c.catalog.Update(ctx, append(settingsOf(rules), client.MustExist())...)
	} else {
		_, err = c.catalog.SetRulesOnSKUs(ctx, c.named, rules...)
	}
	return err
}

// cancelAll returns its last pass, and how many unshipped units are still held or sold. Holds go
// first, so that as few buyers as possible pay.
func (c *saleCancellation) cancelAll(ctx context.Context) (last pass, left int64, err error) {
	if last, err = c.scan(ctx, false, progress.Count("Ending holds and waits", "orders", 0)); err != nil {
		return last, 0, err
	}
	for passes, idle := 1, 0; passes < maxPasses && idle < maxIdlePasses; passes++ {
		doing := cmp.Or(when(passes == 1, "Returning sales"), "Checking again")
		if last, err = c.scan(ctx, true, progress.Count(doing, "orders", last.sales)); err != nil {
			return last, 0, err
		}
		if last.changed > 0 {
			continue
		}
		counts, err := c.counts(ctx)
		if left = counts.GetHeld() + counts.GetSold() - counts.GetShipped(); err != nil || left == 0 {
			return last, left, err
		}
		idle++
	}
	return last, left, nil
}

// scan cancels what it finds in one listing of the catalog.
func (c *saleCancellation) scan(ctx context.Context, withSales bool, counter *progress.Counter) (pass, error) {
	defer counter.Stop()
	found := pass{shipped: map[string]buyerOrder{}}
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(ordersAtOnce)
	for r, err := range c.catalog.ListReservations(ctx, client.Filter{}) {
		if err != nil {
			return found, cmp.Or(workers.Wait(), err)
		}
		switch change := c.changeFor(r); {
		case change == nil:
			if shipped := c.covered(r.GetShipped()); len(shipped) > 0 {
				found.shipped[r.GetReservationId()] = buyerOrder{r, c.catalog, errShipped(shipped)}
			}
		case r.GetState() == client.StateSold && !withSales:
			found.sales++
		default:
			found.changed++
			workers.Go(func() error {
				defer counter.Add()
				after, err := change(ctx)
				return c.record(r, after, err)
			})
		}
	}
	return found, workers.Wait()
}

// orderChange cancels one order, and returns it as it then is.
type orderChange func(context.Context) (*client.Reservation, error)

// changeFor returns what must be done to an order, or nil.
func (c *saleCancellation) changeFor(r *client.Reservation) orderChange {
	id, lines := r.GetReservationId(), c.covered(r.GetItems())
	c.mu.Lock()
	defer c.mu.Unlock()
	switch state := r.GetState(); {
	case state == client.StateSold:
		units := unshipped(r, lines)
		if len(units) == 0 {
			return nil
		}
		return func(ctx context.Context) (*client.Reservation, error) {
			after, _, err := c.catalog.ReturnItems(ctx, client.Return{ReservationID: id, Items: units, Unshipped: true, Reason: c.reason})
			return after, err
		}
	case state == client.StateReleased, state == client.StateReturned, c.givenUp[id], len(lines) == 0 && len(c.named) > 0:
		return nil
	case state == client.StateHeld && r.GetOverride() && len(lines) < len(r.GetItems()):
		return func(ctx context.Context) (*client.Reservation, error) {
			return c.takeFromBlock(ctx, id, itemsOf(lines))
		}
	default:
		return func(ctx context.Context) (*client.Reservation, error) {
			return c.catalog.ReleaseWithReason(ctx, id, c.reason)
		}
	}
}

// takeFromBlock frees some lines of a block, which keeps its id and its other SKUs. Released units go
// back to the hold that they came from, so these pass through a second hold, which is released first.
func (c *saleCancellation) takeFromBlock(ctx context.Context, block string, items []client.Item) (*client.Reservation, error) {
	holds := []string{block, client.NewID(), client.NewID()}
	for i, id := range holds[1:] {
		if _, err := c.catalog.Reserve(ctx, client.Order{ID: id, Items: items, Hold: time.Hour, Override: true, FromHold: holds[i]}); err != nil {
			return nil, err
		}
	}
	for _, id := range holds[1:] {
		if _, err := c.catalog.ReleaseWithReason(ctx, id, c.reason); err != nil {
			return nil, err
		}
	}
	return c.catalog.GetReservation(ctx, block)
}

// record counts an order that was cancelled. One that had changed since it was listed is left to the
// next pass.
func (c *saleCancellation) record(before, after *client.Reservation, err error) error {
	if hadChanged(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("cancelling %q: %w", before.GetReservationId(), err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if after.GetState() == client.StateExpired {
		c.givenUp[after.GetReservationId()] = true
		return nil
	}
	c.returned += countTrue(before.GetState() == client.StateSold)
	c.released += countTrue(before.GetState() == client.StateHeld && after.GetState() != client.StateHeld)
	if c.console.JSON {
		return printOrders(c.console, []buyerOrder{{Reservation: after, catalog: c.catalog}})
	}
	return nil
}

func hadChanged(err error) bool {
	e, failed := errors.AsType[*client.Error](err)
	return errors.Is(err, client.ErrSoldOut) || failed && slices.Contains([]inventoryv1.ErrorReason{
		inventoryv1.ErrorReason_ERROR_REASON_WRONG_STATE,
		inventoryv1.ErrorReason_ERROR_REASON_RETURN_EXCEEDS_SOLD,
		inventoryv1.ErrorReason_ERROR_REASON_RESERVATION_NOT_FOUND,
	}, e.Reason)
}

func (c *saleCancellation) summary() string {
	return fmt.Sprintf("Returned %s and released %s.", plural(c.returned, "sale"), plural(c.released, "hold")) +
		when(len(c.givenUp) > 0, " "+givenUpText(len(c.givenUp)))
}

// unshipped returns the units of some lines of a sale that are neither returned nor shipped.
func unshipped(sale *client.Reservation, lines []*inventoryv1.Item) (units []client.Item) {
	returned, shipped := bySKU(sale.GetReturned()), bySKU(sale.GetShipped())
	for _, item := range itemsOf(lines) {
		if item.Quantity -= returned[item.SKU].Quantity + shipped[item.SKU].Quantity; item.Quantity <= 0 {
			continue
		}
		item.Seats = slices.DeleteFunc(item.Seats, func(seat client.Seat) bool { return slices.Contains(returned[item.SKU].Seats, seat) })
		// A shipment names no seats, so any of them may count as the unshipped ones.
		item.Seats = item.Seats[:min(int64(len(item.Seats)), item.Quantity)]
		units = append(units, item)
	}
	return units
}

func bySKU(lines []*inventoryv1.Item) map[string]client.Item {
	items := map[string]client.Item{}
	for _, item := range itemsOf(lines) {
		items[item.SKU] = item
	}
	return items
}
