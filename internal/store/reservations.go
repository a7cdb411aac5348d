package store

import (
	"context"
	"strconv"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// Payments is one catalog's payments, of which there is at least one.
type Payments struct {
	Catalog  string
	Payments []inventory.Confirmation
	// Report is called for each payment in order, with its index plus First. It is a callback because
	// the carts may be large, and the caller can then drop those that do not fit in its response.
	Report func(i int, r *inventory.Reservation, err error)
	First  int

	route   script.Route
	records format.Records
	current inventory.Reservation // This is passed to Report, and reused after it returns.
}

// Confirm turns holds into sales. Catalogs run concurrently, so their Report functions may be called at the same time.
func (s *Store) Confirm(ctx context.Context, batch []Payments) {
	parts := make([]progress, len(batch))
	for i := range batch {
		parts[i].catalog, parts[i].part = batch[i].Catalog, &batch[i]
	}
	s.runParts(ctx, parts)
}

func (p *Payments) count() int { return len(p.Payments) }

func (p *Payments) fail(i int, err error) { p.Report(p.First+i, nil, err) }

func (p *Payments) prepare(_ context.Context, j *job, from int) error {
	const weight = 2 // A record is read, parsed and written again.
	payments := p.Payments[from:min(len(p.Payments), from+scriptWeight/weight)]
	j.Route = p.route
	j.Op, j.Weight, j.size, j.targets = script.Confirm, weight*len(payments), len(payments), make([]target, len(payments))
	for i := range payments {
		j.targets[i] = target{id: payments[i].ID, argument: format.PaymentNote(&payments[i])}
	}
	return nil
}

func (p *Payments) answer(i int, answer string, _ *format.Head) {
	var err error
	p.current, _, err = readReservation(&p.records, p.Catalog, p.Payments[i].ID, answer)
	p.Report(p.First+i, &p.current, err)
}

func readReservation(records *format.Records, catalog, id, answer string) (_ inventory.Reservation, replayed bool, _ error) {
	reply, err := format.DecodeReply(catalog, nil, answer)
	if err != nil {
		return inventory.Reservation{}, false, err
	}
	r, err := records.Decode(id, reply.Text)
	return r.Reservation, reply.Replayed, err
}

// Release gives a hold back or takes a waiter off the list. An unknown id is recorded as released, so that it can never be used.
func (s *Store) Release(ctx context.Context, catalog, id string, note inventory.Note) (inventory.Reservation, error) {
	return s.callForID(ctx, catalog, id, script.Release, format.Note(note))
}

// Extend moves a hold's expiry later.
func (s *Store) Extend(ctx context.Context, catalog, id string, expires inventory.Time) (inventory.Reservation, error) {
	return s.callForID(ctx, catalog, id, script.Extend, strconv.FormatInt(int64(expires), 10))
}

// GetReservation looks up a reservation. For a waiter it also returns how many wait ahead, unless the draw is still to come.
func (s *Store) GetReservation(ctx context.Context, catalog, id string) (_ inventory.Reservation, ahead *int64, _ error) {
	r, err := s.callForID(ctx, catalog, id, script.GetReservation, "")
	if r.State != inventory.StateWaiting {
		return r, nil, err
	}
	reply, err := s.catalog(catalog).Call(ctx, script.Ahead, format.Values{}.Text(id), script.StepWeight)
	if n, notANumber := strconv.ParseInt(reply.Text, 10, 64); notANumber == nil {
		ahead = &n
	}
	return r, ahead, err
}

func (s *Store) callForID(ctx context.Context, catalog, id string, op *script.Operation, argument string) (inventory.Reservation, error) {
	reply, err := s.call(ctx, catalog, &job{Step: script.Step{Op: op, Weight: script.StepWeight}, targets: []target{{id, argument}}})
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
