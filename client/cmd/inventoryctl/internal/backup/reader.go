package backup

import (
	"context"
	"fmt"
	"iter"
	"sync/atomic"
	"time"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	// idlePause keeps a reader from spinning while the server has no piece for it.
	idlePause = 10 * time.Millisecond
	// cleanupTimeout bounds a call that only frees memory in Redis.
	cleanupTimeout = 2 * time.Second
)

// Reader reads a copy of a live catalog.
type Reader struct {
	api     inventoryv1.InventoryServiceClient
	catalog string
	last    atomic.Pointer[inventoryv1.ReadCopyResponse]
	// unread is set until the pieces of the first response have been yielded.
	unread bool
	bytes  atomic.Int64
}

// StartReader starts a copy. Close it, since Redis keeps every change for it until then.
func StartReader(ctx context.Context, api inventoryv1.InventoryServiceClient, catalog string) (*Reader, error) {
	first, err := api.ReadCopy(ctx, &inventoryv1.ReadCopyRequest{Catalog: catalog})
	if err != nil {
		return nil, err
	}
	r := &Reader{api: api, catalog: catalog, unread: true}
	r.last.Store(first)
	return r, nil
}

// UntilWhole yields the next pieces, until they are the catalog as of one moment.
func (r *Reader) UntilWhole(ctx context.Context) iter.Seq2[*inventoryv1.CopyPiece, error] {
	return r.until(ctx, (*inventoryv1.ReadCopyResponse).GetWhole)
}

// UntilCaughtUp is UntilWhole, and goes on until the copy has every change so far.
func (r *Reader) UntilCaughtUp(ctx context.Context) iter.Seq2[*inventoryv1.CopyPiece, error] {
	return r.until(ctx, func(last *inventoryv1.ReadCopyResponse) bool { return last.GetWhole() && last.GetCaughtUp() })
}

func (r *Reader) until(ctx context.Context, done func(*inventoryv1.ReadCopyResponse) bool) iter.Seq2[*inventoryv1.CopyPiece, error] {
	return func(yield func(*inventoryv1.CopyPiece, error) bool) {
		for {
			response, err := r.next(ctx)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, piece := range response.GetPieces() {
				if r.bytes.Add(int64(len(piece.GetData()))); !yield(piece, nil) {
					return
				}
			}
			if done(response) {
				return
			}
			if len(response.GetPieces()) == 0 {
				time.Sleep(idlePause)
			}
		}
	}
}

func (r *Reader) next(ctx context.Context) (*inventoryv1.ReadCopyResponse, error) {
	last := r.last.Load()
	if r.unread {
		r.unread = false
		return last, nil
	}
	response, err := r.api.ReadCopy(ctx, &inventoryv1.ReadCopyRequest{Catalog: r.catalog, Cursor: last.GetCursor()})
	if err != nil {
		return nil, err
	}
	if response.GetFormat() != last.GetFormat() {
		return nil, fmt.Errorf("the stored format changed from %d to %d during the copy", last.GetFormat(), response.GetFormat())
	}
	r.last.Store(response)
	return response, nil
}

// Summary describes the pieces so far. Its sequence, cursor and time need a whole copy.
func (r *Reader) Summary() Summary {
	last := r.last.Load()
	return Summary{
		Catalog: r.catalog, Format: last.GetFormat(), Bytes: r.bytes.Load(),
		Sequence: last.GetSequence(), Cursor: last.GetEventCursor(), Time: last.GetTime().AsTime(), Acknowledged: last.GetSequence(),
	}
}

// Progress estimates how much has been read, from 0 to 1. Any goroutine may call it.
func (r *Reader) Progress() float64 { return r.last.Load().GetProgress() }

// Close ends the copy, also after ctx has ended.
func (r *Reader) Close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	// If this fails, the server ends the copy when nobody reads it any more.
	_, _ = r.api.ReadCopy(ctx, &inventoryv1.ReadCopyRequest{Catalog: r.catalog, Cursor: r.last.Load().GetCursor(), Close: true})
}
