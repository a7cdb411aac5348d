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
	// Up to fewSKUs are read with GetSold, and more with ListStock.
	fewSKUs    = 4
	retryPause = 100 * time.Millisecond
)

// ErrLeftBehind means that a catalog of the sale could not be deleted.
var ErrLeftBehind = errors.New("a catalog may be left behind")

// poolUse is how many units one unit of a SKU takes from a pool.
type poolUse struct {
	pool  int // the index of the pool in shop.skus
	units int64
}

// shop describes the stock of a sale. Every catalog has the same SKUs. Those on sale come first,
// in byte order, which is also their order of popularity. Any pools that are not on sale follow,
// also in byte order.
//
// A counter is one SKU of one catalog. The method counter returns its index.
type shop struct {
	api    inventoryv1.InventoryServiceClient
	config *Config

	catalogs   []string
	skus       []string
	onSale     int               // how many of the SKUs
	popularity []float64         // nil when all SKUs are alike
	poolUses   map[int][]poolUse // by SKU
	pools      map[int]bool      // by SKU
	seatMaps   map[int]*seatMap  // by counter, as they were before the sale
	ruled      map[int]bool      // by SKU: it had rules before the sale
	before     []counts          // by counter
	openTime   time.Time         // zero without a draw
	created    []atomic.Bool
}

func (s *shop) counter(catalog, sku int) int { return catalog*len(s.skus) + sku }

// find returns the index of a SKU in s.skus.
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

// debits yields each counter that some units of a SKU are taken from, with the number taken. The
// SKU's own counter comes first, and then its pools'.
func (s *shop) debits(catalog, sku int, units int64) iter.Seq2[int, int64] {
	return func(yield func(int, int64) bool) {
		if !yield(s.counter(catalog, sku), units) {
			return
		}
		for _, d := range s.poolUses[sku] {
			if !yield(s.counter(catalog, d.pool), units*d.units) {
				return
			}
		}
	}
}

// hall returns the counter that has the seats of a SKU, which is its own or a pool's, and its seat
// map. The map is nil for a SKU without seats.
func (s *shop) hall(catalog, sku int) (int, *seatMap) {
	for counter := range s.debits(catalog, sku, 1) {
		if seats := s.seatMaps[counter]; seats != nil {
			return counter, seats
		}
	}
	return 0, nil
}

// isRuled reports whether a SKU or one of its pools had rules before the sale.
func (s *shop) isRuled(sku int) bool {
	return s.ruled[sku] || slices.ContainsFunc(s.poolUses[sku], func(d poolUse) bool { return s.ruled[d.pool] })
}

func newShop(api inventoryv1.InventoryServiceClient, c *Config) *shop {
	name := c.Catalog
	if name == "" {
		name = "load-" + strings.ToLower(rand.Text()[:10])
	}
	return &shop{
		api: api, config: c, catalogs: numbered(name, c.Catalogs), created: make([]atomic.Bool, c.Catalogs),
		poolUses: map[int][]poolUse{}, pools: map[int]bool{}, ruled: map[int]bool{}, seatMaps: map[int]*seatMap{},
	}
}
