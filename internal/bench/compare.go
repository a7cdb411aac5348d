package bench

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/inventoryd/inventoryd/internal/bench/rival"
	"github.com/inventoryd/inventoryd/internal/load"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// retries is how many orders are sent twice.
const retries = 100

// scarceSales have fewer units than buyers, and all their buyers start at the same instant.
var scarceSales = []struct{ buyers, stock int }{{300, 100}, {1_000, 900}}

// comparisonRow is one server's row in the comparison. Its faults are counted in units.
type comparisonRow struct {
	entry
	oversold, undersold, takenTwice int64
}

func comparisonRows(s *scope) []*comparisonRow {
	technique := func(name string, t rival.Technique, args ...string) *comparisonRow {
		target := candidate{name, proctest.Binary(s, rivalPackage), append([]string{"--technique", string(t)}, args...)}
		return &comparisonRow{entry: entry{target: target, side: unary}}
	}
	product := func(name string, how side) *comparisonRow {
		return &comparisonRow{entry: entry{target: candidate{name: name, program: proctest.Binary(s, proctest.Inventoryd)}, side: how}}
	}
	stalling := []string{"--lease", "50ms", "--stall", "150ms"}
	return []*comparisonRow{
		technique("Read, then write", rival.Unprotected),
		technique("The same under a process mutex", rival.Mutex),
		technique("`SET NX` lock", rival.Lock),
		technique("`SET NX` lock, 1 order in 100 outlasting the lease", rival.Lock, stalling...),
		technique("Lock with watchdog and pub/sub", rival.Watchdog),
		technique("Watchdog, 1 order in 100 outlasting the lease", rival.Watchdog, stalling...),
		technique("`WATCH`/`MULTI` on a counter", rival.WatchCounter),
		technique("The same without retry", rival.WatchOnce),
		technique("`WATCH`/`MULTI` on a sorted set", rival.WatchSortedSet),
		technique("`DECRBY`, undone if negative", rival.Decrement),
		technique("A script per request", rival.Script),
		technique(baselineTitle, rival.Usual),
		product("**inventoryd**, unary", unary),
		product("**inventoryd**, Go SDK", side{sale: hotSKU(load.SDK, 256)}),
	}
}

const baselineTitle = "The same with retry record and ledger (baseline)"

// Compare runs every rival and inventoryd through the same sales, and prints one table.
func Compare(ctx context.Context, o Common) error {
	return o.run(func(s *scope) {
		all := comparisonRows(s)
		for round := range o.Rounds {
			for _, row := range all {
				s.nested(func(s *scope) { row.measureRate(ctx, s, o.Round) })
				s.Logf("round %d, %s: %.0f/s", round+1, row.target.name, row.samples[round].rate)
			}
		}
		for _, row := range all {
			s.Logf("looking for faults: %s", row.target.name)
			s.nested(func(s *scope) { row.findFaults(ctx, s) })
		}
		fmt.Fprintf(o.Out, "Sales and p99: one replica, 256 callers, one SKU, medians of %d interleaved rounds of %v. "+
			"Faults, in units, on two replicas: oversold and undersold with 300 buyers for 100 units and 1,000 for 900; "+
			"taken twice with %d orders sent again.\n", o.Rounds, o.Round, retries)
		comparison(all).write(o.Out)
	})
}

// measureRate measures on one replica, as Run does, so that their figures agree.
func (row *comparisonRow) measureRate(ctx context.Context, s *scope, d time.Duration) {
	dep := startDeployment(s, row.target, setup{})
	ample := row.side.sale
	ample.Duration = d
	measured, result := dep.measure(ctx, s, ample, "")
	// Only sales count. A technique that refuses buyers while it has stock must not look fast.
	measured.rate = float64(result.Counts.Wins) / result.Seconds
	row.samples = append(row.samples, measured)
	requireAnswers(s, result)
}

func (row *comparisonRow) findFaults(ctx context.Context, s *scope) {
	dep := startDeployment(s, row.target, setup{replicas: 2})
	for _, sale := range scarceSales {
		scarce := row.side.sale
		scarce.Buyers, scarce.Concurrency, scarce.Stock = int64(sale.buyers), sale.buyers, int64(sale.stock)
		result := dep.run(ctx, s, scarce)
		requireAnswers(s, result)
		row.oversold += result.Units.Oversold
		row.undersold += result.Units.Undersold
	}
	row.takenTwice = takenTwice(ctx, s, dep.client.API())
}

func requireAnswers(s *scope, result *load.Result) {
	if n := result.Counts; n.Errors+n.Unknown > 0 {
		s.Fatalf("%d calls failed and %d had no answer: %v", n.Errors, n.Unknown, result.Errors)
	}
}

// takenTwice sends each order twice, as a caller does who has lost the answer, and returns how
// many extra units that took.
func takenTwice(ctx context.Context, s *scope, api inventoryv1.InventoryServiceClient) int64 {
	const catalog, sku = "retries", item
	_, err := api.InitStock(ctx, &inventoryv1.InitStockRequest{Catalog: catalog, Sku: sku, Quantity: new(int64(2 * retries))})
	s.check(err)
	for i := range 2 * retries {
		_, err := api.Reserve(ctx, &inventoryv1.ReserveRequest{
			Catalog: catalog, ReservationId: strconv.Itoa(i / 2), IsRetry: i%2 == 1,
			Items: []*inventoryv1.Item{{Sku: sku, Quantity: 1}},
		})
		s.check(err)
	}
	counts, err := api.GetSold(ctx, &inventoryv1.GetSoldRequest{Catalog: catalog, Sku: sku})
	s.check(err)
	return counts.Sold - retries
}

func comparison(all []*comparisonRow) table {
	var baseline float64
	for _, row := range all {
		if row.target.name == baselineTitle {
			baseline = median(row.values(rate))
		}
	}
	t := table{{"Technique", "Sales", "Against the baseline", "p99", "Oversold", "Undersold", "Taken twice on retry"}}
	for _, row := range all {
		sales := median(row.values(rate))
		t.add(row.target.name, figure(sales, rate.unit), figure(sales/baseline, "x"), figure(median(row.values(p99)), p99.unit),
			english.Sprint(row.oversold), english.Sprint(row.undersold), english.Sprint(row.takenTwice))
	}
	return t
}
