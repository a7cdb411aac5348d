package client

import (
	"context"
	"iter"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/internal/inventory"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// Release frees a hold's units, or takes a waiter off the list. Releasing one that has already
// ended succeeds. For a sale the error is [ErrWrongState]. An unknown id is recorded as ended, so
// that a Reserve that arrives later takes nothing.
func (c *Catalog) Release(ctx context.Context, id string) (*Reservation, error) {
	return c.ReleaseWithReason(ctx, id, "")
}

// ReleaseWithReason is [Catalog.Release] with a note for the ledger.
func (c *Catalog) ReleaseWithReason(ctx context.Context, id, reason string) (*Reservation, error) {
	request := &inventoryv1.ReleaseRequest{Catalog: c.name, ReservationId: id, Reason: reason}
	response, err := call(ctx, c.client, idempotent, id, c.client.api.Release, request)
	return response.GetReservation(), err
}

// Extend moves a live hold's expiry later, never earlier.
func (c *Catalog) Extend(ctx context.Context, id string, until time.Time) (*Reservation, error) {
	request := &inventoryv1.ExtendRequest{Catalog: c.name, ReservationId: id, ExpireTime: timestamppb.New(until)}
	response, err := call(ctx, c.client, idempotent, id, c.client.api.Extend, request)
	return response.GetReservation(), err
}

// Return describes sold units that come back.
type Return struct {
	ReservationID string
	// RequestID is the retry key. If it is empty the SDK makes one.
	RequestID string
	// Items are the units. None means all that remain sold.
	Items []Item
	// WriteOff removes the units from the total instead of putting them on sale again.
	WriteOff bool
	// Shipped returns only units that were shipped. Without it, unshipped units are returned first.
	Shipped bool
	// Unshipped refuses the return if any of its units have been shipped.
	Unshipped bool
	// Reason is a note for the ledger.
	Reason string
	// EffectiveTime is when the units came back or were written off. The zero time means now. If the
	// shelf was counted since, the sale changes and the units on hand do not.
	EffectiveTime time.Time
}

// ReturnItems puts sold units back, once for each request id. It returns the
// reservation as the first such request left it, and whether this was a repeat.
func (c *Catalog) ReturnItems(ctx context.Context, r Return) (_ *Reservation, replayed bool, _ error) {
	request := &inventoryv1.ReturnItemsRequest{
		Catalog:       c.name,
		ReservationId: r.ReservationID,
		RequestId:     orNewID(r.RequestID),
		Items:         itemMessages(r.Items),
		WriteOff:      r.WriteOff,
		Shipped:       r.Shipped,
		Unshipped:     r.Unshipped,
		Reason:        r.Reason,
		EffectiveTime: timestampOrNil(r.EffectiveTime),
	}
	response, err := call(ctx, c.client, idempotent, request.GetRequestId(), c.client.api.ReturnItems, request)
	return response.GetReservation(), response.GetReplayed(), err
}

// Shipment describes sold units that leave the shelf.
type Shipment struct {
	ReservationID string
	// RequestID is the retry key. If it is empty the SDK makes one.
	RequestID string
	// Items are the units. None means all that remain to ship.
	Items []Item
	// EffectiveTime is when the units left the shelf. The zero time means now. If the shelf was
	// counted since, the sale changes and the units on hand do not.
	EffectiveTime time.Time
}

// ShipItems marks sold units as shipped, once for each request id. It returns the
// reservation as the first such request left it, and whether this was a repeat.
func (c *Catalog) ShipItems(ctx context.Context, s Shipment) (_ *Reservation, replayed bool, _ error) {
	request := &inventoryv1.ShipItemsRequest{
		Catalog:       c.name,
		ReservationId: s.ReservationID,
		RequestId:     orNewID(s.RequestID),
		Items:         itemMessages(s.Items),
		EffectiveTime: timestampOrNil(s.EffectiveTime),
	}
	response, err := call(ctx, c.client, idempotent, request.GetRequestId(), c.client.api.ShipItems, request)
	return response.GetReservation(), response.GetReplayed(), err
}

// GetReservation looks up a reservation. For a waiter, the result includes its place on the list.
func (c *Catalog) GetReservation(ctx context.Context, id string) (*Reservation, error) {
	request := &inventoryv1.GetReservationRequest{Catalog: c.name, ReservationId: id}
	response, err := call(ctx, c.client, readOnly, "", c.client.api.GetReservation, request)
	return response.GetReservation(), err
}

// Filter picks the reservations that match every field that is set.
type Filter struct {
	State State
	Buyer string
	SKU   string
}

// ListReservations yields reservations in no particular order, for support work. A filter by buyer
// uses an index. Other filters scan the whole catalog, and during a sale may yield a reservation
// twice.
func (c *Catalog) ListReservations(ctx context.Context, f Filter) iter.Seq2[*Reservation, error] {
	return pages(func(token string) ([]*Reservation, string, error) {
		request := &inventoryv1.ListReservationsRequest{
			Catalog: c.name, State: f.State, BuyerId: f.Buyer, Sku: f.SKU, PageSize: inventory.MaxPageSize, PageToken: token,
		}
		response, err := call(ctx, c.client, readOnly, "", c.client.api.ListReservations, request)
		return response.GetReservations(), response.GetNextPageToken(), err
	})
}
