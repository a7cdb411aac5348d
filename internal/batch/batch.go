// Package batch gathers concurrent work into flights, with no timer: a lone item
// leaves at once, and items that arrive while every flight is out share the next.
package batch

import (
	"context"
	"errors"
	"sync"
	"time"
)

// Errors from Do. With either, the item was not sent.
var (
	ErrFull   = errors.New("the queue is full or too slow")
	ErrClosed = errors.New("the queue is closed")
)

// Alone, as a weight, gives an item a group to itself. Against the other bounds it weighs one.
const Alone = -1

// Group is the items of one key in one flight, in arrival order.
type Group[T any] struct {
	Key   string
	Items []T
}

// Config sets a Batcher's bounds. All but Flights are sums of item weights. An
// item that is heavier than a bound passes it alone.
type Config[T any] struct {
	// Flights is how many calls of Send may run at once.
	Flights int
	// Crowd is how much of one key must wait before a flight leaves while another is out.
	// Each flight has a fixed cost, which a few items do better to share with the next.
	Crowd int
	// Extra more flights may run, each leaving when a Surge has gathered. Callers who wait for
	// their answers otherwise bunch up into one flight, and each stage of its way idles in turn.
	Extra, Surge int
	// MaxGroup bounds one key's share of a flight. Keys take turns, so a crowd on
	// one key delays another by a flight, however long its queue.
	MaxGroup int
	// MaxFlight bounds a whole flight.
	MaxFlight int
	// MaxKeys, if set, bounds the keys of a flight.
	MaxKeys int
	// MaxQueued bounds what waits. One key may fill half of it, which leaves room
	// for the others. An item needs room for twice its weight, so a flood of heavy
	// ones never shuts out a light one.
	MaxQueued int
	// Shed also bounds how long an item with a deadline waits behind more than a
	// flight's worth. Past that it gets ErrFull, while its caller can still hear it.
	Shed bool
	// Send does a flight's work and stores each item's result in the item.
	Send func(groups []Group[T])
}

// Batcher queues items by key and sends them in flights. It keeps no goroutine
// while it is idle.
type Batcher[T any] struct {
	config  Config[T]
	landing sync.WaitGroup
	started time.Time

	mu      sync.Mutex
	queues  map[string]*queue[T]
	turns   []*queue[T] // the queues that have items, next first
	queued  int
	flights int
	closed  bool
}

type queue[T any] struct {
	key     string
	waiting []waiter[T]
	weight  int
}

type waiter[T any] struct {
	item   T
	weight int
	alone  bool
	gone   <-chan struct{}
	// done is closed once the item is sent, and is sent a value if it is shed.
	done chan struct{}
	// With Shed, when the item arrived and how long its deadline gave it then, or zero.
	arrived, patience time.Duration
}

// The parts of its patience that an item may wait.
const (
	// admitWithin is for the key's oldest item, when a new one arrives. Refusing at the
	// door keeps the queue short, but sees a surge only as late as this.
	admitWithin = 8
	// boardWithin catches what got in before then, and leaves time for the flight and the answer.
	boardWithin = 4
)

func (w *waiter[T]) outwaited(wait, within time.Duration) bool {
	return w.patience != 0 && wait > w.patience/within
}

// New returns an idle Batcher.
func New[T any](config Config[T]) *Batcher[T] {
	return &Batcher[T]{config: config, started: time.Now(), queues: map[string]*queue[T]{}}
}

// Do is Submit and then Wait.
func (b *Batcher[T]) Do(ctx context.Context, key string, item T, weight int) error {
	pending, err := b.Submit(ctx, key, item, weight)
	if err != nil {
		return err
	}
	return pending.Wait(ctx)
}

// Pending is an item that has been queued.
type Pending struct{ done chan struct{} }

// Submit queues an item, which is dropped unsent if ctx ends first.
func (b *Batcher[T]) Submit(ctx context.Context, key string, item T, weight int) (Pending, error) {
	w := waiter[T]{item: item, weight: max(1, weight), alone: weight == Alone, gone: ctx.Done(), done: make(chan struct{}, 1)}
	if b.config.Shed {
		w.arrived = time.Since(b.started)
		if deadline, ok := ctx.Deadline(); ok {
			w.patience = deadline.Sub(b.started) - w.arrived
		}
	}
	return Pending{w.done}, b.enqueue(key, w)
}

