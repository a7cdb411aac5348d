package sale

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	callTimeout = 3 * time.Second
	// retryLimit is how long an outcome may stay unknown before the test fails.
	retryLimit = 90 * time.Second
	retryPause = 25 * time.Millisecond
	// maxThinkTime is the longest pause between a buyer's calls. It leaves the processor to Redis's failure detectors.
	maxThinkTime = 15 * time.Millisecond
)

// A catalog holds what its callers were told.
type catalog struct {
	name string

	mu        sync.Mutex
	history   []porcupine.Operation
	promised  map[string]inventoryv1.State // by reservation id
	done      map[action]int
	errors    []string // answers that no correct service gives
	followed  []uint64 // a digest of each event that the follower saw
	followErr error    // why the follower stopped
}

func (c *catalog) wins() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.done[sell] + c.done[hold] + c.done[exchange] + c.done[payLate]
}

// retry repeats a call on one replica after another until its outcome is known.
func retry[T any](s *Sale, replica int, call func(ctx context.Context, api service, isRetry bool) (T, error)) (T, error) {
	giveUp := time.Now().Add(retryLimit)
	for attempt := 0; ; attempt++ {
		ctx, cancel := context.WithTimeout(s.alive, callTimeout)
		answer, err := call(ctx, s.apis[(replica+attempt)%replicaCount], attempt > 0)
		cancel()
		if !isUnknown(err) || time.Now().After(giveUp) {
			return answer, err
		}
		s.mu.Lock()
		s.unknown[status.Convert(err).Message()]++
		s.mu.Unlock()
		time.Sleep(retryPause)
	}
}

func isUnknown(err error) bool {
	return status.Code(err) == codes.Unavailable || status.Code(err) == codes.DeadlineExceeded
}

type buyer struct {
	sale    *Sale
	catalog *catalog
	id      int
	rand    *rand.Rand
	waiting string // the id of the latest wait
}

func (b *buyer) shop() {
	for n := 0; !b.sale.closing.Load() && b.sale.alive.Err() == nil; n++ {
		id := fmt.Sprintf("buyer%d-%d", b.id, n)
		switch dice := b.rand.IntN(100); {
		case dice < 40:
			b.buy(id, b.pick())
		case dice < 75:
			b.checkOut(id, b.pick())
		case dice < 85:
			b.abandon(id)
		default:
			b.look(b.rand.IntN(len(skus)))
		}
		if b.rand.IntN(10) == 0 {
			b.wait(id + "-waiting")
		}
		time.Sleep(time.Duration(b.rand.Int64N(int64(maxThinkTime))))
	}
}

// pick fills a cart with one SKU, or now and then with both.
func (b *buyer) pick() (c cart) {
	first := b.rand.IntN(len(skus))
	for i := range c {
		if i == first || b.rand.IntN(4) == 0 {
			c[i] = 1 + b.rand.Int64N(2)
		}
	}
	return c
}

// record makes a call until its outcome is known, and enters it in the history.
func (b *buyer) record(in input, call func(ctx context.Context, api service, isRetry bool) (output, error)) (output, bool) {
	s, c := b.sale, b.catalog
	began := s.now()
	out, err := retry(s, b.id, func(ctx context.Context, api service, isRetry bool) (output, error) {
		out, err := call(ctx, api, isRetry)
		for i := range s.apis {
			if err == nil && in.action != look && c == s.catalogs[0] && api == s.apis[i] {
				s.answeredAt[i].Store(s.now())
			}
		}
		return out, err
	})
	ended := s.now()
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err != nil:
		c.errors = append(c.errors, fmt.Sprintf("%s: %v", in.action, err))
		return out, false
	case out.refused:
		c.done[refusal]++
	default:
		c.done[in.action]++
	}
	if slices.Contains(modelled, in.action) {
		c.history = append(c.history, porcupine.Operation{ClientId: b.id, Input: in, Output: out, Call: began, Return: ended})
	}
	return out, true
}

func (c *catalog) promise(id string, state inventoryv1.State) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.promised[id] = state
}

// reserve takes a cart. An exchange gives back the sale with the id before.
func (b *buyer) reserve(id string, in input, before string) (won bool) {
	request := &inventoryv1.ReserveRequest{Catalog: b.catalog.name, ReservationId: id, BuyerId: fmt.Sprint("buyer", b.id)}
	for i, quantity := range in.cart {
		if quantity > 0 {
			request.Items = append(request.Items, &inventoryv1.Item{Sku: skus[i], Quantity: quantity})
		}
	}
	state := inventoryv1.State_STATE_SOLD
	if in.action == hold {
		request.Hold, state = durationpb.New(24*time.Hour), inventoryv1.State_STATE_HELD
	}
	if in.action == exchange {
		request.Exchange = &inventoryv1.Exchange{ReservationId: before}
	}
	out, answered := b.record(in, func(ctx context.Context, api service, isRetry bool) (output, error) {
		request.IsRetry = isRetry
		answer, err := api.Reserve(ctx, request)
		// ENDED here is the repeat of a final refusal whose reply was lost.
		return output{refused: answer.GetOutcome() != inventoryv1.Outcome_OUTCOME_RESERVED}, err
	})
	if won = answered && !out.refused; won {
		b.catalog.promise(id, state)
	} else if b.rand.IntN(2) == 0 {
		b.restock(id, in.cart)
	}
	return won
}

