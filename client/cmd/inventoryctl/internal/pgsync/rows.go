package pgsync

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// orderKey identifies a reservation. It includes the creation time, because an id can be used
// again.
type orderKey struct {
	id      string
	created int64 // in milliseconds
}

func (k orderKey) compare(other orderKey) int {
	return cmp.Or(strings.Compare(k.id, other.id), cmp.Compare(k.created, other.created))
}

// order is one reservation after a sequence of events.
type order struct {
	orderKey
	*client.Reservation // as the last event left it
	updated, sold       *timestamppb.Timestamp
	// isNew says that the sequence includes the reservation's first event, so no table has it yet.
	isNew bool
	// linesChanged says that its rows in the table lines are written again, and seatsChanged that all
	// of those in the table seats are.
	linesChanged, seatsChanged bool
	// moved has the seats that left a hold or came back. Only their rows are written again, so that
	// an order from a large block costs no more than any other.
	moved map[seatKey]bool
}

// seatKey identifies a seat within a reservation.
type seatKey struct {
	sku, row string
	number   int32
}

func keyOf(item *inventoryv1.Item, seat *inventoryv1.Seat) seatKey {
	return seatKey{item.GetSku(), seat.GetRow(), seat.GetNumber()}
}

// ordersOf keeps only the last state of each reservation, so that a hold and its payment are one row to write.
func ordersOf(events []*client.Event) (orders []*order) {
	byKey := make(map[orderKey]*order, len(events))
	for _, event := range events {
		reservation := event.GetReservation()
		if reservation == nil {
			continue
		}
		key := orderKey{reservation.GetReservationId(), reservation.GetCreateTime().AsTime().UnixMilli()}
		o := byKey[key]
		if o == nil {
			o = &order{orderKey: key}
			byKey[key], orders = o, append(orders, o)
		}
		o.note(event)
	}
	return orders
}

func (o *order) note(event *client.Event) {
	o.Reservation, o.updated = event.GetReservation(), event.GetTime()
	switch event.GetKind() {
	case inventoryv1.EventKind_EVENT_KIND_HELD, inventoryv1.EventKind_EVENT_KIND_WAITING, inventoryv1.EventKind_EVENT_KIND_ID_ENDED:
		o.isNew = true
	case inventoryv1.EventKind_EVENT_KIND_SOLD:
		o.isNew, o.sold = true, event.GetTime()
	case inventoryv1.EventKind_EVENT_KIND_CONFIRMED:
		o.sold = event.GetTime()
	case inventoryv1.EventKind_EVENT_KIND_RELEASED, inventoryv1.EventKind_EVENT_KIND_EXPIRED, inventoryv1.EventKind_EVENT_KIND_EXTENDED:
	case inventoryv1.EventKind_EVENT_KIND_HOLD_REDUCED, inventoryv1.EventKind_EVENT_KIND_HOLD_REFILLED:
		o.linesChanged = true
		o.noteMoved(event.GetMoved())
	default:
		o.linesChanged, o.seatsChanged = true, true
	}
}

func (o *order) noteMoved(items []*inventoryv1.Item) {
	if o.moved == nil {
		o.moved = map[seatKey]bool{}
	}
	for _, item := range items {
		for _, seat := range item.GetSeats() {
			o.moved[keyOf(item, seat)] = true
		}
	}
}

var (
	eventsTable       = &table{"events", strings.Fields("catalog sequence time kind reservation_id sku detail")}
	reservationsTable = &table{"reservations", strings.Fields("catalog reservation_id create_time state buyer_id expire_time sold_time update_time metadata from_hold override")}
	linesTable        = &table{"lines", strings.Fields("catalog reservation_id create_time line sku quantity returned shipped alternatives split")}
	seatsTable        = &table{"seats", strings.Fields("catalog reservation_id create_time sku row_name number returned hall label")}
)

var (
	kindNames  = namesOf(inventoryv1.EventKind_name, "EVENT_KIND_")
	stateNames = namesOf(inventoryv1.State_name, "STATE_")
)

func namesOf(enum map[int32]string, prefix string) map[int32]string {
	names := map[int32]string{}
	for number, name := range enum {
		names[number] = strings.ToLower(strings.TrimPrefix(name, prefix))
	}
	return names
}

