package pgsync

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/inventoryd/inventoryd/client"
)

// typicalRow is in bytes, and saves growing the buffers.
const typicalRow = 128

// changes is what a sequence of events does to the tables, or the error that ended the reading.
type changes struct {
	catalog string
	// count is the number of events. The last one has this sequence and cursor.
	count, sequence int64
	cursor          string

	events, reservations, lines, seats rows
	// known has the reservations that were made before these events, by id.
	known []*order
	// halls has the hall of each SKU with seats.
	halls map[string]string
	err   error
}

func changesOf(ctx context.Context, catalog *client.Catalog, events []*client.Event) *changes {
	last := events[len(events)-1]
	c := &changes{catalog: catalog.Name(), count: int64(len(events)), sequence: last.GetSequence(), cursor: last.GetCursor()}
	c.events = make(rows, 0, typicalRow*len(events))
	for _, event := range events {
		if c.events, c.err = appendEvent(c.events, c.catalog, event); c.err != nil {
			return c
		}
	}
	c.err = c.addOrders(ctx, catalog, ordersOf(events))
	return c
}

func (c *changes) addOrders(ctx context.Context, catalog *client.Catalog, orders []*order) (err error) {
	if c.halls, err = hallsOf(ctx, catalog, orders); err != nil {
		return err
	}
	// PostgreSQL inserts rows faster if they come in the order of their table's key.
	c.reservations, c.lines = make(rows, 0, typicalRow*len(orders)), make(rows, 0, typicalRow*len(orders))
	slices.SortFunc(orders, func(a, b *order) int { return a.compare(b.orderKey) })
	for _, o := range orders {
		if o.isNew {
			c.reservations = o.appendReservation(c.reservations, c.catalog)
		} else {
			c.known = append(c.known, o)
		}
	}
	slices.SortFunc(orders, func(a, b *order) int { return cmp.Or(cmp.Compare(a.created, b.created), strings.Compare(a.id, b.id)) })
	for _, o := range orders {
		if o.isNew || o.linesChanged {
			c.appendLines(o, true)
		}
	}
	return nil
}

// write makes the changes, and moves the position past them.
func (c *changes) write(ctx context.Context, tx pgx.Tx) error {
	if err := c.writeRows(ctx, tx); err != nil {
		return err
	}
	// A catalog that goes on after --archive is no archive. Another instance may have seen a deletion, and counted these events as missed.
	_, err := tx.Exec(ctx, `UPDATE inventory.catalogs SET sequence = $2, cursor = $3, archived = delete_time IS NOT NULL,
		missed_events = greatest(0, sequence + missed_events - $2) WHERE catalog = $1`, c.catalog, c.sequence, c.cursor)
	return err
}

// writeRows makes the changes. New rows are copied, which is the fastest way in.
func (c *changes) writeRows(ctx context.Context, tx pgx.Tx) error {
	if err := c.update(ctx, tx); err != nil {
		return err
	}
	for table, data := range map[*table]rows{eventsTable: c.events, reservationsTable: c.reservations, linesTable: c.lines, seatsTable: c.seats} {
		if err := table.copy(ctx, tx, data); err != nil {
			return err
		}
	}
	return nil
}

// upsertReservations returns the rows that it inserted. xmax distinguishes them from those that it
// updated.
const upsertReservations = `
	WITH written AS (
		INSERT INTO inventory.reservations AS r
			(catalog, reservation_id, create_time, state, buyer_id, expire_time, sold_time, update_time, metadata, from_hold, override)
		SELECT $1, id, created, state, nullif(buyer, ''), expires, sold, updated, metadata, nullif(from_hold, ''), override
		FROM unnest($2::text[], $3::timestamptz[], $4::text[], $5::text[], $6::timestamptz[], $7::timestamptz[], $8::timestamptz[], $9::jsonb[],
			$10::text[], $11::boolean[])
			AS known (id, created, state, buyer, expires, sold, updated, metadata, from_hold, override)
		ON CONFLICT (reservation_id, catalog, create_time) DO UPDATE SET
			state = excluded.state, expire_time = excluded.expire_time, sold_time = coalesce(excluded.sold_time, r.sold_time),
			update_time = excluded.update_time, metadata = excluded.metadata
		RETURNING reservation_id, create_time, xmax = 0 AS inserted)
	SELECT reservation_id, create_time FROM written WHERE inserted`