// Wait returns nil once Send has handled the item. If ctx ends first, it returns that error.
// An item that has left by then belongs to Send, so the caller must not touch it again.
func (p Pending) Wait(ctx context.Context) error {
	select {
	case _, shed := <-p.done:
		if shed {
			return ErrFull
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close refuses new items and waits until those already queued have been sent.
func (b *Batcher[T]) Close() {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	b.landing.Wait()
}

func (b *Batcher[T]) enqueue(key string, w waiter[T]) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	q := b.queues[key]
	switch {
	case b.closed:
		return ErrClosed
	case b.queued > 0 && b.queued+2*w.weight > b.config.MaxQueued,
		q != nil && q.weight+2*w.weight > b.config.MaxQueued/2,
		q != nil && b.behind(q) && w.outwaited(w.arrived-q.waiting[0].arrived, admitWithin):
		return ErrFull
	case q == nil:
		q = &queue[T]{key: key}
		b.queues[key] = q
		b.turns = append(b.turns, q)
	}
	q.waiting = append(q.waiting, w)
	q.weight += w.weight
	b.queued += w.weight
	if b.mayLeave(b.flights) {
		b.flights++
		b.landing.Go(b.fly)
	}
	return nil
}

// mayLeave reports whether a flight may leave while some others are out.
func (b *Batcher[T]) mayLeave(others int) bool {
	if others >= b.config.Flights {
		return others < b.config.Flights+b.config.Extra && b.queued >= b.config.Surge
	}
	return others == 0 || b.queued >= b.config.Crowd || len(b.turns) > 1
}

// behind reports whether the next flight will leave items behind. A slow flight with
// few waiting is no overload, and refusing them would help nobody.
func (b *Batcher[T]) behind(q *queue[T]) bool {
	return q.weight > b.config.MaxGroup || b.queued > b.config.MaxFlight
}

func (b *Batcher[T]) fly() {
	var done []chan struct{}
	for {
		var groups []Group[T]
		if groups, done = b.board(done[:0]); len(groups) == 0 {
			return
		}
		b.config.Send(groups)
		for _, d := range done {
			close(d)
		}
	}
}

// board takes the next flight's items. When there are none it retires the flight.
func (b *Batcher[T]) board(done []chan struct{}) ([]Group[T], []chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var groups []Group[T]
	room := b.config.MaxFlight
	if !b.mayLeave(b.flights - 1) {
		room = 0
	}
	for n := len(b.turns); n > 0 && room > 0 && (b.config.MaxKeys == 0 || len(groups) < b.config.MaxKeys); n-- {
		q := b.turns[0]
		b.turns = b.turns[1:]
		if b.config.Shed {
			b.shed(q)
		}
		b.queued -= q.weight
		var items []T
		var weight int
		items, weight, done = q.take(min(room, b.config.MaxGroup), done)
		b.queued += q.weight
		if len(items) > 0 {
			groups = append(groups, Group[T]{Key: q.key, Items: items})
			room -= weight
		}
		if len(q.waiting) > 0 {
			b.turns = append(b.turns, q)
		} else {
			delete(b.queues, q.key)
		}
	}
	if len(groups) == 0 {
		b.flights--
	}
	return groups, done
}

// shed refuses items from the front that have waited too long.
func (b *Batcher[T]) shed(q *queue[T]) {
	for len(q.waiting) > 0 && b.behind(q) {
		w := &q.waiting[0]
		if !w.outwaited(time.Since(b.started)-w.arrived, boardWithin) {
			return
		}
		w.done <- struct{}{}
		q.weight -= w.weight
		b.queued -= w.weight
		q.drop(1)
	}
}

func (q *queue[T]) drop(n int) {
	clear(q.waiting[:n])
	q.waiting = q.waiting[n:]
}

// take removes items from the front, up to a weight, dropping those whose caller has gone.
func (q *queue[T]) take(room int, done []chan struct{}) ([]T, int, []chan struct{}) {
	items := make([]T, 0, min(len(q.waiting), room))
	weight, n := 0, 0
	for _, w := range q.waiting {
		if len(items) > 0 && (w.alone || weight+w.weight > room) {
			break
		}
		n++
		q.weight -= w.weight
		select {
		case <-w.gone:
		default:
			items = append(items, w.item)
			done = append(done, w.done)
			if weight += w.weight; w.alone {
				room = 0
			}
		}
	}
	q.drop(n)
	return items, weight, done
}
