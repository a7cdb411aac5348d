package pgsync

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// rows holds new rows in the binary format of COPY, encoded ahead of time. pgx's CopyFrom boxes
// every value, and encodes while PostgreSQL waits.
type rows []byte

var bigEndian = binary.BigEndian

// row starts a row of a table. A value for each column must follow.
func (r rows) row(of *table) rows { return bigEndian.AppendUint16(r, uint16(len(of.columns))) }

func (r rows) word(n int) rows { return bigEndian.AppendUint32(r, uint32(n)) }

func (r rows) null() rows { return r.word(-1) }

func (r rows) integer(n int) rows { return r.word(4).word(n) }

// position appends a number that counts from 1, or NULL for zero.
func (r rows) position(n int32) rows {
	if n == 0 {
		return r.null()
	}
	return r.integer(int(n))
}

func (r rows) bigint(n int64) rows { return bigEndian.AppendUint64(r.word(8), uint64(n)) }

func (r rows) boolean(set bool) rows {
	if set {
		return append(r.word(1), 1)
	}
	return append(r.word(1), 0)
}

// text appends a string, or NULL for the empty one.
func (r rows) text(s string) rows {
	if s == "" {
		return r.null()
	}
	return append(r.word(len(s)), s...)
}

// texts appends a list of strings, or NULL for an empty one.
func (r rows) texts(list []string) rows {
	if len(list) == 0 {
		return r.null()
	}
	const dimensions, nulls, firstIndex = 1, 0, 1
	array := rows{}.word(dimensions).word(nulls).word(pgtype.TextOID).word(len(list)).word(firstIndex)
	for _, s := range list {
		array = array.text(s)
	}
	return append(r.word(len(array)), array...)
}

// jsonb appends a document, or NULL if there is none.
func (r rows) jsonb(document []byte) rows {
	if document == nil {
		return r.null()
	}
	const version = 1
	return append(append(r.word(1+len(document)), version), document...)
}

// time appends a time, or NULL for one that is unset.
func (r rows) time(t *timestamppb.Timestamp) rows {
	if t == nil {
		return r.null()
	}
	const year2000 = 946_684_800
	return r.bigint((t.GetSeconds()-year2000)*1e6 + int64(t.GetNanos())/1e3)
}

// table names a table and its columns, in the order in which rows give their values.
type table struct {
	name    string
	columns []string
}

func (t *table) copy(ctx context.Context, tx pgx.Tx, data rows) error {
	if len(data) == 0 {
		return nil
	}
	const header, trailer = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00", "\xff\xff"
	source := io.MultiReader(strings.NewReader(header), bytes.NewReader(data), strings.NewReader(trailer))
	_, err := tx.Conn().PgConn().CopyFrom(ctx, source, "COPY inventory."+t.name+" ("+strings.Join(t.columns, ", ")+") FROM STDIN BINARY")
	return err
}
