package backup

import (
	"context"
	"errors"
	"io"
	"iter"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	partBytes = 2 << 20
	// partsAhead is how many parts are kept ready while one is sent.
	partsAhead = 2
	// reportingTime is how long the replicas need, after a freeze, to report the events that they
	// have acknowledged.
	reportingTime = 3 * time.Second
)

// Load puts a copy in a catalog's place. Call Begin, Write once or more, then Prepare and Finish,
// and in any case Close.
type Load struct {
	API     inventoryv1.InventoryServiceClient
	Catalog string
	Format  int32
	Reason  string
	// Move says that the copy comes from the deployment that has sold the catalog until now.
	Move bool
	// StayFrozen leaves the catalog frozen even if nothing is known to be missing.
	StayFrozen bool

	id       string
	parts    int64
	frozenAt time.Time
	// finishing is set once the copy may have taken the catalog's place, and ended once nothing is left to discard.
	finishing, ended bool
	written          atomic.Int64
}

// Begin freezes the catalog. It sends a first part that is empty, so that a refusal comes at once.
func (l *Load) Begin(ctx context.Context) error {
	l.id, l.parts = client.NewID(), 1
	_, err := l.API.WriteCopy(ctx, &inventoryv1.WriteCopyRequest{Catalog: l.Catalog, RestoreId: l.id, Format: l.Format, Reason: l.Reason, Move: l.Move})
	l.frozenAt = time.Now()
	return err
}

// Write sends pieces, and returns once the server has them all.
func (l *Load) Write(ctx context.Context, pieces iter.Seq2[*inventoryv1.CopyPiece, error]) error {
	group, sending := errgroup.WithContext(ctx)
	parts := make(chan []byte, partsAhead)
	group.Go(func() error {
		for data := range parts {
			if err := l.send(sending, data); err != nil {
				return err
			}
		}
		return nil
	})
	group.Go(func() error {
		defer close(parts)
		return cut(pieces, func(data []byte) error {
			select {
			case parts <- data:
				return nil
			case <-sending.Done():
				return sending.Err()
			}
		})
	})
	return group.Wait()
}

// cut joins the pieces' data, and passes it on in parts.
func cut(pieces iter.Seq2[*inventoryv1.CopyPiece, error], emit func([]byte) error) error {
	var part []byte
	for piece, err := range pieces {
		if err != nil {
			return err
		}
		for data := piece.GetData(); len(data) > 0; {
			if part == nil {
				part = make([]byte, 0, partBytes)
			}
			n := min(len(data), partBytes-len(part))
			if part, data = append(part, data[:n]...), data[n:]; len(part) == partBytes {
				if err := emit(part); err != nil {
					return err
				}
				part = nil
			}
		}
	}
	if part == nil {
		return nil
	}
	return emit(part)
}

func (l *Load) send(ctx context.Context, data []byte) error {
	if _, err := l.API.WriteCopy(ctx, &inventoryv1.WriteCopyRequest{Catalog: l.Catalog, RestoreId: l.id, Part: l.parts, Data: data}); err != nil {
		return err
	}
	l.parts++
	l.written.Add(int64(len(data)))
	return nil
}

// Written returns how many bytes the server has taken. Any goroutine may call it.
func (l *Load) Written() int64 { return l.written.Load() }

// Prepare undoes the events after until, and carries over the orders that only the catalog has. It
// passes each of the server's reports to report.
func (l *Load) Prepare(ctx context.Context, until Until, acknowledged int64, report func(*inventoryv1.PrepareRestoreResponse) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request := &inventoryv1.PrepareRestoreRequest{
		Catalog: l.Catalog, RestoreId: l.id, UntilSequence: until.Sequence, AcknowledgedSequence: acknowledged, StayFrozen: l.StayFrozen,
	}
	if !until.Time.IsZero() {
		request.UntilTime = timestamppb.New(until.Time)
	}
	stream, err := l.API.PrepareRestore(ctx, request)
	for err == nil {
		var response *inventoryv1.PrepareRestoreResponse
		if response, err = stream.Recv(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = report(response)
		}
	}
	return err
}

// Finish puts the copy in the catalog's place, and returns the catalog.
func (l *Load) Finish(ctx context.Context) (*client.CatalogInfo, error) {
	if !l.Move {
		if err := l.awaitReports(ctx); err != nil {
			return nil, err
		}
	}
	l.finishing = true
	response, err := l.API.FinishRestore(ctx, &inventoryv1.FinishRestoreRequest{Catalog: l.Catalog, RestoreId: l.id})
	l.ended = err == nil
	return response.GetCatalog(), err
}

// awaitReports must come before a thaw, after which no replica reports an earlier loss.
func (l *Load) awaitReports(ctx context.Context) error {
	select {
	case <-time.After(time.Until(l.frozenAt.Add(reportingTime))):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Undo tries to lift the freeze of a load that has failed, also after ctx has ended. It is for a
// catalog that was not frozen before. It does nothing if another load has begun, or events are missing.
func (l *Load) Undo(ctx context.Context) {
	if l.id == "" || l.finishing {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reportingTime+2*cleanupTimeout)
	defer cancel()
	// A repeat of a part gets as far as Redis's memory only while the loaded copy is this load's.
	_, err := l.API.WriteCopy(ctx, &inventoryv1.WriteCopyRequest{Catalog: l.Catalog, RestoreId: l.id, Part: 1})
	if e, ok := errors.AsType[*client.Error](err); err != nil && (!ok || e.Reason != inventoryv1.ErrorReason_ERROR_REASON_STORE_FULL) {
		return
	}
	if l.Close(ctx); l.awaitReports(ctx) != nil {
		return
	}
	check, err := l.API.CheckCursor(ctx, &inventoryv1.CheckCursorRequest{Catalog: l.Catalog})
	if freeze := check.GetCatalog().GetFreeze(); err == nil && freeze.GetMissingEvents() == 0 && freeze.GetNote().GetReason() == l.Reason {
		_, _ = l.API.ThawCatalog(ctx, &inventoryv1.ThawCatalogRequest{Catalog: l.Catalog, Reason: "not finished"}) // It stays frozen otherwise.
	}
}

// Close discards a load that has not finished, also after ctx has ended. It lifts no freeze.
func (l *Load) Close(ctx context.Context) {
	if l.id == "" || l.ended {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	l.ended = true
	// If this fails, the next load discards it.
	_, _ = l.API.WriteCopy(ctx, &inventoryv1.WriteCopyRequest{Catalog: l.Catalog, RestoreId: l.id, Discard: true})
}
