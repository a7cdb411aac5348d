// Package backup writes copies of catalogs to files, and puts copies back.
package backup

import (
	"context"
	"iter"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/internal/store/format"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// Source is a stored copy of one catalog: a file, or what sync keeps in PostgreSQL.
type Source interface {
	Summary() Summary
	// Pieces yields the copy from its start. Its last piece is whole.
	Pieces(ctx context.Context) iter.Seq2[*inventoryv1.CopyPiece, error]
	Close() error
}

// Summary describes a copy as of its last piece.
type Summary struct {
	Catalog string
	// Format is the stored format of the pieces' data, and Bytes their size.
	Format int32
	Bytes  int64
	// Sequence and Cursor are those of its latest event. It has every change up to Time.
	Sequence int64
	Cursor   string
	Time     time.Time
	// Acknowledged is the latest event that the source knows of, which may be later than the copy's.
	Acknowledged int64
}

// CursorIn returns the cursor that the copy's latest event has once it is restored under a name.
func (s Summary) CursorIn(catalog string) string {
	at, err := format.DecodeCursor(s.Catalog, s.Cursor)
	if err != nil {
		return "" // A copy that ends at an earlier point may have no cursor.
	}
	return format.CursorAt(catalog, at.Sequence, at.Time).String()
}

// Until is the point at which a restore ends. The zero value is the end of the copy.
type Until struct {
	Sequence *int64
	Time     time.Time
}

// Excludes reports whether a sequence and its time come after the point.
func (u Until) Excludes(sequence int64, at time.Time) bool {
	return u.Sequence != nil && sequence > *u.Sequence || !u.Time.IsZero() && at.After(u.Time)
}

// FollowsRestore reports whether a restore that finished has left this freeze. A reader that has the
// events which it undid or replaced reports them as missing, although nothing was lost.
func FollowsRestore(f *inventoryv1.Freeze) bool {
	return strings.HasPrefix(f.GetNote().GetReason(), "restored ")
}
