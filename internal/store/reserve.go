package store

import (
	"context"
	"crypto/rand"
	"encoding/binary"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// Orders is one catalog's normalized orders. There must be at least one, and Results must be as long as Orders.
type Orders struct {
	Catalog string
	Orders  []inventory.Order
	Results []inventory.Result

	store   *Store
	records format.Records
	// refusals caches decoded refusals, because a sold-out sale repeats the same few.
	refusals map[string]inventory.Result
	// unfinished has the indexes of the orders that finishResent must handle.
	unfinished []int
}

// Reserve decides orders and fills in their results. Catalogs run concurrently, and each catalog's orders apply in order.
func (s *Store) Reserve(ctx context.Context, parts []Orders) {
	running := make([]progress, len(parts))
	for i := range parts {
		parts[i].store = s
		running[i].catalog, running[i].part = parts[i].Catalog, &parts[i]
	}
	s.runParts(ctx, running)
	for i := range parts {
		if parts[i].unfinished != nil {
			parts[i].finishResent(ctx)
		}
	}
}

// randomDrawPlace returns a place in a draw that nobody can foresee.
func randomDrawPlace(string) int64 {
	var random [4]byte
	_, _ = rand.Read(random[:]) // It never fails.
	return int64(binary.LittleEndian.Uint32(random[:]) % format.DrawPlaces)
}

func (o *Orders) count() int { return len(o.Orders) }

func (o *Orders) fail(i int, err error) { o.Results[i].Err = err }

// weightOf estimates an order's work in the script, in cart lines.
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

// prepare, answer, count and fail implement the interface part, through which runParts sends the orders.
func (o *Orders) prepare(ctx context.Context, j *job, from int) error {
	orders := o.Orders[from:]
	j.Op = script.Reserve
	for ; j.size < len(orders); j.size++ {
		order := &orders[j.size]
		weight := weightOf(order)
		if j.size > 0 && j.Weight+weight > scriptWeight {
			break
		}
		j.Weight += weight
		if order.Retry || order.Wait != 0 || order.Replaces != "" || order.Exchange != nil || order.Override {
			if j.options == nil {
				j.options = map[int]*format.OrderOptions{}
			}
			j.options[j.size] = o.optionsOf(order)
		}
	}
	j.orders = orders[:j.size]
	if j.options == nil {
		return nil
	}
	return o.store.prepareExchanges(ctx, o.Catalog, j)
}

func (o *Orders) optionsOf(order *inventory.Order) *format.OrderOptions {
	options := &format.OrderOptions{Retry: order.Retry, Override: order.Override, Wait: order.Wait.Milliseconds(), Replaces: order.Replaces}
	if order.Override {
		options.Note = format.Note(inventory.Note{Actor: order.Actor})
	}
	if order.Wait != 0 {
		options.DrawPlace = o.store.drawPlace(order.ID)
	}
	return options
}

func (o *Orders) answer(i int, answer string, h *format.Head) {
	order, result := &o.Orders[i], &o.Results[i]
	switch record, isAlike := format.CutAlike(answer); {
	case answer == format.AsAsked || answer == format.OnTheList:
		// The script sends no record when the order itself says what the record holds.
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
		*result = o.refusal(answer)
		return
	case isAlike:
		*result = o.readAlike(i, record, h)
	default:
		result.Reservation, result.Replayed, result.Err = readReservation(&o.records, o.Catalog, order.ID, answer)
	}
	result.Outcome = outcomeOf(result.Reservation.State)
}

// outcomeOf returns the outcome of an order whose reservation has a state.
func outcomeOf(state inventory.State) inventory.Outcome {
	switch {
	case state == inventory.StateWaiting:
		return inventory.OutcomeWaiting
	case state.Ended():
		return inventory.OutcomeEnded
	default:
		return inventory.OutcomeReserved
	}
}

// refusal decodes a refusal. It keeps no cache for a single order.
func (o *Orders) refusal(answer string) inventory.Result {
	result, known := o.refusals[answer]
	if !known {
		result = format.DecodeRefusal(answer)
		if len(o.Orders) > 1 {
			if o.refusals == nil {
				o.refusals = map[string]inventory.Result{}
			}
			o.refusals[answer] = result
		}
	}
	return result
}
