package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"golang.org/x/sync/errgroup"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

// scriptCase is a sale to benchmark. Its SKUs are all alike, and change modifies an order for one unit of one of them.
type scriptCase struct {
	name        string
	catalogs    int // Each gets a batch at the same time.
	batch, skus int
	stock       inventory.NewStock
	change      []func(*inventory.Order)
	want        inventory.Outcome
}

func scriptCases() []scriptCase {
	plenty, limited := inventory.NewStock{Total: 1e9}, inventory.Rules{PerBuyerLimit: 6}
	buyer := func(o *inventory.Order) { o.Buyer = fmt.Sprintf("%016x", rand.Uint64()) }
	hold := func(o *inventory.Order) { o.Hold = time.Hour }
	checkout := func(more ...func(*inventory.Order)) []func(*inventory.Order) { return append(more, buyer, hold) }
	hall := inventory.NewStock{Total: 100_000, Rules: limited}
	for row := range 2000 {
		hall.Rows = append(hall.Rows, inventory.Row{Name: fmt.Sprint(row), Seats: 50})
	}
	const reserved = inventory.OutcomeReserved
	var drawn atomic.Int64
	return []scriptCase{
		{"lone", 1, 1, 1, plenty, nil, reserved},
		{"catalogs", 200, 1, 1, plenty, nil, reserved},
		{"hot", 1, 1000, 1, plenty, nil, reserved},
		{"skus", 1, 1000, 10_000, plenty, nil, reserved},
		{"carts", 1, 20, 1000, plenty, []func(*inventory.Order){func(o *inventory.Order) {
			for first := rand.IntN(900); len(o.Items) < 100; first++ {
				o.Items = append(o.Items, inventory.Item{SKU: fmt.Sprint("sku-", first), Quantity: 1})
			}
		}}, reserved},
		{"checkout", 1, 250, 6, inventory.NewStock{Total: 1e9, Rules: limited}, checkout(), reserved},
		{"catalog-checkout", 200, 1, 6, inventory.NewStock{Total: 1e9, Rules: limited}, checkout(), reserved},
		{"few", 1, 4, 6, inventory.NewStock{Total: 1e9, Rules: limited}, checkout(), reserved},
		{"day", 1, 250, 20_000, plenty, []func(*inventory.Order){hold, func(o *inventory.Order) {
			o.Buyer, o.Items = fmt.Sprintf("%016x", rand.IntN(10_000)), nil
			for first := rand.IntN(4000); len(o.Items) <= first%5; {
				o.Items = append(o.Items, inventory.Item{SKU: fmt.Sprint("sku-", 4000*len(o.Items)+rand.IntN(4000)), Quantity: 1})
			}
			slices.SortFunc(o.Items, func(a, b inventory.Item) int { return strings.Compare(a.SKU, b.SKU) })
		}}, reserved},
		{"losers", 1, 500, 6, inventory.NewStock{Rules: limited}, checkout(), inventory.OutcomeSoldOut},
		{"returning", 1, 250, 6, inventory.NewStock{Total: 1e9, Rules: inventory.Rules{PerBuyerLimit: 1e6}}, []func(*inventory.Order){func(o *inventory.Order) {
			o.Buyer = fmt.Sprintf("%016x", rand.IntN(1000))
		}}, reserved},
		{"pool", 1, 250, 6, inventory.NewStock{Total: 1e9, Pools: []inventory.Item{{SKU: "pool", Quantity: 1}}}, checkout(func(o *inventory.Order) {
			o.Items[0].SKU, o.Items[0].Alternatives = "none", []string{o.Items[0].SKU, "pool"}
		}), reserved},
		{"seats", 1, 250, 6, hall, checkout(func(o *inventory.Order) { o.Items[0].Quantity = 1 + rand.Int64N(4) }), reserved},
		{"ticket-type", 1, 250, 6, hall, checkout(func(o *inventory.Order) {
			o.Items[0].SKU, o.Items[0].Quantity = o.Items[0].SKU+"/adult", 1+rand.Int64N(4)
		}), reserved},
		{"ticket-types", 1, 250, 6, hall, checkout(func(o *inventory.Order) {
			sku, party := o.Items[0].SKU, 1+rand.Int64N(4)
			o.Items = []inventory.Item{{SKU: sku + "/adult", Quantity: max(1, party-1)}, {SKU: sku + "/child", Quantity: 1}}[:min(2, party)]
		}), reserved},
		{"block", 1, 250, 6, hall, checkout(func(o *inventory.Order) {
			o.Items[0].Quantity = 1 + rand.Int64N(4)
			block := int(drawn.Add(o.Items[0].Quantity) / 900 % benchBlocks)
			o.FromHold, o.Items[0].SKU = fmt.Sprint("block-", block), fmt.Sprint("sku-", block%6)
		}), reserved},
		{"metadata", 1, 250, 6, plenty, checkout(func(o *inventory.Order) {
			o.Metadata = inventory.Metadata{"price": "129.00 EUR", "payment": strings.Repeat(o.ID, 4)}
		}), reserved},
		{"waiters", 1, 500, 6, inventory.NewStock{}, checkout(func(o *inventory.Order) { o.Wait = time.Hour }), inventory.OutcomeWaiting},
	}
}

