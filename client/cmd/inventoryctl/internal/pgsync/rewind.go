package pgsync

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/load/parallel"
)

// fork is the last event that the tables and the ledger share. Its cursor is empty if there is none.
type fork struct {
	sequence int64
	cursor   string
}

// rewind takes the tables back to a ledger that has gone on without their last events.
func (f *follower) rewind(ctx context.Context, at position) error {
	switch common, err := f.findFork(ctx, at); {
	case err != nil:
		return err
	case common.cursor == "":
		return f.archive(ctx, at, true)
	default:
		return f.setAsideAfter(ctx, at, common)
	}
}

// findFork compares the ledger with the tables. Two events with one sequence differ in their time.
func (f *follower) findFork(ctx context.Context, at position) (common fork, _ error) {
	readers, err := f.catalog.ListReaders(ctx)
	if errors.Is(err, client.ErrNotFound) {
		return fork{}, nil
	} else if err != nil {
		return fork{}, err
	}
	for page, err := range f.catalog.ReadPages(ctx, "") {
		if err != nil {
			return fork{}, err
		}
		first := page[0].GetSequence()
		for _, reader := range readers {
			// The shared events may all have been pruned, but not beyond this database's reader.
			if reader.GetName() == f.reader && reader.GetSequence() == first-1 && first-1 <= at.Sequence {
				common = fork{reader.GetSequence(), reader.GetCursor()}
			}
		}
		readers = nil
		// The rows report any error.
		rows, _ := f.pool.Query(ctx, `SELECT time FROM generate_series($2::bigint, $3) AS sequence
			LEFT JOIN (SELECT * FROM inventory.events WHERE catalog = $1 AND sequence BETWEEN $2 AND $3) AS written USING (sequence)
			ORDER BY sequence`, f.name, first, page[len(page)-1].GetSequence())
		times, err := pgx.CollectRows(rows, pgx.RowTo[*time.Time])
		if err != nil {
			return fork{}, err
		}
		for i, event := range page {
			switch {
			case times[i] == nil && common.cursor == "" && event.GetSequence() < at.Sequence: // The tables start later.
			case times[i] == nil || !times[i].Equal(event.GetTime().AsTime()):
				return common, nil
			default:
				common = fork{event.GetSequence(), event.GetCursor()}
			}
		}
	}
	return common, nil
}

// setAsideStatements move a catalog's events after a sequence to an archive, with the generations
// that have any and the reservations that they touched.
var setAsideStatements = []string{
	`INSERT INTO inventory.catalogs (catalog, sequence, cursor, archived, abandoned)
		SELECT @archive, sequence, cursor, true, true FROM inventory.catalogs WHERE catalog = @catalog`,
	`UPDATE inventory.catalogs SET sequence = @sequence, cursor = @cursor WHERE catalog = @catalog`,
	`UPDATE inventory.backups SET catalog = @archive WHERE catalog = @catalog AND sequence > @sequence`,
	`UPDATE inventory.events SET catalog = @archive WHERE catalog = @catalog AND sequence > @sequence`,
	`WITH lost AS (SELECT reservation_id AS id, min(time) AS since FROM inventory.events WHERE catalog = @archive GROUP BY 1),
	orders AS (
		UPDATE inventory.reservations SET catalog = @archive FROM lost WHERE catalog = @catalog AND reservation_id = id AND update_time >= since
		RETURNING id, create_time AS created),
	lines AS (UPDATE inventory.lines SET catalog = @archive FROM orders WHERE (catalog, reservation_id, create_time) = (@catalog, id, created))
	UPDATE inventory.seats SET catalog = @archive FROM orders WHERE (catalog, reservation_id, create_time) = (@catalog, id, created)`,
}

// setAsideAfter moves all that PostgreSQL has after an event to an archive, and goes on from there.
func (f *follower) setAsideAfter(ctx context.Context, at position, common fork) error {
	var name string
	err := whileAt(ctx, f.pool, at, func(tx pgx.Tx) (err error) {
		if name, err = f.nameForArchive(ctx, tx); err != nil {
			return err
		}
		if err := endGenerations(ctx, tx, "catalog = $1", f.name); err != nil {
			return err
		}
		args := pgx.NamedArgs{"catalog": f.name, "archive": name, "sequence": common.sequence, "cursor": common.cursor}
		for _, statement := range setAsideStatements {
			if _, err := tx.Exec(ctx, statement, args); err != nil {
				return err
			}
		}
		if err := recordLoss(ctx, tx, name); err != nil {
			return err
		}
		return f.bringBack(ctx, tx, name)
	})
	if err == nil {
		f.noteArchived(false, "Catalog %q has gone on without its events after %d. Those, their orders and their backup are now under %q",
			f.name, common.sequence, name)
	}
	return cmp.Or(err, errMoved)
}

// earlierOrder is a reservation in an archive that was made before the archive's events.
type earlierOrder struct {
	ID      string
	Created time.Time
	// Sold is nil if the payment is among those events. Updated is the time of the first.
	Sold    *time.Time
	Updated time.Time
}

// bringBack writes the reservations that were made before an archive's events as the service has
// them now, since no table has their state at the fork.
func (f *follower) bringBack(ctx context.Context, tx pgx.Tx, archive string) error {
	// The rows report any error.
	rows, _ := tx.Query(ctx, `
		SELECT reservation_id, create_time, CASE WHEN NOT paid THEN sold_time END, since
		FROM inventory.reservations JOIN (
			SELECT catalog, reservation_id, min(time) AS since, bool_or(kind = 'confirmed') AS paid FROM inventory.events WHERE catalog = $1
			GROUP BY 1, 2 HAVING NOT bool_or(kind IN ('held', 'sold', 'waiting', 'id_ended'))) AS lost USING (catalog, reservation_id)`, archive)
	earlier, err := pgx.CollectRows(rows, pgx.RowToStructByPos[earlierOrder])
	if err != nil {
		return err
	}
	const perStatement, lookups = 1000, 32
	for chunk := range slices.Chunk(earlier, perStatement) {
		orders := make([]*order, len(chunk))
		if err := parallel.Each(ctx, len(chunk), lookups, func(ctx context.Context, i int) (err error) {
			orders[i], err = f.lookUp(ctx, chunk[i])
			return err
		}); err != nil {
			return err
		}
		c := &changes{catalog: f.name}
		if err := c.addOrders(ctx, f.catalog, slices.DeleteFunc(orders, func(o *order) bool { return o == nil })); err != nil {
			return err
		}
		if err := c.writeRows(ctx, tx); err != nil {
			return err
		}
	}
	return nil
}

// lookUp returns nil for a reservation that has been pruned.
func (f *follower) lookUp(ctx context.Context, earlier earlierOrder) (*order, error) {
	reservation, err := f.catalog.GetReservation(ctx, earlier.ID)
	if errors.Is(err, client.ErrNotFound) || err == nil && !reservation.GetCreateTime().AsTime().Equal(earlier.Created) {
		return nil, nil //nolint:nilnil // There is nothing to write.
	} else if err != nil {
		return nil, err
	}
	o := &order{orderKey: orderKey{earlier.ID, earlier.Created.UnixMilli()}, Reservation: reservation, updated: timestamppb.New(earlier.Updated), isNew: true}
	if earlier.Sold != nil {
		o.sold = timestamppb.New(*earlier.Sold)
	}
	return o, nil
}
