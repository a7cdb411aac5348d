package store

import (
	"context"
	"strconv"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// Confirm turns holds into sales, and reports on each in order. The caller keeps
// what it has room for, since the ids say nothing of how large the carts are.
func (s *Store) Confirm(ctx context.Context, catalog string, payments []inventory.Confirmation, report func(row int, r *inventory.Reservation, err error)) {
	s.callRows(ctx, catalog, &confirmRows{catalog: catalog, payments: payments, report: report})
}

type confirmRows struct {
	catalog  string
	payments []inventory.Confirmation
	report   func(row int, r *inventory.Reservation, err error)
	records  format.Records
	current  inventory.Reservation // what report is shown, until it returns
}

func (r *confirmRows) count() int { return len(r.payments) }

func (r *confirmRows) fail(row int, err error) { r.report(row, nil, err) }

func (r *confirmRows) job(_ context.Context, from int) (*job, error) {
	const weight = 2 // a record is read, parsed and written again
	payments := r.payments[from:min(len(r.payments), from+scriptWeight/weight)]
	j := &job{Step: script.Step{Op: script.Confirm, Weight: weight * len(payments)}, rows: len(payments), targets: make([]target, len(payments))}
	for i := range payments {
		j.targets[i] = target{id: payments[i].ID, note: format.PaymentNote(&payments[i])}
	}
	return j, nil
}

func (r *confirmRows) answer(row int, answer string, _ *format.Head) {
	var err error
	r.current, _, err = readReservation(&r.records, r.catalog, r.payments[row].ID, answer)
	r.report(row, &r.current, err)
}

func readReservation(records *format.Records, catalog, id, answer string) (_ inventory.Reservation, replayed bool, _ error) {
	reply, err := format.DecodeReply(catalog, nil, answer)
	if err != nil {
		return inventory.Reservation{}, false, err
	}
	r, err := records.Decode(id, reply.Text)
	return r.Reservation, reply.Replayed, err
}

// Release gives a hold back, takes a waiter off the list, or ends an id that is not known.
func (s *Store) Release(ctx context.Context, catalog, id string, note inventory.Note) (inventory.Reservation, error) {
	return s.callForID(ctx, catalog, id, script.Release, format.Note(note))
}

// Extend moves a hold's expiry later.
func (s *Store) Extend(ctx context.Context, catalog, id string, expires inventory.Time) (inventory.Reservation, error) {
	return s.callForID(ctx, catalog, id, script.Extend, strconv.FormatInt(int64(expires), 10))
}

// GetReservation looks up a reservation and, for a waiter whose place is no secret, how many wait ahead.
func (s *Store) GetReservation(ctx context.Context, catalog, id string) (_ inventory.Reservation, ahead *int64, _ error) {
	r, err := s.callForID(ctx, catalog, id, script.GetReservation, "")
	if r.State != inventory.StateWaiting {
		return r, nil, err
	}
	reply, err := s.catalog(catalog).Call(ctx, script.Ahead, format.Values{}.Text(id), changeWeight)
	if n, notANumber := strconv.ParseInt(reply.Text, 10, 64); notANumber == nil {
		ahead = &n
	}
	return r, ahead, err
}

func (s *Store) callForID(ctx context.Context, catalog, id string, op *script.Operation, note string) (inventory.Reservation, error) {
	reply, err := s.call(ctx, catalog, &job{Step: script.Step{Op: op, Weight: changeWeight}, targets: []target{{id, note}}})
	r, _, err := reservationOf(id, reply, err)
	return r, err
}

func reservationOf(id string, reply format.Reply, err error) (inventory.Reservation, bool, error) {
	if err != nil {
		return inventory.Reservation{}, false, err
	}
	r, err := format.DecodeRecord(id, reply.Text)
	return r.Reservation, reply.Replayed, err
}
