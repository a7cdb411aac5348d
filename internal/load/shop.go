package load

import (
	"crypto/rand"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	// setupCalls is how many calls run at once before and after the sale.
	setupCalls = 256
	// fewSKUs are read one by one, and more through ListStock.
	fewSKUs    = 4
	retryPause = 100 * time.Millisecond
)

// ErrLeftBehind means that a catalog of the sale could not be deleted.
var ErrLeftBehind = errors.New("a catalog may be left behind")

// draw is the units that one unit of a SKU takes from a pool.
type draw struct {
	pool  int // its place among the SKUs
	units int64
}

// shop is the stock of a sale. Every catalog has the same SKUs: those on sale, in byte
// order and the most popular first, then any pools that are not, in byte order too.
// A shelf is one SKU of one catalog.
type shop struct {
	api    inventoryv1.InventoryServiceClient
	config *Config

	catalogs   []string
	skus       []string
	onSale     int              // how many of the SKUs
	popularity []float64        // nil when all SKUs are alike
	draws      map[int][]draw   // by SKU
	pools      map[int]bool     // by SKU
	seatMaps   map[int]*seatMap // by shelf, as they were before the sale
	before     []counts         // by shelf
	openTime   time.Time        // zero without a draw
	created    []atomic.Bool
}

func (s *shop) counter(catalog, sku int) int { return catalog*len(s.skus) + sku }

// find returns the place of a SKU among the shop's.
func (s *shop) find(name string) (sku int, found bool) {
	if sku, found = slices.BinarySearch(s.skus[:s.onSale], name); found {
		return sku, true
	}
	sku, found = slices.BinarySearch(s.skus[s.onSale:], name)
	return s.onSale + sku, found
}

// alternative returns the SKU that comes some steps after another. A line's alternatives are the
// SKUs that follow its own.
func (s *shop) alternative(sku, steps int) int { return (sku + steps) % s.onSale }

// debits yields the shelves that some units of a SKU come from, with the units from each:
// its own, then its pools'.
func (s *shop) debits(catalog, sku int, units int64) iter.Seq2[int, int64] {
	return func(yield func(int, int64) bool) {
		if !yield(s.counter(catalog, sku), units) {
			return
		}
		for _, d := range s.draws[sku] {
			if !yield(s.counter(catalog, d.pool), units*d.units) {
				return
			}
		}
	}
}

func newShop(api inventoryv1.InventoryServiceClient, c *Config) *shop {
	name := c.Catalog
	if name == "" {
		name = "load-" + strings.ToLower(rand.Text()[:10])
	}
	return &shop{
		api: api, config: c, catalogs: numbered(name, c.Catalogs), created: make([]atomic.Bool, c.Catalogs),
		draws: map[int][]draw{}, pools: map[int]bool{}, seatMaps: map[int]*seatMap{},
	}
}