// buy takes a cart at once, then ships it, exchanges it or keeps it.
func (b *buyer) buy(id string, c cart) {
	if !b.reserve(id, input{action: sell, cart: c}, "") {
		return
	}
	switch b.rand.IntN(4) {
	case 0:
		b.record(input{action: ship, cart: c}, func(ctx context.Context, api service, _ bool) (output, error) {
			_, err := api.ShipItems(ctx, &inventoryv1.ShipItemsRequest{Catalog: b.catalog.name, ReservationId: id, RequestId: id})
			return output{}, err
		})
	case 1:
		if b.reserve(id+"-exchanged", input{action: exchange, cart: b.pick(), back: c}, id) {
			b.catalog.promise(id, inventoryv1.State_STATE_RETURNED)
		}
	}
}

// checkOut takes a hold, then pays for it, gives it up or keeps it.
func (b *buyer) checkOut(id string, c cart) {
	dice := b.rand.IntN(10)
	if !b.reserve(id, input{action: hold, cart: c}, "") || dice == 0 {
		return
	}
	how, state := confirm, inventoryv1.State_STATE_SOLD
	if dice > 5 {
		how, state = release, inventoryv1.State_STATE_RELEASED
	}
	_, answered := b.record(input{action: how, cart: c}, func(ctx context.Context, api service, _ bool) (_ output, err error) {
		if how == confirm {
			_, err = api.Confirm(ctx, &inventoryv1.ConfirmRequest{Catalog: b.catalog.name, ReservationId: id})
		} else {
			_, err = api.Release(ctx, &inventoryv1.ReleaseRequest{Catalog: b.catalog.name, ReservationId: id})
		}
		return output{}, err
	})
	if answered {
		b.catalog.promise(id, state)
	}
}

// lapseTime is short enough that holds expire in the middle of every fault.
const lapseTime = 200 * time.Millisecond

// abandon takes a hold and lets it expire. Every second one is paid for after that.
func (b *buyer) abandon(id string) {
	length, paysLate := lapseTime, b.rand.IntN(2) == 0
	if paysLate {
		length = time.Millisecond
	}
	_, answered := b.record(input{action: lapse}, func(ctx context.Context, api service, isRetry bool) (output, error) {
		_, err := api.Reserve(ctx, &inventoryv1.ReserveRequest{
			Catalog: b.catalog.name, ReservationId: id, IsRetry: isRetry,
			Items: []*inventoryv1.Item{{Sku: lapsingSKU, Quantity: 1}}, Hold: durationpb.New(length),
		})
		return output{}, err
	})
	if !answered {
		return
	}
	b.catalog.promise(id, inventoryv1.State_STATE_EXPIRED)
	if paysLate {
		time.Sleep(length)
		b.payLate(id)
	}
}

func (b *buyer) payLate(id string) {
	_, answered := b.record(input{action: payLate}, func(ctx context.Context, api service, _ bool) (output, error) {
		_, err := api.Confirm(ctx, &inventoryv1.ConfirmRequest{Catalog: b.catalog.name, ReservationId: id, Reacquire: true})
		return output{}, err
	})
	if answered {
		b.catalog.promise(id, inventoryv1.State_STATE_SOLD)
	}
}

// restock adds a little of what was wanted. It follows only refusals, so the sale
// stays at the edge of selling out, where a lost or doubled unit shows.
func (b *buyer) restock(id string, wanted cart) {
	sku := b.rand.IntN(len(skus))
	if wanted[sku] == 0 {
		sku = 1 - sku
	}
	var c cart
	c[sku] = 4 + b.rand.Int64N(16)
	b.record(input{action: restock, cart: c}, func(ctx context.Context, api service, _ bool) (output, error) {
		_, err := api.AdjustStock(ctx, &inventoryv1.AdjustStockRequest{Catalog: b.catalog.name, Sku: skus[sku], RequestId: id, Delta: c[sku]})
		return output{}, err
	})
}

func (b *buyer) look(sku int) counts {
	out, _ := b.record(input{action: look, sku: sku}, func(ctx context.Context, api service, _ bool) (output, error) {
		answer, err := api.GetSold(ctx, &inventoryv1.GetSoldRequest{Catalog: b.catalog.name, Sku: skus[sku]})
		return output{seen: counts{total: answer.GetTotal(), held: answer.GetHeld(), sold: answer.GetSold(), shipped: answer.GetShipped()}}, err
	})
	return out.seen
}
