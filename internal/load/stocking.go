package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/load/parallel"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// open creates the stock, or reads the existing stock. Call remove even after an error.
func (s *shop) open(ctx context.Context) error {
	c := s.config
	prepare := s.create
	if c.Existing {
		prepare = s.readExisting
	}
	if err := prepare(ctx); err != nil {
		return err
	}
	if c.Zipf > 0 {
		s.popularity = zipfWeights(s.onSale, c.Zipf)
	}
	return nil
}

// numbered returns n names, with padded numbers so that they sort in order.
func numbered(name string, n int) []string {
	if n == 1 {
		return []string{name}
	}
	names, width := make([]string, n), len(strconv.Itoa(n))
	for i := range names {
		names[i] = fmt.Sprintf("%s-%0*d", name, width, i+1)
	}
	return names
}

func (s *shop) create(ctx context.Context) error {
	c := s.config
	s.skus, s.onSale = numbered(c.skuName(), c.SKUs), c.SKUs
	if c.Pool > 0 {
		s.skus, s.pools[s.onSale] = append(s.skus, c.skuName()+"-pool"), true
		poolUses := []poolUse{{pool: s.onSale, units: 1}}
		for sku := range s.onSale {
			s.poolUses[sku] = poolUses
		}
	}
	for _, name := range s.skus[s.onSale-1:] {
		if err := inventory.CheckText("--sku with its ending", name); err != nil {
			return err
		}
	}
	if err := parallel.Each(ctx, len(s.catalogs), setupCalls, s.checkUnused); err != nil {
		return err
	}
	s.before = make([]counts, len(s.catalogs)*len(s.skus))
	if err := s.createSKUs(ctx, s.onSale, len(s.skus), c.Pool, nil); err != nil {
		return err
	}
	rows := evenRows(c.Stock, c.RowSeats)
	if err := s.createSKUs(ctx, 0, s.onSale, c.Stock, rows); err != nil {
		return err
	}
	if rows != nil {
		empty := emptySeatMap(rows)
		for counter := range s.before {
			if counter%len(s.skus) < s.onSale {
				s.seatMaps[counter] = empty
			}
		}
	}
	return s.setRules(ctx)
}

// evenRows lays out seats in rows of one size, of which the last may be shorter. It returns nil if
// size is zero.
func evenRows(seats int64, size int) (rows []*inventoryv1.Row) {
	for ; size > 0 && seats > 0; seats -= int64(size) {
		rows = append(rows, &inventoryv1.Row{Name: strconv.Itoa(len(rows) + 1), Seats: int32(min(seats, int64(size)))})
	}
	return rows
}

// checkUnused fails if a catalog already exists. It is the first call of a run and is not retried,
// so that a missing server is reported at once.
func (s *shop) checkUnused(ctx context.Context, catalog int) error {
	name := s.catalogs[catalog]
	err := s.once(ctx, func(ctx context.Context) error {
		_, err := s.api.ListStock(ctx, &inventoryv1.ListStockRequest{Catalog: name, PageSize: 1})
		return err
	})
	switch status.Code(err) {
	case codes.NotFound:
		return nil
	case codes.OK:
		return fmt.Errorf("catalog %s exists and was left alone: name another, or add --existing to sell its stock for real", name)
	default:
		return err
	}
}

// createSKUs makes the SKUs from first up to end in every catalog.
func (s *shop) createSKUs(ctx context.Context, first, end int, quantity int64, rows []*inventoryv1.Row) error {
	return parallel.Each(ctx, len(s.catalogs)*(end-first), setupCalls, func(ctx context.Context, i int) error {
		catalog, sku := i/(end-first), first+i%(end-first)
		request := &inventoryv1.InitStockRequest{Catalog: s.catalogs[catalog], Sku: s.skus[sku], Quantity: &quantity, Rows: rows}
		for _, d := range s.poolUses[sku] {
			request.DrawsFrom = append(request.DrawsFrom, &inventoryv1.Item{Sku: s.skus[d.pool], Quantity: d.units})
		}
		s.before[s.counter(catalog, sku)].available = quantity
		return s.withRetries(ctx, func(ctx context.Context) error {
			_, err := s.api.InitStock(ctx, request)
			if err == nil || failureOf(err).unknown {
				s.created[catalog].Store(true)
			}
			return err
		})
	})
}

