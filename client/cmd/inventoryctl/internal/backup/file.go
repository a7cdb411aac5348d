package backup

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/encoding/protodelim"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// The layout of a file is stored data, and docs/recovery.md describes it. A change needs a new
// version, and the earlier ones must still open.
const (
	magic     = "inventoryd backup "
	firstLine = magic + "1\n"
	// tailBytes is the length of the summary, and the checksum.
	tailBytes = 4 + sha256.Size

	maxSummaryBytes = 64 << 10
	maxPieceBytes   = 64 << 20
	maxWindowBytes  = 64 << 20
)

// The reasons for which a file is refused.
var (
	ErrNotBackup = errors.New("is not a backup of inventoryd")
	ErrDamaged   = errors.New("is cut short or damaged")
	ErrTooNew    = errors.New("is damaged, or needs a newer inventoryctl")
)

// storedSummary is a Summary as a file has it.
type storedSummary struct {
	Catalog  string    `json:"catalog"`
	Format   int32     `json:"format"`
	Bytes    int64     `json:"bytes"`
	Sequence int64     `json:"sequence"`
	Cursor   string    `json:"cursor"`
	Time     time.Time `json:"time"`
}

// encode writes a file. It asks for the summary once the pieces have ended.
func encode(w io.Writer, pieces iter.Seq2[*inventoryv1.CopyPiece, error], summary func() Summary) error {
	checksum := sha256.New()
	summed := io.MultiWriter(w, checksum)
	if _, err := io.WriteString(summed, firstLine); err != nil {
		return err
	}
	out := bufio.NewWriterSize(summed, 1<<20)
	// A backup may share its processors with the sale, so it takes little of them.
	body, err := zstd.NewWriter(out, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	for piece, err := range pieces {
		if err == nil {
			_, err = protodelim.MarshalTo(body, piece)
		}
		if err != nil {
			return err
		}
	}
	if err := body.Close(); err != nil {
		return err
	}
	s := summary()
	text, err := json.Marshal(storedSummary{Catalog: s.Catalog, Format: s.Format, Bytes: s.Bytes, Sequence: s.Sequence, Cursor: s.Cursor, Time: s.Time})
	if err != nil {
		return err
	}
	_, _ = out.Write(binary.BigEndian.AppendUint32(text, uint32(len(text)))) // Flush reports any error.
	if err := out.Flush(); err != nil {
		return err
	}
	_, err = w.Write(checksum.Sum(nil))
	return err
}

// file is a Source.
type file struct {
	*os.File
	summary   Summary
	bodyBytes int64
}

// Open reads a whole file once, and returns it only if its checksum is right.
func Open(path string) (Source, error) {
	// Opening a pipe would wait for a writer, and it could not be read twice.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s %w: it is not a plain file", path, ErrNotBackup)
	}
	opened, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f := &file{File: opened}
	if err := f.verify(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *file) refuse(why error) error { return fmt.Errorf("%s %w", f.Name(), why) }

func (f *file) verify() error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	head, err := f.bytesAt(0, min(info.Size(), int64(len(firstLine))))
	room := info.Size() - int64(len(firstLine)) - tailBytes
	switch {
	case err != nil:
		return err
	case strings.HasPrefix(firstLine, string(head)):
	case strings.HasPrefix(string(head), magic):
		return f.refuse(ErrTooNew)
	default:
		return f.refuse(ErrNotBackup)
	}
	if room < 0 {
		return f.refuse(ErrDamaged)
	}
	checksum := sha256.New()
	if _, err := io.Copy(checksum, io.NewSectionReader(f, 0, info.Size()-sha256.Size)); err != nil {
		return err
	}
	tail, err := f.bytesAt(info.Size()-tailBytes, tailBytes)
	if err != nil {
		return err
	}
	summaryBytes := int64(binary.BigEndian.Uint32(tail))
	if !bytes.Equal(tail[4:], checksum.Sum(nil)) || summaryBytes > min(room, maxSummaryBytes) {
		return f.refuse(ErrDamaged)
	}
	f.bodyBytes = room - summaryBytes
	return f.readSummary(summaryBytes)
}

func (f *file) readSummary(size int64) error {
	text, err := f.bytesAt(int64(len(firstLine))+f.bodyBytes, size)
	if err != nil {
		return err
	}
	var s storedSummary
	if json.Unmarshal(text, &s) != nil {
		return f.refuse(ErrDamaged)
	}
	f.summary = Summary{Catalog: s.Catalog, Format: s.Format, Bytes: s.Bytes, Sequence: s.Sequence, Cursor: s.Cursor, Time: s.Time, Acknowledged: s.Sequence}
	return nil
}

func (f *file) bytesAt(offset, size int64) ([]byte, error) {
	data := make([]byte, size)
	_, err := f.ReadAt(data, offset)
	return data, err
}

func (f *file) Summary() Summary { return f.summary }

// Pieces checks what it reads once more, since the file may have changed after it was opened.
func (f *file) Pieces(ctx context.Context) iter.Seq2[*inventoryv1.CopyPiece, error] {
	return func(yield func(*inventoryv1.CopyPiece, error) bool) {
		section := io.NewSectionReader(f, int64(len(firstLine)), f.bodyBytes)
		body, err := zstd.NewReader(section, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes))
		if err != nil {
			yield(nil, err)
			return
		}
		defer body.Close()
		in, left := bufio.NewReader(body), f.summary.Bytes
		for ctx.Err() == nil {
			piece := new(inventoryv1.CopyPiece)
			err := protodelim.UnmarshalOptions{MaxSize: maxPieceBytes}.UnmarshalFrom(in, piece)
			if left -= int64(len(piece.GetData())); errors.Is(err, io.EOF) && left == 0 {
				return
			} else if err != nil || left < 0 {
				yield(nil, errors.Join(f.refuse(ErrDamaged), err))
				return
			}
			if !yield(piece, nil) {
				return
			}
		}
		yield(nil, ctx.Err())
	}
}
