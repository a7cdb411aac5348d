package pgsync

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// leastChangeBytes keeps a small catalog from starting a generation every few orders.
const leastChangeBytes = 4 << 20

// generation is a row of inventory.backups: one copy from ReadCopy, with a base and the changes
// after it. The migration explains the columns.
type generation struct {
	Generation     int64
	Catalog        string
	Ready          bool
	Cursor         *string
	Position       int64
	Format         int32
	Parts, Bytes   int64
	BaseBytes      int64
	Size, BaseSize int64
	FirstSequence  int64
	FirstTime      *time.Time
	Sequence       int64
	EventCursor    string
	Time           *time.Time
	// caughtUp says that the last part read left no change behind.
	caughtUp bool
}

// querier is a pool or a transaction.
type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

// readGenerations reads the generations that the rest of a query selects.
func readGenerations(ctx context.Context, from querier, rest string, args ...any) ([]*generation, error) {
	// The rows report any error.
	rows, _ := from.Query(ctx, `SELECT generation, catalog, ready, cursor, position, format, parts, bytes, base_bytes, size, base_size, first_sequence, first_time,
		sequence, event_cursor, time FROM inventory.backups `+rest, args...)
	return pgx.CollectRows(rows, pgx.RowToAddrOfStructByPos[generation])
}

// newestReady returns the generation that a restore would take, or one that is empty.
func newestReady(ctx context.Context, from querier, catalog string) (*generation, error) {
	found, err := readGenerations(ctx, from, "WHERE catalog = $1 AND ready ORDER BY generation DESC LIMIT 1", catalog)
	if len(found) == 0 {
		return new(generation), err
	}
	return found[0], err
}

func (g *generation) isWhole() bool { return g.FirstTime != nil }

// isOutgrown reports whether a new base would restore much faster. Changes that only add to the
// catalog would be in that base too, so a growing catalog seldom needs one.
func (g *generation) isOutgrown() bool {
	const worthwhile, usualMemberBytes = 3, 64
	newBase := g.BaseBytes + (g.Size-g.BaseSize)*usualMemberBytes
	if g.Size < g.BaseSize {
		newBase = g.BaseBytes / g.BaseSize * g.Size
	}
	return g.Bytes > max(worthwhile*newBase, leastChangeBytes)
}

// add stores an answer to ReadCopy, together with its cursor.
func (g *generation) add(ctx context.Context, tx pgx.Tx, response *inventoryv1.ReadCopyResponse) error {
	if g.Size = response.GetSize(); !g.isWhole() {
		g.BaseSize = max(g.BaseSize, g.Size)
	}
	var statements pgx.Batch
	if pieces := response.GetPieces(); len(pieces) > 0 {
		data, checksum, err := encodePart(response)
		if err != nil {
			return err
		}
		var firstSequence pgtype.Int8
		var firstTime pgtype.Timestamptz
		if i := firstWhole(pieces); i >= 0 {
			firstSequence, firstTime = pgtype.Int8{Int64: pieces[i].GetSequence(), Valid: true}, timestamp(pieces[i].GetTime())
			if !g.isWhole() {
				g.BaseBytes, g.FirstSequence, g.FirstTime = g.Bytes+bytesOf(pieces[:i+1]), firstSequence.Int64, &firstTime.Time
			}
		}
		statements.Queue("INSERT INTO inventory.backup_parts VALUES ($1, $2, $3, $4, $5, $6, $7)",
			g.Generation, g.Parts, g.Bytes, firstSequence, firstTime, checksum, data)
		g.Parts, g.Bytes = g.Parts+1, g.Bytes+bytesOf(pieces)
	}
	g.Cursor, g.Position, g.Format = new(response.GetCursor()), -1, max(g.Format, response.GetFormat())
	if response.GetWhole() {
		g.Sequence, g.EventCursor, g.Time = response.GetSequence(), response.GetEventCursor(), new(response.GetTime().AsTime())
		// Redis keeps pieces until the next call, so only an answer without any is the last.
		if g.caughtUp = response.GetCaughtUp(); g.caughtUp && len(response.GetPieces()) == 0 {
			g.Position = response.GetPosition()
		}
	}
	statements.Queue(`UPDATE inventory.backups SET (cursor, position, format, parts, bytes, base_bytes, first_sequence, first_time, sequence, event_cursor, time,
		size, base_size) = ($2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14) WHERE generation = $1`,
		g.Generation, g.Cursor, g.Position, g.Format, g.Parts, g.Bytes, g.BaseBytes, g.FirstSequence, g.FirstTime, g.Sequence, g.EventCursor, g.Time,
		g.Size, g.BaseSize)
	return tx.SendBatch(ctx, &statements).Close()
}

// endGenerations stops the generations that a condition selects. One that is not ready is of no use,
// and is deleted.
func endGenerations(ctx context.Context, tx pgx.Tx, where string, args ...any) error {
	_, err := tx.Exec(ctx, `WITH unready AS (DELETE FROM inventory.backups WHERE NOT ready AND `+where+`)
		UPDATE inventory.backups SET cursor = NULL WHERE ready AND cursor IS NOT NULL AND `+where, args...)
	return err
}

// dropOldGenerations deletes each generation that a restore needs only for a time before Keep.
func (s *Sync) dropOldGenerations(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, `
		DELETE FROM inventory.backups USING (
			SELECT catalog, max(generation) AS generation FROM inventory.backups
			WHERE ready AND first_time <= now() - $2::interval AND `+isSelected+` GROUP BY catalog) AS needed
		WHERE backups.catalog = needed.catalog AND backups.generation < needed.generation`, s.Catalogs, s.Keep)
	return err
}
