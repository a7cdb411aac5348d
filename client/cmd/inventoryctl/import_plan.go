package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/progress"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/stockfile"
	"github.com/inventoryd/inventoryd/internal/inventory"
)

// importPlan compares a file with the catalog that it is imported into.
type importPlan struct {
	file    *stockfile.File
	catalog *client.Catalog
	update  bool
	// stated is what a flag says that the quantities count.
	stated stockfile.Measure

	// These are set for an update that is carried out.
	id          importID
	journal     *journal
	undoCommand string

	rows []importRow
	// stocks is the catalog's SKUs.
	stocks map[string]listedStock
	// catalogRules are the catalog's present rules, and those that it is to have.
	catalogRules ruleChange
}

// listedStock is a SKU as it was at a time.
type listedStock struct {
	existing *client.Stock
	listed   time.Time
}

type ruleChange struct{ from, to stockfile.Rules }

func (c ruleChange) differs() bool { return c.from != c.to }

func (c ruleChange) changes() []client.Rule { return c.to.Changes(c.from) }

// importRow is a row of the file, with the action that was or would be taken for it.
type importRow struct {
	*stockfile.Row
	listedStock
	action   importAction
	conflict string // the reason, unless the SKU's counts and rules already show it
	// repeated says that the SKU already had a count from the same time.
	repeated bool
}

type importAction string

const (
	actionCreate   importAction = "create"
	actionUpdate   importAction = "update"
	actionConflict importAction = "conflict"
	actionNone     importAction = ""
)

func (c *importCmd) newPlan(file *stockfile.File, catalog *client.Catalog) *importPlan {
	p := &importPlan{file: file, catalog: catalog, update: c.Update, stated: c.QuantityIs, rows: make([]importRow, len(file.Rows))}
	for i, row := range file.Rows {
		if row.Counted.IsZero() && c.CountedAt != nil {
			row.Counted = c.CountedAt.at
		}
		p.rows[i] = importRow{Row: row, action: actionCreate}
	}
	return p
}

// compare predicts each row's action from the catalog as it is now.
func (p *importPlan) compare(ctx context.Context, c *client.Client) error {
	if err := p.list(ctx); err != nil {
		return err
	}
	for i := range p.rows {
		row := &p.rows[i]
		if row.listedStock = p.stocks[row.SKU]; row.existing != nil {
			if p.stated == stockfile.OnHand && row.Counted.IsZero() {
				row.Counted = row.listed
			}
			if err := p.predict(ctx, row); err != nil {
				return err
			}
		}
	}
	if err := p.checkMeasure(); err != nil {
		return err
	}
	return p.compareCatalogRules(ctx, c)
}

