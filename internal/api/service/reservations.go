package service

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/internal/api/status"
	"github.com/inventoryd/inventoryd/internal/inventory"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// Release gives a hold's units back.
func (s *Service) Release(ctx context.Context, req *pb.ReleaseRequest) (*pb.ReleaseResponse, error) {
	var note inventory.Note
	if req.GetReason() != "" { // a checkout's own releases share their form in the ledger
		note = s.note(ctx, req.GetReason())
	}
	r, err := onReservation(ctx, req, func(ctx context.Context, catalog, id string) (inventory.Reservation, error) {
		return s.store.Release(ctx, catalog, id, note)
	}, inventory.CheckReason(note.Reason))
	return respond(&pb.ReleaseResponse{Reservation: r}, err)
}

// Extend moves a live hold's expiry later.
func (s *Service) Extend(ctx context.Context, req *pb.ExtendRequest) (*pb.ExtendResponse, error) {
	expires, err := parseTime("expire_time", req.GetExpireTime())
	if req.GetExpireTime() == nil {
		err = inventory.Invalidf("expire_time is required")
	}
	r, err := onReservation(ctx, req, func(ctx context.Context, catalog, id string) (inventory.Reservation, error) {
		return s.store.Extend(ctx, catalog, id, expires)
	}, err)
	return respond(&pb.ExtendResponse{Reservation: r}, err)
}

// ReturnItems puts sold units back.
func (s *Service) ReturnItems(ctx context.Context, req *pb.ReturnItemsRequest) (*pb.ReturnItemsResponse, error) {
	m := &inventory.Movement{Note: s.note(ctx, req.GetReason()), WriteOff: req.GetWriteOff(), Shipped: req.GetShipped(), Unshipped: req.GetUnshipped()}
	if m.Shipped && m.Unshipped {
		return nil, status.Of(inventory.Invalidf("set shipped or unshipped, not both"))
	}
	r, replayed, err := onMovement(ctx, req, m, true, s.store.ReturnItems)
	return respond(&pb.ReturnItemsResponse{Reservation: r, Replayed: replayed}, err)
}

// ShipItems marks sold units as gone from the shelf.
func (s *Service) ShipItems(ctx context.Context, req *pb.ShipItemsRequest) (*pb.ShipItemsResponse, error) {
	r, replayed, err := onMovement(ctx, req, &inventory.Movement{Note: s.note(ctx, "")}, false, s.store.ShipItems)
	return respond(&pb.ShipItemsResponse{Reservation: r, Replayed: replayed}, err)
}

type movementRequest interface {
	reservationRequest
	GetRequestId() string
	GetItems() []*pb.Item
	GetEffectiveTime() *timestamppb.Timestamp
}

// onMovement fills in the rest of a movement from its request, and runs act if it is valid.
func onMovement(ctx context.Context, req movementRequest, m *inventory.Movement, seatsAllowed bool,
	act func(context.Context, string, *inventory.Movement) (inventory.Reservation, bool, error),
) (_ *pb.Reservation, replayed bool, _ error) {
	var badItems, badTime error
	m.Effective, badTime = parseShelfTime("effective_time", req.GetEffectiveTime())
	m.ID, m.RequestID = req.GetReservationId(), req.GetRequestId()
	m.Items, badItems = inventory.MergeUnits("items", newItems(req.GetItems()), seatsAllowed)
	r, err := onReservation(ctx, req, func(ctx context.Context, catalog, _ string) (r inventory.Reservation, err error) {
		r, replayed, err = act(ctx, catalog, m)
		return r, err
	}, inventory.CheckText("request_id", m.RequestID), badItems, badTime, inventory.CheckReason(m.Note.Reason))
	return r, replayed, err
}

// GetReservation looks up a reservation.
func (s *Service) GetReservation(ctx context.Context, req *pb.GetReservationRequest) (*pb.GetReservationResponse, error) {
	var ahead *int64
	r, err := onReservation(ctx, req, func(ctx context.Context, catalog, id string) (r inventory.Reservation, err error) {
		r, ahead, err = s.store.GetReservation(ctx, catalog, id)
		return r, err
	})
	if err == nil {
		r.Ahead = ahead
	}
	return respond(&pb.GetReservationResponse{Reservation: r}, err)
}

// ListReservations finds the reservations that pass a filter.
func (s *Service) ListReservations(ctx context.Context, req *pb.ListReservationsRequest) (*pb.ListReservationsResponse, error) {
	filter := inventory.Filter{State: inventory.State(req.GetState()), Buyer: req.GetBuyerId(), SKU: req.GetSku()}
	page, err := parsePage(req.GetPageSize(), req.GetPageToken())
	if filter.State < 0 || filter.State > inventory.StateWaiting {
		err = inventory.Invalidf("state must be a value of State, not %d", req.GetState())
	}
	catalog, err := parseCatalog(req.GetCatalog(), err,
		inventory.CheckOptionalText("buyer_id", filter.Buyer), inventory.CheckOptionalText("sku", filter.SKU))
	if err != nil {
		return nil, status.Of(err)
	}
	found, next, err := s.store.ListReservations(ctx, catalog, filter, page)
	return respond(&pb.ListReservationsResponse{Reservations: each(found, reservationProto), NextPageToken: next}, status.OfCall(ctx, err))
}

type reservationRequest interface {
	GetCatalog() string
	GetReservationId() string
}

// onReservation runs act if the request's catalog and id are valid and its other checks passed.
func onReservation(ctx context.Context, req reservationRequest,
	act func(ctx context.Context, catalog, id string) (inventory.Reservation, error), checks ...error,
) (*pb.Reservation, error) {
	catalog, err := parseCatalog(req.GetCatalog(), checkID(req.GetReservationId()), cmp.Or(checks...))
	if err != nil {
		return nil, status.Of(err)
	}
	r, err := act(ctx, catalog, req.GetReservationId())
	if err != nil {
		return nil, status.OfCall(ctx, err)
	}
	return reservationProto(&r), nil
}
