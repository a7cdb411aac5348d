package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/stockfile"
)

// shape is what decides whether a SKU may be a pool.
type shape struct{ hasPools, seated bool }

// shapes returns the shape of every SKU that will exist after the import, if the file has pools.
func (p *importPlan) shapes() map[string]shape {
	if !p.file.HasPools {
		return nil
	}
	shapes := map[string]shape{}
	for _, row := range p.rows {
		shapes[row.SKU] = shape{row.Pools != nil, row.SeatRows != nil}
	}
	for sku, stock := range p.stocks {
		shapes[sku] = shape{len(stock.existing.GetDrawsFrom()) > 0, stock.existing.GetSeated()}
	}
	return shapes
}

// poolProblems says why the server would refuse a row's pools.
func poolProblems(row *stockfile.Row, shapes map[string]shape) (causes []string) {
	var hall string
	for _, pool := range row.Pools {
		switch is, known := shapes[pool.Name]; {
		case !known:
			causes = append(causes, fmt.Sprintf("pool %q is neither in the file nor in the catalog", pool.Name))
		case is.hasPools:
			causes = append(causes, fmt.Sprintf("%q cannot be a pool, since it has pools of its own", pool.Name))
		case !is.seated:
		case row.SeatRows != nil:
			causes = append(causes, fmt.Sprintf("pool %q has seats, so this SKU can have no seat_rows of its own", pool.Name))
		case pool.Count != 1:
			causes = append(causes, fmt.Sprintf("pool %q has seats, so a unit must take 1 of it, not %d", pool.Name, pool.Count))
		case hall != "":
			causes = append(causes, fmt.Sprintf("pools %q and %q both have seats, and only one may", hall, pool.Name))
		default:
			hall = pool.Name
		}
	}
	return causes
}

// compareSeats finds the rows that an update adds to a SKU, or says how the file's rows conflict with its own.
func (p *importPlan) compareSeats(ctx context.Context, row *importRow) (conflict string, err error) {
	var present []client.Row
	if p.file.HasSeatRows && row.existing.GetSeated() {
		if row.existing, present, err = seatRows(ctx, p.catalog, row.SKU); err != nil {
			return "", err
		}
	}
	shared := min(len(present), len(row.SeatRows))
	switch {
	case (present == nil) != (row.SeatRows == nil):
		return "it exists with other seats", nil
	case !slices.EqualFunc(present[:shared], row.SeatRows[:shared], sameRow):
		return "it exists with other seats, and rows can only be added after those that it has", nil
	case len(present) > shared && p.update:
		return fmt.Sprintf("it has %s more than the file, and rows cannot be removed", plural(len(present)-shared, "row")), nil
	case len(row.SeatRows) > shared && !p.update:
		return fmt.Sprintf("the file has %s more; --update adds rows", plural(len(row.SeatRows)-shared, "row")), nil
	}
	// Without --update, a file with fewer rows may have those that the SKU was created with. The server knows.
	row.newRows = row.SeatRows[shared:]
	return "", nil
}

func sameRow(a, b client.Row) bool {
	return a.Name == b.Name && a.Seats == b.Seats && slices.Equal(a.Labels, b.Labels) && slices.Equal(a.Aisles, b.Aisles)
}
