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

// Load puts a copy in a catalog's place. Call Write once or more, then Prepare and Finish, and
// in any case Close.
type Load struct {
	API     inventoryv1.InventoryServiceClient
	Catalog string
	Format  int32
	Reason  string
	// Move says that the copy comes from the deployment that has sold the catalog until now.
	Move bool

	id       string
	parts    int64
	frozenAt time.Time
	finished bool
	written  atomic.Int64
}

// Write sends pieces, and returns once the server has them all. The first part freezes the catalog.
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
	request := &inventoryv1.WriteCopyRequest{Catalog: l.Catalog, RestoreId: l.id, Part: l.parts, Data: data}
	if l.parts == 0 {
		l.id = client.NewID()
		request.RestoreId, request.Format, request.Reason, request.Move = l.id, l.Format, l.Reason, l.Move
	}
	if _, err := l.API.WriteCopy(ctx, request); err != nil {
		return err
	}
	if l.parts++; l.parts == 1 {
		l.frozenAt = time.Now()
	}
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
	request := &inventoryv1.PrepareRestoreRequest{Catalog: l.Catalog, RestoreId: l.id, UntilSequence: until.Sequence, AcknowledgedSequence: acknowledged}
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
		select {
		case <-time.After(time.Until(l.frozenAt.Add(reportingTime))):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	response, err := l.API.FinishRestore(ctx, &inventoryv1.FinishRestoreRequest{Catalog: l.Catalog, RestoreId: l.id})
	l.finished = err == nil
	return response.GetCatalog(), err
}

// Close discards a load that has not finished, also after ctx has ended. The catalog stays frozen.
func (l *Load) Close(ctx context.Context) {
	if l.id == "" || l.finished {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	// If this fails, the next load discards it.
	_, _ = l.API.WriteCopy(ctx, &inventoryv1.WriteCopyRequest{Catalog: l.Catalog, RestoreId: l.id, Discard: true})
}
