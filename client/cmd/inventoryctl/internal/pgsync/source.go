package pgsync

import (
	"context"
	"fmt"
	"iter"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/backup"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// Source is the start of one generation. It reads from a snapshot, so sync may go on meanwhile.
type Source struct {
	pool       *pgxpool.Pool
	tx         pgx.Tx
	generation *generation
	summary    backup.Summary
	advice     string
	// The copy ends after so many pieces of lastPart.
	lastPart   int64
	lastPieces int
}

// OpenCopy returns the backup that sync keeps of a catalog, once it has checked every part. The
// catalog may have been deleted. A name such as "shop@1" selects one archive.
//
// The copy ends at the last whole piece that until allows, and its summary may then have no cursor.
// If no generation covers that point, it ends at the first whole piece after it, and PrepareRestore
// must undo the rest.
func OpenCopy(ctx context.Context, url, catalog string, until backup.Until) (*Source, error) {
	pool, err := newPool(ctx, url)
	if err != nil {
		return nil, err
	}
	s := &Source{pool: pool}
	if err := s.open(ctx, catalog, until); err != nil {
		_ = s.Close() // It cannot fail.
		return nil, oneLine(err)
	}
	return s, nil
}

func (s *Source) open(ctx context.Context, catalog string, until backup.Until) (err error) {
	// The snapshot must outlast a question to the user.
	const begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL statement_timeout = 0"
	if s.tx, err = s.pool.BeginTx(ctx, pgx.TxOptions{BeginQuery: begin}); err != nil {
		return err
	}
	g, advice, err := findGeneration(ctx, s.tx, catalog, until)
	if err != nil {
		return err
	}
	s.generation, s.advice = g, advice
	s.summary = backup.Summary{Catalog: nameInRedis(g.Catalog), Format: g.Format}
	if err := s.findEnd(ctx, until); err != nil {
		return err
	}
	var intact int64
	if err := s.tx.QueryRow(ctx, `
		SELECT (SELECT count(*) FROM inventory.backup_parts WHERE generation = $1 AND part <= $2 AND sha256(data) = checksum),
			greatest(sequence + missed_events, (SELECT max(sequence) FROM inventory.backups WHERE catalog = $3 AND ready))
		FROM inventory.catalogs WHERE catalog = $3`, g.Generation, s.lastPart, g.Catalog).Scan(&intact, &s.summary.Acknowledged); err != nil {
		return err
	}
	if intact != s.lastPart+1 {
		return s.damaged(fmt.Errorf("only %d of %d parts are there and match their checksums", intact, s.lastPart+1))
	}
	return nil
}

// findEnd finds the last piece, and completes the summary.
func (s *Source) findEnd(ctx context.Context, until backup.Until) error {
	g := s.generation
	isAllowed := func(piece *inventoryv1.CopyPiece) bool {
		return !until.Excludes(piece.GetSequence(), piece.GetTime().AsTime())
	}
	s.lastPart = g.Parts - 1
	if until.Excludes(g.Sequence, *g.Time) {
		if err := s.tx.QueryRow(ctx, `
			SELECT coalesce(max(part) FILTER (WHERE coalesce(first_sequence <= $2, true) AND ($3 OR first_time <= $4)), min(part), 0)
			FROM inventory.backup_parts WHERE generation = $1 AND first_time IS NOT NULL`,
			g.Generation, until.Sequence, until.Time.IsZero(), until.Time).Scan(&s.lastPart); err != nil {
			return err
		}
	}
	var before int64
	var data, checksum []byte
	rows, _ := s.tx.Query(ctx, "SELECT bytes_before, data, checksum FROM inventory.backup_parts WHERE generation = $1 AND part = $2", g.Generation, s.lastPart)
	if _, err := pgx.ForEachRow(rows, []any{&before, &data, &checksum}, func() error { return nil }); err != nil {
		return err
	}
	part, err := decodePart(data, checksum)
	pieces := part.GetPieces()
	if s.lastPieces = firstWhole(pieces) + 1; err != nil || s.lastPieces == 0 {
		return s.damaged(fmt.Errorf("part %d is missing or has changed", s.lastPart))
	}
	for s.lastPieces < len(pieces) && isAllowed(pieces[s.lastPieces]) {
		s.lastPieces++
	}
	last := pieces[s.lastPieces-1]
	s.summary.Bytes, s.summary.Sequence, s.summary.Time = before+bytesOf(pieces[:s.lastPieces]), last.GetSequence(), last.GetTime().AsTime()
	if last.GetSequence() == part.GetSequence() {
		s.summary.Cursor = part.GetEventCursor()
	}
	if !until.Excludes(g.Sequence, *g.Time) {
		s.summary.Time = *g.Time
	}
	return nil
}

func (s *Source) damaged(cause error) error {
	return stopf("generation %d of the backup of catalog %q is damaged: %w; an --until before %s selects an older one, if there is any",
		s.generation.Generation, s.generation.Catalog, cause, s.generation.FirstTime.UTC().Format("2006-01-02T15:04:05Z"))
}

// Advice is empty, or tells the user about a backup in an archive that may be the one they want.
func (s *Source) Advice() string { return s.advice }

// Summary is part of backup.Source.
func (s *Source) Summary() backup.Summary { return s.summary }

// Pieces holds one part at a time in memory.
func (s *Source) Pieces(ctx context.Context) iter.Seq2[*inventoryv1.CopyPiece, error] {
	return func(yield func(*inventoryv1.CopyPiece, error) bool) {
		// The rows report any error.
		rows, _ := s.tx.Query(ctx, "SELECT part, data, checksum FROM inventory.backup_parts WHERE generation = $1 AND part <= $2 ORDER BY part",
			s.generation.Generation, s.lastPart)
		defer rows.Close()
		for rows.Next() {
			pieces, err := s.piecesOf(rows)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, piece := range pieces {
				if !yield(piece, nil) {
					return
				}
			}
		}
		if err := rows.Err(); err != nil {
			yield(nil, err)
		}
	}
}

func (s *Source) piecesOf(row pgx.Row) ([]*inventoryv1.CopyPiece, error) {
	var number int64
	var data, checksum []byte
	if err := row.Scan(&number, &data, &checksum); err != nil {
		return nil, err
	}
	part, err := decodePart(data, checksum)
	if err != nil {
		return nil, s.damaged(fmt.Errorf("part %d: %w", number, err))
	}
	if number == s.lastPart {
		return part.GetPieces()[:s.lastPieces], nil
	}
	return part.GetPieces(), nil
}

// Close ends the snapshot.
func (s *Source) Close() error {
	if s.tx != nil {
		ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
		defer cancel()
		_ = s.tx.Rollback(ctx) // It has written nothing.
	}
	s.pool.Close()
	return nil
}
