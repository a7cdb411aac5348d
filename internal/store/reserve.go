package store

import (
	"context"
	"crypto/rand"
	"encoding/binary"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// Reserve decides a catalog's normalized orders, in order, and fills in one result for each.
func (s *Store) Reserve(ctx context.Context, catalog string, orders []inventory.Order, results []inventory.Result) {
	s.callRows(ctx, catalog, &orderRows{catalog: catalog, lot: s.lot, orders: orders, results: results})
}

// randomLot returns a place in a draw that nobody can foresee.
func randomLot(string) int64 {
	var random [4]byte
	_, _ = rand.Read(random[:]) // it never fails
	return int64(binary.LittleEndian.Uint32(random[:]) % format.DrawPlaces)
}

type orderRows struct {
	catalog string
	lot     func(id string) int64
	orders  []inventory.Order
	results []inventory.Result
	records format.Records
	// refusals has those that have been decoded, since a crowd gets the same few.
	refusals map[string]inventory.Result
}

func (r *orderRows) count() int { return len(r.orders) }

func (r *orderRows) fail(row int, err error) { r.results[row].Err = err }

// typicalRun is the bytes of a run of like orders, without its buyer and metadata.
const typicalRun = 64

// measure returns an order's weight, and about how many bytes it adds to a job's arguments.
func measure(order *inventory.Order) (weight, bytes int) {
	const bytesPerLine = 200
	for i := range order.Items {
		weight += order.Items[i].Size()
	}
	for key, value := range order.Metadata {
		bytes += len(key) + len(value) + len(`\t\t`)
	}
	if weight += bytes / bytesPerLine; bytes > 0 || order.Buyer != "" {
		bytes += len(order.Buyer) + typicalRun
	}
	return weight, bytes
}

// job encodes orders as reserve.orders in script/lua/reserve.lua reads them.
func (r *orderRows) job(from int) *job {
	j := &job{Step: script.Step{Op: script.Reserve}}
	orders, idBytes, argBytes := r.orders[from:], 0, typicalRun
	for ; j.rows < len(orders); j.rows++ {
		order := &orders[j.rows]
		weight, bytes := measure(order)
		if j.rows > 0 && j.Weight+weight > scriptWeight {
			break
		}
		j.Weight, idBytes, argBytes = j.Weight+weight, idBytes+len(order.ID)+len(`"",`), argBytes+bytes
	}
	orders = orders[:j.rows]

	buffer := make(format.Values, idBytes+argBytes)
	j.ids, j.Args = buffer[:0:idBytes], buffer[idBytes:idBytes]
	for len(orders) > 0 {
		first, n := &orders[0], 0
		for ; n < len(orders) && (n == 0 || alike(first, &orders[n])); n++ {
			j.ids = j.ids.Text(orders[n].ID)
		}
		if j.firstRun == 0 {
			j.firstRun = n
		} else {
			j.Args = j.Args.Number(int64(n))
		}
		var lot int64
		if first.Wait != 0 {
			lot = r.lot(first.ID)
		}
		j.Args, orders = j.Args.Order(first, lot), orders[n:]
	}
	return j
}

// alike reports whether two orders can share a run. Only the simplest are compared.
func alike(a, b *inventory.Order) bool {
	simple := func(o *inventory.Order) bool {
		return o.Wait == 0 && o.Replaces == "" && o.Exchange == nil && len(o.Metadata) == 0
	}
	return a.Buyer == b.Buyer && a.Hold == b.Hold && a.Retry == b.Retry && simple(a) && simple(b) && inventory.SamePlainItems(a.Items, b.Items)
}

func (r *orderRows) answer(row int, answer string, h *format.Head) {
	order, result := &r.orders[row], &r.results[row]
	switch {
	case answer == format.AsAsked || answer == format.OnTheList:
		made := &result.Reservation
		made.ID, made.Items, made.Buyer, made.Created, made.Metadata = order.ID, order.Items, order.Buyer, h.Now, order.Metadata
		switch {
		case answer == format.OnTheList:
			made.State, made.Expires = inventory.StateWaiting, h.Now.Add(order.Wait)
		case order.Hold != 0:
			made.State, made.Expires = inventory.StateHeld, h.Now.Add(order.Hold)
		default:
			made.State = inventory.StateSold
		}
	case format.IsRefusal(answer):
		*result = r.refusal(answer)
		return
	default:
		result.Reservation, result.Replayed, result.Err = readReservation(&r.records, r.catalog, order.ID, answer)
	}
	switch state := result.Reservation.State; {
	case state == inventory.StateWaiting:
		result.Outcome = inventory.OutcomeWaiting
	case state.Ended():
		result.Outcome = inventory.OutcomeEnded
	default:
		result.Outcome = inventory.OutcomeReserved
	}
}

func (r *orderRows) refusal(answer string) inventory.Result {
	result, known := r.refusals[answer]
	if !known {
		if result = format.DecodeRefusal(answer); len(r.orders) > 1 {
			if r.refusals == nil {
				r.refusals = map[string]inventory.Result{}
			}
			r.refusals[answer] = result
		}
	}
	return result
}