func (p *importPlan) list(ctx context.Context) error {
	skus := progress.Count("Comparing", "SKUs", 0)
	defer skus.Stop()
	p.stocks = map[string]listedStock{}
	asked := time.Now()
	for stock, err := range p.catalog.ListStock(ctx) {
		if errors.Is(err, client.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		// Each page gets its own time. A shipment between that time and the reading would be taken off twice.
		if p.stocks[stock.GetSku()] = (listedStock{stock, asked}); len(p.stocks)%inventory.MaxPageSize == 0 {
			asked = time.Now()
		}
		skus.Add()
	}
	return nil
}

func (p *importPlan) compareCatalogRules(ctx context.Context, c *client.Client) error {
	if p.file.CatalogRules == nil {
		return nil
	}
	present, err := catalogRules(ctx, c, p.catalog.Name())
	if err != nil {
		return err
	}
	p.catalogRules = ruleChange{present, p.file.CatalogRuleColumns.Overlay(present, *p.file.CatalogRules)}
	switch untouched := len(p.stocks) == 0 && present == (stockfile.Rules{}); {
	case !p.catalogRules.to.CanSell():
		return withExit(exitRefused, errors.New("the catalog would close before it opens; nothing was imported"))
	case p.catalogRules.to != present && !untouched && !p.update:
		return withExit(exitRefused, fmt.Errorf("the catalog has %s but the file gives it %s; nothing was imported, and --update changes them",
			rulesOrNone(present), rulesOrNone(p.catalogRules.to)))
	default:
		return nil
	}
}

// predict decides what becomes of a row whose SKU exists.
func (p *importPlan) predict(ctx context.Context, row *importRow) (err error) {
	if row.conflict, err = p.fixedDifference(ctx, row); err != nil {
		return err
	}
	if row.conflict == "" && p.update {
		row.conflict = p.obstacle(row)
	}
	switch rules := p.rules(row); {
	case row.conflict != "":
		row.action = actionConflict
	case !rules.differs() && p.presentCount(row) == row.Quantity:
		row.action = actionNone
	case p.update:
		row.action = actionUpdate
	default:
		row.action = actionConflict
	}
	return nil
}

// rules returns a SKU's present rules and the file's. An update keeps those for which the file has no column.
func (p *importPlan) rules(row *importRow) ruleChange {
	present := stockfile.RulesOf(row.existing.GetRules())
	if p.update {
		return ruleChange{present, p.file.RuleColumns.Overlay(present, row.Rules)}
	}
	return ruleChange{present, row.Rules}
}

// measure says what a row's quantity counts. Only a flag, a count's time or the title "total" can tell,
// since shops mean different things by the same titles.
func (p *importPlan) measure(row *importRow) stockfile.Measure {
	switch timed := !row.Counted.IsZero(); {
	case !p.update || row.SeatRows != nil:
		return stockfile.Total
	case p.stated != stockfile.Unstated:
		return p.stated
	case timed && (p.file.Measure != stockfile.Available || !hasOrders(row.existing)):
		return stockfile.OnHand
	case !timed && p.file.Measure == stockfile.Total:
		return stockfile.Total
	default:
		return stockfile.Unstated
	}
}

func hasOrders(stock *client.Stock) bool { return stock.GetHeld()+stock.GetSold() > 0 }

// checkMeasure refuses an update whose quantities could mean different things. Without held or sold
// units, every measure is the same.
func (p *importPlan) checkMeasure() error {
	for i := range p.rows {
		if row := &p.rows[i]; p.measure(row) == stockfile.Unstated && hasOrders(row.existing) {
			return withExit(exitUsage, fmt.Errorf("SKU %q has units held or sold, so say what the quantities count: --quantity-is available "+
				"for the units left to sell, --quantity-is on-hand for those on the shelf, or --quantity-is total for all, shipped ones included; "+
				"nothing was imported", row.SKU))
		}
	}
	return nil
}

func (p *importPlan) isShelfCount(row *importRow) bool { return p.measure(row) == stockfile.OnHand }

// presentCount returns the SKU's current count of the kind that the row's quantity gives.
func (p *importPlan) presentCount(row *importRow) int64 {
	switch stock := row.existing; p.measure(row) {
	case stockfile.OnHand:
		return stock.GetOnHand()
	case stockfile.Available:
		return stockfile.OwnAvailable(stock)
	default:
		return stock.GetTotal()
	}
}

// newTotal returns the total that a row gives its SKU, before the server corrects it for later movements.
func (p *importPlan) newTotal(row *importRow) int64 {
	switch stock := row.existing; p.measure(row) {
	case stockfile.OnHand:
		return row.Quantity + stock.GetShipped()
	case stockfile.Available:
		return row.Quantity + stock.GetHeld() + stock.GetSold()
	default:
		return row.Quantity
	}
}

// fixedDifference describes how a row differs from its SKU in something that cannot change once
// the SKU exists.
func (p *importPlan) fixedDifference(ctx context.Context, row *importRow) (_ string, err error) {
	if pools := stockfile.PoolsOf(row.existing); p.file.HasPools && !slices.Equal(pools, row.Pools) {
		return "it exists with other pools: " + cmp.Or(partsText(pools), "none"), nil
	}
	var rows []stockfile.Part
	if p.file.HasSeatRows && row.existing.GetSeated() {
		rows, err = seatRows(ctx, p.catalog, row.SKU)
	}
	return when(!slices.Equal(rows, row.SeatRows), "it exists with other seats"), err
}

// obstacle says why a SKU cannot be updated to match its row, or returns "".
func (p *importPlan) obstacle(row *importRow) string {
	switch stock := row.existing; {
	case !p.rules(row).to.CanSell():
		return "it would close before it opens"
	case stock.GetSeated() && p.presentCount(row) != row.Quantity:
		return "its total is its number of seats"
	case p.newTotal(row) < stock.GetShipped():
		return fmt.Sprintf("a total includes the %d shipped; for units on the shelf, use --quantity-is on-hand", stock.GetShipped())
	case p.newTotal(row) > inventory.MaxQuantity:
		return fmt.Sprintf("its total would be over %d", int64(inventory.MaxQuantity))
	default:
		return ""
	}
}

// problems finds the rows that the server would refuse, so that nothing is written.
func (p *importPlan) problems() (problems []stockfile.Problem) {
	refuse := func(row *importRow, format string, args ...any) {
		problems = append(problems, stockfile.Problem{Line: row.Line, Cause: fmt.Errorf(format, args...)})
	}
	canBePool, now := p.poolCandidates(), time.Now()
	for i := range p.rows {
		row := &p.rows[i]
		if p.isShelfCount(row) && row.Counted.After(now) {
			refuse(row, "the count's time, %s, is in the future", row.Counted.Local().Format(time.RFC3339))
		}
		if p.update && !row.Counted.IsZero() && cmp.Or(p.stated, stockfile.OnHand) != stockfile.OnHand {
			refuse(row, "count_time is for units on the shelf, so it rules out --quantity-is %s", p.stated)
		}
		for _, pool := range row.Pools {
			if plain, known := canBePool[pool.Name]; !known {
				refuse(row, "pool %q is neither in the file nor in the catalog", pool.Name)
			} else if !plain {
				refuse(row, "%q cannot be a pool, since it has pools or seats of its own", pool.Name)
			}
		}
	}
	return problems
}

// poolCandidates reports, for every SKU that will exist after the import, whether it may be a
// pool.
func (p *importPlan) poolCandidates() map[string]bool {
	if !p.file.HasPools {
		return nil
	}
	candidates := map[string]bool{}
	for _, row := range p.rows {
		candidates[row.SKU] = row.Pools == nil && row.SeatRows == nil
	}
	for sku, stock := range p.stocks {
		candidates[sku] = len(stock.existing.GetDrawsFrom()) == 0 && !stock.existing.GetSeated()
	}
	return candidates
}