// update writes the known reservations. If the start of the ledger was pruned, one may not be in
// the tables yet, and then its lines are inserted too.
func (c *changes) update(ctx context.Context, tx pgx.Tx) error {
	if len(c.known) == 0 {
		return nil
	}
	var ids, states, buyers, fromHolds []string
	var overrides []bool
	var created, expires, sold, updated []pgtype.Timestamptz
	var metadata [][]byte
	for _, o := range c.known {
		ids, states, buyers, metadata = append(ids, o.id), append(states, o.state()), append(buyers, o.GetBuyerId()), append(metadata, o.metadata())
		created, expires = append(created, timestamp(o.GetCreateTime())), append(expires, timestamp(o.GetExpireTime()))
		sold, updated = append(sold, timestamp(o.sold)), append(updated, timestamp(o.updated))
		fromHolds, overrides = append(fromHolds, o.GetFromHold()), append(overrides, o.GetOverride())
	}
	var id string
	var made time.Time
	// The rows report any error.
	inserted, _ := tx.Query(ctx, upsertReservations, c.catalog, ids, created, states, buyers, expires, sold, updated, metadata, fromHolds, overrides)
	if _, err := pgx.ForEachRow(inserted, []any{&id, &made}, func() error {
		at, _ := slices.BinarySearchFunc(c.known, orderKey{id, made.UnixMilli()}, (*order).compare)
		c.appendLines(c.known[at], false)
		return nil
	}); err != nil {
		return err
	}
	if err := c.deleteRows(ctx, tx, linesTable, func(o *order) bool { return o.linesChanged }); err != nil {
		return err
	}
	if err := c.deleteRows(ctx, tx, seatsTable, func(o *order) bool { return o.seatsChanged }); err != nil {
		return err
	}
	return c.deleteMovedSeats(ctx, tx)
}

// deleteRows deletes from a table the rows of those known reservations that are outdated.
func (c *changes) deleteRows(ctx context.Context, tx pgx.Tx, from *table, outdated func(*order) bool) error {
	var ids []string
	var times []time.Time
	for _, o := range c.known {
		if outdated(o) {
			ids, times = append(ids, o.id), append(times, time.UnixMilli(o.created))
		}
	}
	if len(ids) == 0 {
		return nil
	}
	// ANY lets the index find the rows.
	_, err := tx.Exec(ctx, "DELETE FROM inventory."+from.name+` WHERE create_time = ANY($3) AND catalog = $1
		AND (reservation_id, create_time) IN (SELECT * FROM unnest($2::text[], $3::timestamptz[]))`, c.catalog, ids, times)
	return err
}

func (c *changes) deleteMovedSeats(ctx context.Context, tx pgx.Tx) error {
	var ids, skus, rowNames []string
	var times []time.Time
	var numbers []int32
	for _, o := range c.known {
		for seat := range o.moved {
			ids, times = append(ids, o.id), append(times, time.UnixMilli(o.created))
			skus, rowNames, numbers = append(skus, seat.sku), append(rowNames, seat.row), append(numbers, seat.number)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	_, err := tx.Exec(ctx, `DELETE FROM inventory.seats WHERE create_time = ANY($3) AND catalog = $1
		AND (reservation_id, create_time, sku, row_name, number) IN
			(SELECT * FROM unnest($2::text[], $3::timestamptz[], $4::text[], $5::text[], $6::integer[]))`, c.catalog, ids, times, skus, rowNames, numbers)
	return err
}
