package store

import (
	"context"
	"crypto/rand"
	"encoding/binary"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// Orders is one catalog's normalized orders, of which there is at least one, and room for a result for each.
type Orders struct {
	Catalog string
	Orders  []inventory.Order
	Results []inventory.Result

	store   *Store
	records format.Records
	// refusals has those that have been decoded, since a crowd gets the same few.
	refusals map[string]inventory.Result
}

// Reserve decides the orders of some catalogs side by side, and each catalog's in order.
func (s *Store) Reserve(ctx context.Context, batch []Orders) {
	parts := make([]progress, len(batch))
	for i := range batch {
		batch[i].store, parts[i].catalog, parts[i].rows = s, batch[i].Catalog, &batch[i]
	}
	s.runRows(ctx, parts)
}

// randomLot returns a place in a draw that nobody can foresee.
func randomLot(string) int64 {
	var random [4]byte
	_, _ = rand.Read(random[:]) // it never fails
	return int64(binary.LittleEndian.Uint32(random[:]) % format.DrawPlaces)
}

func (r *Orders) count() int { return len(r.Orders) }

func (r *Orders) fail(row int, err error) { r.Results[row].Err = err }

// weightOf returns an order's share of a script call.
func weightOf(order *inventory.Order) (weight int) {
	const bytesPerLine, exchangeWeight = 200, 20
	for i := range order.Items {
		weight += order.Items[i].Size()
	}
	bytes := 0
	for key, value := range order.Metadata {
		bytes += len(key) + len(value)
	}
	if order.Exchange != nil {
		weight += exchangeWeight
	}
	return weight + bytes/bytesPerLine
}

func (r *Orders) prepare(ctx context.Context, j *job, from int) error {
	orders := r.Orders[from:]
	for j.Op = script.Reserve; j.rows < len(orders); j.rows++ {
		order := &orders[j.rows]
		weight := weightOf(order)
		if j.rows > 0 && j.Weight+weight > scriptWeight {
			break
		}
		if j.Weight += weight; order.Retry || order.Wait != 0 || order.Replaces != "" || order.Exchange != nil {
			if j.options == nil {
				j.options = map[int]*format.OrderOptions{}
			}
			j.options[j.rows] = r.optionsOf(order)
		}
	}
	if j.orders = orders[:j.rows]; j.options == nil {
		return nil
	}
	return r.store.prepareExchanges(ctx, r.Catalog, j)
}

func (r *Orders) optionsOf(order *inventory.Order) *format.OrderOptions {
	options := &format.OrderOptions{Retry: order.Retry, Wait: order.Wait.Milliseconds(), Replaces: order.Replaces}
	if order.Wait != 0 {
		options.Lot = r.store.lot(order.ID)
	}
	return options
}

func (r *Orders) answer(row int, answer string, h *format.Head) {
	order, result := &r.Orders[row], &r.Results[row]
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
		result.Reservation, result.Replayed, result.Err = readReservation(&r.records, r.Catalog, order.ID, answer)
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

func (r *Orders) refusal(answer string) inventory.Result {
	result, known := r.refusals[answer]
	if !known {
		if result = format.DecodeRefusal(answer); len(r.Orders) > 1 {
			if r.refusals == nil {
				r.refusals = map[string]inventory.Result{}
			}
			r.refusals[answer] = result
		}
	}
	return result
}
