package service

import (
	"cmp"
	"context"

	"github.com/inventoryd/inventoryd/internal/api/status"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store"
	"github.com/inventoryd/inventoryd/internal/store/format"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// FreezeCatalog freezes a catalog on purpose, or because a reader has noticed a loss.
func (s *Service) FreezeCatalog(ctx context.Context, req *pb.FreezeCatalogRequest) (*pb.FreezeCatalogResponse, error) {
	catalog, err := parseCatalog(req.GetCatalog(), inventory.CheckReason(req.GetReason()))
	if err != nil {
		return nil, status.Of(err)
	}
	var frozen bool
	if note := s.note(ctx, req.GetReason()); req.GetLostCursor() == "" {
		frozen, err = s.store.FreezeCatalog(ctx, catalog, note)
	} else {
		frozen, err = s.store.ReportLoss(ctx, catalog, req.GetLostCursor(), note)
	}
	return respond(&pb.FreezeCatalogResponse{Frozen: frozen}, status.OfCall(ctx, err))
}

// ThawCatalog lifts a freeze.
func (s *Service) ThawCatalog(ctx context.Context, req *pb.ThawCatalogRequest) (*pb.ThawCatalogResponse, error) {
	catalog, err := parseCatalog(req.GetCatalog(), inventory.CheckReason(req.GetReason()))
	if err != nil {
		return nil, status.Of(err)
	}
	thawed, err := s.store.ThawCatalog(ctx, catalog, req.GetForce(), s.note(ctx, req.GetReason()))
	return respond(&pb.ThawCatalogResponse{Thawed: thawed}, status.OfCall(ctx, err))
}

// SealCatalog makes a catalog that has moved refuse every write.
func (s *Service) SealCatalog(ctx context.Context, req *pb.SealCatalogRequest) (*pb.SealCatalogResponse, error) {
	catalog, err := parseCatalog(req.GetCatalog(), inventory.CheckMovedTo(req.GetMovedTo()))
	if err == nil {
		err = s.store.SealCatalog(ctx, catalog, req.GetMovedTo(), s.note(ctx, "moved to "+req.GetMovedTo()))
	}
	return respond(&pb.SealCatalogResponse{}, status.OfCall(ctx, err))
}

// CheckCursor says what became of an event and its catalog.
func (s *Service) CheckCursor(ctx context.Context, req *pb.CheckCursorRequest) (*pb.CheckCursorResponse, error) {
	catalog, err := parseCatalog(req.GetCatalog())
	if err != nil {
		return nil, status.Of(err)
	}
	check, err := s.store.CheckCursor(ctx, catalog, req.GetCursor())
	response := &pb.CheckCursorResponse{
		State: pb.CursorState(check.State), Exists: check.Exists, Deletion: noteProto(check.Deletion), DeletedAfter: check.DeletedAfter,
	}
	if check.Catalog.Name != "" {
		response.Catalog = catalogProto(&check.Catalog)
	}
	return respond(response, status.OfCall(ctx, err))
}

// ReadCopy reads the next pieces of a copy of a catalog.
func (s *Service) ReadCopy(ctx context.Context, req *pb.ReadCopyRequest) (*pb.ReadCopyResponse, error) {
	catalog, err := parseCatalog(req.GetCatalog())
	if err != nil {
		return nil, status.Of(err)
	}
	if req.GetClose() {
		return respond(&pb.ReadCopyResponse{}, status.OfCall(ctx, s.store.CloseCopy(ctx, catalog, req.GetCursor())))
	}
	read, err := s.store.ReadCopy(ctx, catalog, req.GetCursor())
	if err != nil {
		return nil, status.OfCall(ctx, err)
	}
	return &pb.ReadCopyResponse{
		Pieces: each(read.Pieces, pieceProto), Cursor: read.Cursor, Format: format.CopyFormat(), Whole: read.Whole, Sequence: read.Sequence,
		EventCursor: read.EventCursor, Time: timeProto(read.Time), CaughtUp: read.CaughtUp, Position: read.Position, Progress: read.Progress,
	}, nil
}

func checkRestoreID(id string) error { return inventory.CheckText("restore_id", id) }

// WriteCopy loads the next part of a copy beside its catalog.
func (s *Service) WriteCopy(ctx context.Context, req *pb.WriteCopyRequest) (*pb.WriteCopyResponse, error) {
	catalog, err := parseCatalog(req.GetCatalog(),
		checkRestoreID(req.GetRestoreId()), inventory.CheckCount("part", req.GetPart(), 0), inventory.CheckReason(req.GetReason()))
	switch {
	case err != nil:
	case req.GetDiscard():
		err = s.store.DiscardCopy(ctx, catalog, req.GetRestoreId())
	default:
		err = s.store.WriteCopy(ctx, catalog, &inventory.CopyPart{
			RestoreID: req.GetRestoreId(), Number: req.GetPart(), Data: string(req.GetData()),
			Format: req.GetFormat(), Note: s.note(ctx, cmp.Or(req.GetReason(), "restored from a copy")), Move: req.GetMove(),
		})
	}
	return respond(&pb.WriteCopyResponse{}, status.OfCall(ctx, err))
}

// PrepareRestore carries over to a loaded copy what only its catalog has.
func (s *Service) PrepareRestore(req *pb.PrepareRestoreRequest, stream pb.InventoryService_PrepareRestoreServer) error {
	until, badTime := parseTime("until_time", req.GetUntilTime())
	catalog, err := parseCatalog(req.GetCatalog(), checkRestoreID(req.GetRestoreId()), badTime)
	if err == nil && (req.GetUntilSequence() < 0 || req.GetAcknowledgedSequence() < 0) {
		err = inventory.Invalidf("until_sequence and acknowledged_sequence must not be negative")
	}
	if err != nil {
		return status.Of(err)
	}
	preparation := &store.Preparation{
		RestoreID: req.GetRestoreId(), Until: inventory.Until{Sequence: req.UntilSequence, Time: until}, Acknowledged: req.GetAcknowledgedSequence(),
		StayFrozen: req.GetStayFrozen(),
		Report: func(p *inventory.RestoreProgress) error {
			return stream.Send(&pb.PrepareRestoreResponse{
				Sequence: p.Sequence, OwnEvents: p.OwnEvents, CheckedEvents: p.CheckedEvents, CarriedOrders: p.CarriedOrders,
				LeftOut: each(p.LeftOut, func(l *inventory.LeftOut) *pb.LeftOut {
					return &pb.LeftOut{Event: eventProto(catalog, l.Event), Cause: l.Cause}
				}),
			})
		},
	}
	return s.stream(stream.Context(), func(ctx context.Context) error { return s.store.PrepareRestore(ctx, catalog, preparation) })
}

// FinishRestore puts a prepared copy in its catalog's place.
func (s *Service) FinishRestore(ctx context.Context, req *pb.FinishRestoreRequest) (*pb.FinishRestoreResponse, error) {
	catalog, err := parseCatalog(req.GetCatalog(), checkRestoreID(req.GetRestoreId()))
	if err != nil {
		return nil, status.Of(err)
	}
	restored, err := s.store.FinishRestore(ctx, catalog, req.GetRestoreId())
	return respond(&pb.FinishRestoreResponse{Catalog: catalogProto(&restored)}, status.OfCall(ctx, err))
}

func pieceProto(p *inventory.CopyPiece) *pb.CopyPiece {
	return &pb.CopyPiece{Data: []byte(p.Data), Whole: p.Whole, Sequence: p.Sequence, Time: timeProto(p.Time)}
}

func noteProto(act inventory.Act) *pb.Note {
	if act.Time == 0 {
		return nil
	}
	return &pb.Note{Time: timeProto(act.Time), Actor: act.Actor, Reason: act.Reason}
}

func freezeProto(f *inventory.Freeze) *pb.Freeze {
	if f == nil {
		return nil
	}
	return &pb.Freeze{
		Note: noteProto(f.Act), MovedTo: f.MovedTo, MissingEvents: f.Loss.Missing(), MissingAfter: f.Loss.Kept, MissingSince: timeProto(f.Loss.Since),
	}
}
