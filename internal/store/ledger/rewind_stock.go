package ledger

import (
	"cmp"
	"context"
	"math"

	"github.com/inventoryd/inventoryd/internal/store/format"
)

// This file has the part of a rewind that puts back SKUs.

func (r *rewind) writeStocks(ctx context.Context) error {
	var removed, added []string
	err := editEach(ctx, r, "put_stock", r.stocks, func(sku string, stock earlierStock) format.Values {
		for _, pool := range stock.is.Pools {
			removed = append(removed, format.DependentsPrefix(pool.SKU)+sku)
		}
		for _, pool := range stock.was.Pools {
			added = append(added, format.DependentsPrefix(pool.SKU)+sku)
		}
		return format.Values{}.Text(sku).Text(stock.raw)
	})
	if err != nil {
		return err
	}
	return r.reindex(ctx, removed, added)
}

func (r *rewind) writeSeats(ctx context.Context) error {
	err := editEach(ctx, r, "move_seat", r.seats, func(seat hallSeat, taken int64) format.Values {
		if taken == 0 || !r.stocks[seat.sku].was.Seated {
			return nil
		}
		return format.Values{}.Text(seat.sku).Text(seat.row).Number(int64(seat.number)).Number(-taken)
	})
	if err != nil {
		return err
	}
	return editEach(ctx, r, "cut_hall", r.notes[format.UndoPages], func(sku, pages string) format.Values {
		if !r.stocks[sku].is.Seated {
			return nil
		}
		return format.Values{}.Text(sku).Text(pages)
	})
}

// writeMovements removes the members of the index that the entries wrote, and puts back those that they removed or added to.
func (r *rewind) writeMovements(ctx context.Context) error {
	type written struct {
		member   string
		sequence int64
	}
	var removed, added []string
	first := map[string]written{}
	// isNew reports whether the entries wrote a member, and keeps the first such member of each SKU.
	isNew := func(member string) (bool, error) {
		sku, sequence, err := format.DecodeMovements(member)
		if sequence >= r.last && sequence < cmp.Or(first[sku].sequence, math.MaxInt64) {
			first[sku] = written{member, sequence}
		}
		return sequence >= r.last, err
	}
	for member := range r.notes[format.UndoRemoved] {
		if later, err := isNew(member); err != nil {
			return err
		} else if !later {
			added = append(added, member)
		}
	}
	for sku, joined := range r.notes[format.UndoMoved] {
		err := r.eachMember(ctx, format.ShelfPrefix(sku), func(member string) error {
			later, err := isNew(member)
			if later {
				removed = append(removed, member)
			}
			return err
		})
		if err == nil && joined != "" {
			joined, err = format.SplitMovements(first[sku].member, joined)
			added = append(added, joined)
		}
		if err != nil {
			return err
		}
	}
	return r.reindex(ctx, removed, added)
}