func (s *shop) setRules(ctx context.Context) error {
	rules := &inventoryv1.Rules{PerBuyerLimit: s.config.Limit}
	if s.config.Draw > 0 {
		s.openTime = time.Now().Add(s.config.Draw).Truncate(time.Millisecond) // as the server keeps it
		rules.OpenTime = timestamppb.New(s.openTime)
	} else if s.config.Limit == 0 {
		return nil
	}
	return parallel.Each(ctx, len(s.catalogs), setupCalls, func(ctx context.Context, i int) error {
		return s.once(ctx, func(ctx context.Context) error {
			_, err := s.api.UpdateCatalog(ctx, &inventoryv1.UpdateCatalogRequest{Catalog: s.catalogs[i], Rules: rules})
			return err
		})
	})
}

// readExisting reads the stock that the catalog already has.
func (s *shop) readExisting(ctx context.Context) error {
	catalog, only := s.catalogs[0], s.config.SKU
	if only != "" {
		// For an unknown SKU this gets the server's own error, while ListStock would just be empty.
		if err := s.read(ctx, s.once, catalog, []string{only}, make([]counts, 1)); err != nil {
			return err
		}
	}
	drawsFrom, seated := map[int][]*inventoryv1.Item{}, []int{}
	note := func(sku int, stock *inventoryv1.Stock) {
		if len(stock.DrawsFrom) > 0 {
			drawsFrom[sku] = stock.DrawsFrom
		}
		if stock.Seated {
			seated = append(seated, sku)
		}
		if stock.Rules.SizeVT() > 0 {
			s.ruled[sku] = true
		}
	}
	if err := s.list(ctx, s.once, catalog, only, func(stock *inventoryv1.Stock) bool {
		note(len(s.skus), stock)
		s.skus = append(s.skus, stock.Sku)
		return only == "" && len(s.skus) < maxCounters
	}); err != nil {
		return err
	}
	if s.onSale = len(s.skus); s.onSale == 0 {
		return fmt.Errorf("catalog %s has no SKUs to sell", catalog)
	}
	s.readPools(drawsFrom)
	for pool := s.onSale; pool < len(s.skus); pool++ {
		// A SKU is the first of those that start with its name.
		if err := s.list(ctx, s.once, catalog, s.skus[pool], func(stock *inventoryv1.Stock) bool {
			note(pool, stock)
			return false
		}); err != nil {
			return err
		}
	}
	for _, sku := range seated {
		if err := s.once(ctx, func(ctx context.Context) error { return s.readSeatMap(ctx, sku) }); err != nil {
			return err
		}
	}
	var err error
	s.before, err = s.count(ctx)
	return err
}

func (s *shop) readPools(drawsFrom map[int][]*inventoryv1.Item) {
	var others []string
	for _, pools := range drawsFrom {
		for _, pool := range pools {
			if _, onSale := s.find(pool.Sku); !onSale {
				others = append(others, pool.Sku)
			}
		}
	}
	slices.Sort(others)
	s.skus = append(s.skus, slices.Compact(others)...)
	for sku, pools := range drawsFrom {
		for _, item := range pools {
			pool, _ := s.find(item.Sku)
			s.poolUses[sku], s.pools[pool] = append(s.poolUses[sku], poolUse{pool, item.Quantity}), true
		}
	}
}

func (s *shop) readSeatMap(ctx context.Context, sku int) error {
	stream, err := s.api.WatchSeats(ctx, &inventoryv1.WatchSeatsRequest{Catalog: s.catalogs[0], Sku: s.skus[sku]})
	if err != nil {
		return err
	}
	first, err := stream.Recv()
	var rows []client.RowMap
	for _, row := range first.GetRows() {
		rows = append(rows, client.RowMap{Row: client.Row{Name: row.Name, Seats: row.Seats, Aisles: row.Aisles}, Free: row.Free})
	}
	s.seatMaps[sku] = newSeatMap(rows)
	return err
}

// remove deletes the catalogs that open created. A delete is never resent, since
// it has no retry key.
func (s *shop) remove(ctx context.Context) error {
	failures := make([]error, len(s.created))
	_ = parallel.Each(ctx, len(s.created), setupCalls, func(ctx context.Context, i int) error {
		if !s.created[i].Load() {
			return nil
		}
		err := s.once(ctx, func(ctx context.Context) error {
			_, err := s.api.DeleteCatalog(ctx, &inventoryv1.DeleteCatalogRequest{Catalog: s.catalogs[i], Force: true})
			return err
		})
		if err != nil && status.Code(err) != codes.NotFound {
			failures[i] = fmt.Errorf("%w: run `inventoryctl delete-catalog --force --catalog %s` (%w)", ErrLeftBehind, s.catalogs[i], err)
		}
		return nil
	})
	return errors.Join(failures...)
}
