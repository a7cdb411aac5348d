package service

import (
	"context"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/inventoryd/inventoryd/internal/api/status"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/ledger"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// ReadEvents streams a catalog's ledger.
func (s *Service) ReadEvents(req *pb.ReadEventsRequest, stream pb.InventoryService_ReadEventsServer) error {
	kinds, err := parseKinds(req.GetKinds())
	catalog, err := parseCatalog(req.GetCatalog(), err, checkRange(req))
	if err != nil {
		return status.Of(err)
	}
	reading := &ledger.Stream{
		Catalog: catalog, Cursor: req.GetCursor(), Follow: req.GetFollow(), Kinds: kinds, AppendCursor: appendCursor,
		After: req.GetAfterSequence(), Until: req.GetUntilSequence(),
		Encode: func(message []byte, event *inventory.Event) []byte {
			return appendEvent(message, eventProto(catalog, event))
		},
		Send: func(message []byte) error { return stream.SendMsg(wire.Encoded(message)) },
	}
	if req.GetFromEnd() {
		reading.FromEnd = func(cursor string) error { return stream.Send(&pb.ReadEventsResponse{Cursor: cursor}) }
	}
	return s.stream(stream.Context(), func(ctx context.Context) error { return s.store.Ledger.Read(ctx, reading) })
}

// checkRange checks where a stream of events is to start and end.
func checkRange(req *pb.ReadEventsRequest) error {
	switch after, until := req.GetAfterSequence(), req.GetUntilSequence(); {
	case req.GetFromEnd() && req.GetCursor() != "":
		return inventory.Invalidf("give cursor or from_end, not both")
	case after != 0 && (req.GetFromEnd() || req.GetCursor() != ""):
		return inventory.Invalidf("after_sequence rules out cursor and from_end")
	case after < 0:
		return inventory.Invalidf("after_sequence must not be negative")
	case until != 0 && until < after:
		return inventory.Invalidf("until_sequence must not be negative or below after_sequence")
	}
	return nil
}

// parseKinds returns the set of some kinds, which is nil if there are none.
func parseKinds(kinds []pb.EventKind) (set map[inventory.EventKind]bool, _ error) {
	for _, kind := range kinds {
		if _, known := pb.EventKind_name[int32(kind)]; !known || kind == 0 {
			return nil, inventory.Invalidf("kinds must be values of EventKind, not %d", kind)
		}
		if set == nil {
			set = map[inventory.EventKind]bool{}
		}
		set[inventory.EventKind(kind)] = true
	}
	return set, nil
}

// appendCursor sets the cursor of an encoded ReadEventsResponse.
func appendCursor(message []byte, cursor string) []byte {
	const cursorField = 2
	return protowire.AppendString(protowire.AppendTag(message, cursorField, protowire.BytesType), cursor)
}

// appendEvent adds an event to an encoded ReadEventsResponse.
func appendEvent(message []byte, event *pb.Event) []byte {
	const eventsField = 1
	size := event.SizeVT()
	message = protowire.AppendVarint(protowire.AppendTag(message, eventsField, protowire.BytesType), uint64(size))
	message = slices.Grow(message, size)[:len(message)+size]
	_, _ = event.MarshalToSizedBufferVT(message) // it fills the end, and fails only for a buffer that is too small
	return message
}

// Audit compares a catalog's ledger with its counters and records.
func (s *Service) Audit(ctx context.Context, req *pb.AuditRequest) (*pb.AuditResponse, error) {
	catalog, err := parseCatalog(req.GetCatalog())
	if err != nil {
		return nil, status.Of(err)
	}
	audit, err := s.store.Ledger.Audit(ctx, catalog)
	return respond(&pb.AuditResponse{
		Consistent: audit.DifferenceCount == 0, Differences: each(audit.Differences, differenceProto), DifferenceCount: audit.DifferenceCount,
		Sequence: audit.Sequence, Events: audit.Events, Skus: audit.SKUs, Reservations: audit.Reservations,
	}, status.OfCall(ctx, err))
}

// CreateReader makes a named position in a ledger.
func (s *Service) CreateReader(ctx context.Context, req *pb.CreateReaderRequest) (*pb.CreateReaderResponse, error) {
	catalog, err := parseCatalog(req.GetCatalog(), inventory.CheckReader(req.GetName()))
	if err != nil {
		return nil, status.Of(err)
	}
	reader, replayed, err := s.store.Ledger.CreateReader(ctx, catalog, req.GetName(), s.config.Actor(ctx), req.GetAcceptPruned())
	return respond(&pb.CreateReaderResponse{Reader: readerProto(&reader), Created: !replayed}, status.OfCall(ctx, err))
}

// AdvanceReader moves a reader forward.
func (s *Service) AdvanceReader(ctx context.Context, req *pb.AdvanceReaderRequest) (*pb.AdvanceReaderResponse, error) {
	catalog, err := parseCatalog(req.GetCatalog(), inventory.CheckReader(req.GetName()))
	if err != nil {
		return nil, status.Of(err)
	}
	reader, err := s.store.Ledger.AdvanceReader(ctx, catalog, req.GetName(), req.GetCursor(), func(owner string) bool {
		return owner == s.config.Actor(ctx) || s.config.IsAdmin(ctx)
	})
	return respond(&pb.AdvanceReaderResponse{Reader: readerProto(&reader)}, status.OfCall(ctx, err))
}

// ListReaders lists a catalog's readers.
func (s *Service) ListReaders(ctx context.Context, req *pb.ListReadersRequest) (*pb.ListReadersResponse, error) {
	catalog, err := parseCatalog(req.GetCatalog())
	if err != nil {
		return nil, status.Of(err)
	}
	readers, err := s.store.Ledger.ListReaders(ctx, catalog)
	return respond(&pb.ListReadersResponse{Readers: each(readers, readerProto)}, status.OfCall(ctx, err))
}

// DeleteReader removes a reader.
func (s *Service) DeleteReader(ctx context.Context, req *pb.DeleteReaderRequest) (*pb.DeleteReaderResponse, error) {
	catalog, err := parseCatalog(req.GetCatalog(), inventory.CheckReader(req.GetName()))
	if err == nil {
		err = s.store.Ledger.DeleteReader(ctx, catalog, req.GetName())
	}
	return respond(&pb.DeleteReaderResponse{}, status.OfCall(ctx, err))
}
