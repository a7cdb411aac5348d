package ledger

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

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

// writeSeats removes the seat maps that the entries made, and puts back those that they deleted. It then undoes what they did to the seats,
// and drops the rows that they added.
func (r *rewind) writeSeats(ctx context.Context) error {
	err := editEach(ctx, r, "cut_hall", r.stocks, func(sku string, stock earlierStock) format.Values {
		if !stock.is.Seated || stock.was.Seated && !r.deleted[sku] {
			return nil
		}
		return format.Values{}.Text(sku).Number(0)
	})
	for sku, note := range r.notes[format.UndoHall] {
		if r.stocks[sku].was.Seated && err == nil {
			err = r.writeHall(ctx, sku, note)
		}
	}
	if err != nil {
		return err
	}
	err = editEach(ctx, r, "move_seat", r.seats, func(seat hallSeat, taken int64) format.Values {
		if taken == 0 || !r.stocks[seat.sku].was.Seated {
			return nil
		}
		return format.Values{}.Text(seat.sku).Text(seat.row).Number(int64(seat.number)).Number(-taken)
	})
	if err != nil {
		return err
	}
	return editEach(ctx, r, "cut_hall", r.notes[format.UndoPages], func(sku, pages string) format.Values {
		if pages == "0" || !r.stocks[sku].was.Seated { // The note is about a later SKU of that name.
			return nil
		}
		return format.Values{}.Text(sku).Text(pages)
	})
}

func (r *rewind) writeHall(ctx context.Context, sku, note string) error {
	grades, pages := format.DecodeHall(note)
	err := editEach(ctx, r, "put_page", maps.Collect(slices.All(pages)), func(i int, page format.HallPage) format.Values {
		return format.Values{}.Text(sku).Number(int64(i + 1)).Text(page.Rows).Text(page.Labels)
	})
	if err != nil {
		return err
	}
	return setAll(ctx, r.commit, format.Text(format.KeySeats, sku, grades))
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