func appendEvent(to rows, catalog string, e *client.Event) (rows, error) {
	kind := kindNames[int32(e.GetKind())]
	if kind == "" {
		return nil, stopf("event %d is of a kind that this inventoryctl does not know: upgrade it", e.GetSequence())
	}
	detail, err := detailOf(e)
	return to.row(eventsTable).text(catalog).bigint(e.GetSequence()).time(e.GetTime()).text(kind).
		text(e.GetReservation().GetReservationId()).text(e.GetStock().GetSku()).jsonb(detail), err
}

// detailOf returns as JSON the fields of an event that have no column, or nil. It includes the
// reservation only if a later event would overwrite what this one changed.
func detailOf(e *client.Event) ([]byte, error) {
	known := &client.Event{Sequence: e.GetSequence(), Time: e.GetTime(), Kind: e.GetKind(), Cursor: e.GetCursor()}
	if e.GetKind() != inventoryv1.EventKind_EVENT_KIND_WAITING && e.GetKind() != inventoryv1.EventKind_EVENT_KIND_EXTENDED {
		known.Reservation = e.GetReservation()
	}
	if known.SizeVT() == e.SizeVT() {
		return nil, nil
	}
	detail := proto.CloneOf(e)
	for field := range known.ProtoReflect().Range {
		detail.ProtoReflect().Clear(field)
	}
	return protojson.MarshalOptions{UseProtoNames: true}.Marshal(detail)
}

func (o *order) state() string { return stateNames[int32(o.GetState())] }

// key starts a row of one of the order's tables.
func (o *order) key(to rows, of *table, catalog string) rows {
	return to.row(of).text(catalog).text(o.id).time(o.GetCreateTime())
}

func (o *order) appendReservation(to rows, catalog string) rows {
	return o.key(to, reservationsTable, catalog).text(o.state()).text(o.GetBuyerId()).
		time(o.GetExpireTime()).time(o.sold).time(o.updated).jsonb(o.metadata()).text(o.GetFromHold()).boolean(o.GetOverride())
}

func (o *order) metadata() []byte {
	if len(o.GetMetadata()) == 0 {
		return []byte("{}")
	}
	data, _ := json.Marshal(o.GetMetadata()) // A map of strings cannot fail.
	return data
}

// appendLines adds an order's rows to those of the tables lines and seats: either the rows that its
// events have changed, or the others.
func (c *changes) appendLines(o *order, changed bool) {
	for i, item := range o.GetItems() {
		sku := item.GetSku()
		returned := lineOf(o.GetReturned(), sku)
		if changed == (o.isNew || o.linesChanged) {
			c.lines = o.key(c.lines, linesTable, c.catalog).integer(i + 1).text(sku).bigint(item.GetQuantity()).
				bigint(returned.GetQuantity()).bigint(lineOf(o.GetShipped(), sku).GetQuantity()).texts(item.GetAlternatives()).boolean(item.GetSplit())
		}
		for _, seat := range item.GetSeats() {
			if key := keyOf(item, seat); changed == (o.isNew || o.seatsChanged || o.moved[key]) {
				isReturned := slices.ContainsFunc(returned.GetSeats(), func(s *inventoryv1.Seat) bool { return keyOf(item, s) == key })
				c.seats = o.key(c.seats, seatsTable, c.catalog).text(sku).text(key.row).position(key.number).boolean(isReturned).
					text(c.halls[sku]).text(seat.GetLabel())
			}
		}
	}
}

func lineOf(items []*inventoryv1.Item, sku string) *inventoryv1.Item {
	if i := slices.IndexFunc(items, func(item *inventoryv1.Item) bool { return item.GetSku() == sku }); i >= 0 {
		return items[i]
	}
	return nil
}

// timestamp converts a time, and gives NULL for one that is unset.
func timestamp(t *timestamppb.Timestamp) pgtype.Timestamptz {
	return pgtype.Timestamptz{Time: time.Unix(t.GetSeconds(), int64(t.GetNanos())).UTC(), Valid: t != nil}
}