// BenchmarkScript reports the time that Redis spends inside the script for each order, for tuning the Lua. Holds are paid.
func BenchmarkScript(b *testing.B) {
	for _, c := range scriptCases() {
		b.Run(c.name, func(b *testing.B) {
			server := redistest.Start(b, "--appendfsync", "no", "--auto-aof-rewrite-percentage", "0", "--hash-max-listpack-entries", "16")
			db, err := conn.Open(b.Context(), conn.Config{URL: server.URL(), Durability: conn.Relaxed})
			if err != nil {
				b.Fatal(err)
			}
			defer db.Close()
			s := New(db, Config{})
			defer s.Close()
			c.inEachCatalog(b, s, c.stockUp)
			server.Do("CONFIG", "RESETSTAT")
			for b.Loop() {
				c.inEachCatalog(b, s, c.sellBatch)
			}
			stats, _ := redis.String(server.Do("INFO", "commandstats"), nil)
			for _, found := range regexp.MustCompile(`cmdstat_(evalsha|hset|hmget):calls=\d+,usec=(\d+)`).FindAllStringSubmatch(stats, -1) {
				micros, _ := strconv.ParseFloat(found[2], 64)
				b.ReportMetric(1000*micros/float64(b.N*c.catalogs*c.batch), found[1]+"-ns/order")
			}
		})
	}
}

func (c *scriptCase) inEachCatalog(b *testing.B, s *Store, do func(ctx context.Context, s *Store, catalog string) error) {
	var all errgroup.Group
	for i := range c.catalogs {
		all.Go(func() error { return do(b.Context(), s, fmt.Sprint("bench-", i)) })
	}
	if err := all.Wait(); err != nil {
		b.Fatal(err)
	}
}

func (c *scriptCase) stockUp(ctx context.Context, s *Store, catalog string) error {
	create := func(stock inventory.NewStock) error {
		_, _, err := s.InitStock(ctx, catalog, &stock, inventory.Note{})
		return err
	}
	pool := inventory.NewStock{SKU: "pool", Total: 1e9, Rules: inventory.Rules{PerBuyerLimit: 1}}
	if err := errors.Join(create(inventory.NewStock{SKU: "none"}), create(pool)); err != nil {
		return err
	}
	var making errgroup.Group
	making.SetLimit(500)
	for i := range c.skus {
		stock := c.stock
		stock.SKU = fmt.Sprint("sku-", i)
		making.Go(func() error { return create(stock) })
	}
	if err := making.Wait(); err != nil || len(c.stock.Rows) == 0 {
		return err
	}
	return c.stockTheatre(ctx, s, catalog)
}

// benchBlocks is how many blocks of 1,000 seats the case "block" has.
const benchBlocks = 540

func (c *scriptCase) stockTheatre(ctx context.Context, s *Store, catalog string) (err error) {
	for i := 0; strings.HasPrefix(c.name, "ticket-type") && i < 2*c.skus && err == nil; i++ {
		hall := fmt.Sprint("sku-", i/2)
		ticket := inventory.NewStock{SKU: hall + []string{"/adult", "/child"}[i%2], Total: 1e9, Pools: []inventory.Item{{SKU: hall, Quantity: 1}}}
		_, _, err = s.InitStock(ctx, catalog, &ticket, inventory.Note{})
	}
	for i := 0; c.name == "block" && i < benchBlocks && err == nil; i++ {
		seats := inventory.Item{SKU: fmt.Sprint("sku-", i%c.skus), Quantity: inventory.MaxCartSeats, Split: true}
		block, result := inventory.Order{ID: fmt.Sprint("block-", i), Items: []inventory.Item{seats}, Hold: time.Hour, Override: true}, make([]inventory.Result, 1)
		s.Reserve(ctx, []Orders{{Catalog: catalog, Orders: []inventory.Order{block}, Results: result}})
		err = result[0].Err
	}
	return err
}

func (c *scriptCase) sellBatch(ctx context.Context, s *Store, catalog string) (failure error) {
	orders, results := make([]inventory.Order, c.batch), make([]inventory.Result, c.batch)
	for i := range orders {
		orders[i] = inventory.Order{ID: fmt.Sprintf("%020x", rand.Uint64()), Items: []inventory.Item{{SKU: fmt.Sprint("sku-", rand.IntN(c.skus)), Quantity: 1}}}
		for _, change := range c.change {
			change(&orders[i])
		}
	}
	s.Reserve(ctx, []Orders{{Catalog: catalog, Orders: orders, Results: results}})
	var payments []inventory.Confirmation
	for i := range results {
		if results[i].Outcome != c.want {
			return fmt.Errorf("got %+v", results[i])
		}
		if results[i].Reservation.State == inventory.StateHeld {
			payments = append(payments, inventory.Confirmation{ID: orders[i].ID})
		}
	}
	if len(payments) > 0 {
		s.Confirm(ctx, []Payments{{Catalog: catalog, Payments: payments, Report: func(_ int, _ *inventory.Reservation, err error) { failure = cmp.Or(failure, err) }}})
	}
	return failure
}
