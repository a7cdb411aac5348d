package service

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/internal/api/status"
	"github.com/inventoryd/inventoryd/internal/inventory"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file turns domain values into messages. The enums of both have the same numbers.

func timeProto(t inventory.Time) *timestamppb.Timestamp {
	if t == 0 {
		return nil
	}
	return &timestamppb.Timestamp{Seconds: int64(t / 1000), Nanos: int32(t%1000) * 1e6}
}

func durationProto(d time.Duration) *durationpb.Duration {
	if d == 0 {
		return nil
	}
	return durationpb.New(d)
}

func rulesProto(r inventory.Rules) *pb.Rules {
	if r == (inventory.Rules{}) {
		return nil
	}
	return &pb.Rules{
		PerBuyerLimit: r.PerBuyerLimit, OpenTime: timeProto(r.Open), CloseTime: timeProto(r.Close), Paused: r.Paused,
		MinPerOrder: r.MinPerOrder, MaxPerOrder: r.MaxPerOrder,
	}
}

func stockProto(s *inventory.Stock) *pb.Stock {
	return &pb.Stock{
		Sku: s.SKU, Total: s.Total, Available: s.Available, Held: s.Held, Sold: s.Sold, Shortfall: s.Shortfall(), Rules: rulesProto(s.Rules),
		DrawsFrom: each(s.Pools, itemProto), Waiting: s.Waiting, Shipped: s.Shipped, OnHand: s.OnHand(), Seated: s.Seated,
	}
}

func catalogProto(c *inventory.Catalog) *pb.Catalog {
	catalog := &pb.Catalog{Name: c.Name, Rules: rulesProto(c.Rules), Frozen: c.Frozen, Sequence: c.Sequence, ReaderLag: c.ReaderLag}
	catalog.Retention, catalog.SaleRetention = durationProto(c.Retention), durationProto(c.SaleRetention)
	catalog.Freeze, catalog.CopyPosition = freezeProto(c.Freeze), c.CopyPosition
	if t := c.Totals; t != nil {
		catalog.Totals = &pb.Totals{Available: t.Available, Held: t.Held, Sold: t.Sold, Waiting: t.Waiting}
	}
	if c.Err != nil {
		catalog.Error = status.OfEntry(c.Err, false)
	}
	return catalog
}

func itemProto(item *inventory.Item) *pb.Item {
	return &pb.Item{Sku: item.SKU, Quantity: item.Quantity, Alternatives: item.Alternatives, Split: item.Split, Seats: each(item.Seats, seatProto)}
}

func seatProto(seat *inventory.Seat) *pb.Seat {
	return &pb.Seat{Row: seat.Row, Number: seat.Number, Label: seat.Label}
}

func rowProto(row *inventory.RowMap) *pb.RowMap {
	return &pb.RowMap{Index: row.Index, Name: row.Name, Seats: row.Seats, Free: row.Free, Labels: row.Labels, Aisles: row.Aisles}
}

func reservationProto(r *inventory.Reservation) *pb.Reservation {
	return new(reservationWriter).write(r, &pb.Reservation{})
}

// responseBytes bounds the reservations in a batch's response that may be much larger than their requests.
const responseBytes = 3 << 20

var errResponseFull = inventory.Errorf(inventory.ReasonResponseFull, "the response had no room for this reservation; send its request again")

// reservationWriter fills in messages. The reservations of a batch are much alike,
// so each shares with those just before it the parts that are the same.
type reservationWriter struct {
	created, expires conversionCache[inventory.Time, *timestamppb.Timestamp]
	carts            conversionCache[line, []*pb.Item]
}

type line struct {
	sku      string
	quantity int64
}

// conversionCache remembers the last few conversions.
type conversionCache[From comparable, To any] struct {
	from [8]From
	to   [8]To
	next int
}

func (r *conversionCache[From, To]) get(from From, convert func(From) To) To {
	for i := range min(r.next, len(r.from)) {
		if r.from[i] == from {
			return r.to[i]
		}
	}
	at := r.next % len(r.from)
	r.from[at], r.to[at] = from, convert(from)
	r.next++
	return r.to[at]
}

func (w *reservationWriter) write(r *inventory.Reservation, into *pb.Reservation) *pb.Reservation {
	into.ReservationId, into.State, into.BuyerId, into.Metadata = r.ID, pb.State(r.State), r.Buyer, r.Metadata
	into.FromHold, into.Override = r.FromHold, r.Override
	into.Returned, into.Shipped = each(r.Returned, itemProto), each(r.Shipped, itemProto)
	into.CreateTime, into.ExpireTime = w.created.get(r.Created, timeProto), w.expires.get(r.Expires, timeProto)
	if len(r.Items) == 1 && r.Items[0].Plain() {
		into.Items = w.carts.get(line{r.Items[0].SKU, r.Items[0].Quantity}, func(l line) []*pb.Item { return []*pb.Item{{Sku: l.sku, Quantity: l.quantity}} })
	} else {
		into.Items = each(r.Items, itemProto)
	}
	return into
}

func eventProto(catalog string, e *inventory.Event) *pb.Event {
	event := &pb.Event{
		Sequence: e.Sequence, Time: timeProto(e.Time), Kind: pb.EventKind(e.Kind), Cursor: e.Cursor,
		RequestId: e.RequestID, Reason: e.Note.Reason, Actor: e.Note.Actor, Delta: e.Delta, Version: e.Version,
		Returned: each(e.Returned, itemProto), Shipped: each(e.Shipped, itemProto), WrittenOff: each(e.WrittenOff, itemProto), Moved: each(e.Moved, itemProto),
		Replaces: e.Replaces, ReplacedBy: e.ReplacedBy, Reacquired: e.Reacquired, Cause: pb.Outcome(e.Cause), RequestedDelta: e.Requested, ShelfCount: e.ShelfCount,
	}
	if !e.Effective.IsZero() {
		event.EffectiveTime = timestamppb.New(e.Effective)
	}
	switch {
	case e.Reservation != nil:
		event.Reservation = reservationProto(e.Reservation)
	case e.Stock != nil:
		event.Stock = stockProto(e.Stock)
	case e.Catalog != nil:
		event.Catalog = catalogProto(e.Catalog)
		event.Catalog.Name, event.Catalog.Sequence = catalog, e.Sequence
	}
	return event
}

func readerProto(r *inventory.Reader) *pb.Reader {
	return &pb.Reader{Name: r.Name, Sequence: r.Sequence, Cursor: r.Cursor, Lag: r.Lag, LagTime: durationProto(r.LagTime)}
}

func differenceProto(d *inventory.Difference) *pb.Difference {
	return &pb.Difference{Sku: d.SKU, ReservationId: d.ReservationID, BuyerId: d.Buyer, Field: d.Field, Ledger: d.Ledger, Stored: d.Stored}
}

func each[From, To any](values []From, convert func(*From) *To) []*To {
	if len(values) == 0 {
		return nil
	}
	converted := make([]*To, len(values))
	for i := range values {
		converted[i] = convert(&values[i])
	}
	return converted
}
