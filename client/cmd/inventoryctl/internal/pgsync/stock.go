package pgsync

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/inventory"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// copyStock makes table stock equal to ListStock. The counts are not added up from the
// events, which would take a second copy of the server's rules for pools and waiters.
func (f *follower) copyStock(ctx context.Context, sequence int64) error {
	began := time.Now()
	request := &inventoryv1.ListStockRequest{Catalog: f.name, PageSize: inventory.MaxPageSize}
	for after, more := "", true; more; more = request.GetPageToken() != "" {
		// The page is fetched under the lock, so that two instances write pages in the order in which they
		// read them.
		err := withPosition(ctx, f.pool, f.name, func(ctx context.Context, tx pgx.Tx, _ position) error {
			page, err := f.client.API().ListStock(ctx, request)
			if err != nil {
				return err
			}
			request.PageToken = page.GetNextPageToken()
			after, err = writeStock(ctx, tx, f.name, after, page)
			return err
		})
		if err != nil {
			return err
		}
	}
	f.stockSequence, f.stockDue = sequence, began.Add(listingShare*time.Since(began))
	return nil
}

// replaceStock makes the SKUs above $2, up to $3 unless that is NULL, equal to the JSON
// rows in $4. It writes only those that differ.
const replaceStock = `
	WITH page AS (SELECT * FROM jsonb_populate_recordset(NULL::inventory.stock, $4)),
	present AS (SELECT * FROM inventory.stock WHERE catalog = $1 AND sku > $2 AND ($3::text IS NULL OR sku <= $3)),
	gone AS (DELETE FROM inventory.stock WHERE catalog = $1 AND sku = ANY(ARRAY(SELECT sku FROM present EXCEPT SELECT sku FROM page)))
	INSERT INTO inventory.stock SELECT * FROM page EXCEPT SELECT * FROM present
	ON CONFLICT (catalog, sku) DO UPDATE SET
		total = excluded.total, available = excluded.available, held = excluded.held, sold = excluded.sold,
		shortfall = excluded.shortfall, waiting = excluded.waiting, shipped = excluded.shipped, on_hand = excluded.on_hand,
		per_buyer_limit = excluded.per_buyer_limit, open_time = excluded.open_time, close_time = excluded.close_time,
		paused = excluded.paused, seated = excluded.seated, draws_from = excluded.draws_from,
		min_per_order = excluded.min_per_order, max_per_order = excluded.max_per_order`

// writeStock writes the page that follows a SKU, and returns the SKU that the next page follows.
func writeStock(ctx context.Context, tx pgx.Tx, catalog, after string, page *inventoryv1.ListStockResponse) (last string, _ error) {
	last = after
	rows := make([]stockRow, len(page.GetStocks()))
	for i, stock := range page.GetStocks() {
		rows[i], last = stockRowOf(catalog, stock), stock.GetSku()
	}
	var upTo *string
	if page.GetNextPageToken() != "" {
		upTo = &last
	}
	_, err := tx.Exec(ctx, replaceStock, catalog, after, upTo, rows)
	return last, err
}

type stockRow struct {
	Catalog       string             `json:"catalog"`
	SKU           string             `json:"sku"`
	Total         int64              `json:"total"`
	Available     int64              `json:"available"`
	Held          int64              `json:"held"`
	Sold          int64              `json:"sold"`
	Shortfall     int64              `json:"shortfall"`
	Waiting       int64              `json:"waiting"`
	Shipped       int64              `json:"shipped"`
	OnHand        int64              `json:"on_hand"`
	PerBuyerLimit int64              `json:"per_buyer_limit"`
	OpenTime      pgtype.Timestamptz `json:"open_time"`
	CloseTime     pgtype.Timestamptz `json:"close_time"`
	Paused        bool               `json:"paused"`
	Seated        bool               `json:"seated"`
	DrawsFrom     map[string]int64   `json:"draws_from"`
	MinPerOrder   int64              `json:"min_per_order"`
	MaxPerOrder   int64              `json:"max_per_order"`
}

func stockRowOf(catalog string, s *client.Stock) stockRow {
	pools := map[string]int64{}
	for _, pool := range s.GetDrawsFrom() {
		pools[pool.GetSku()] = pool.GetQuantity()
	}
	rules := s.GetRules()
	return stockRow{
		catalog, s.GetSku(), s.GetTotal(), s.GetAvailable(), s.GetHeld(), s.GetSold(), s.GetShortfall(), s.GetWaiting(), s.GetShipped(), s.GetOnHand(),
		rules.GetPerBuyerLimit(), timestamp(rules.GetOpenTime()), timestamp(rules.GetCloseTime()), rules.GetPaused(), s.GetSeated(), pools,
		rules.GetMinPerOrder(), rules.GetMaxPerOrder(),
	}
}
