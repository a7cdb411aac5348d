// Package batch gathers concurrent work into batches, without waiting for them to fill. A lone item is
// sent at once, and items that arrive while earlier batches are in flight share the next.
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

// Group is the items of one key in one batch, in arrival order.
type Group[T any] struct {
	Key   string
	Items []T
}

// Config sets a Batcher's bounds. All but the counts of batches and keys are sums of item weights.
// An item that is heavier than a bound is sent by itself.
type Config[T any] struct {
	// InFlight is how many calls of Send may run at once.
	InFlight int
	// MinWeight is how much of one key must wait before a batch is sent while another is in flight.
	// Each batch has a fixed cost, which a few items do better to share with the next.
	MinWeight int
	// ExtraInFlight more batches may be sent, each once ExtraWeight has gathered. Without them,
	// callers who wait for their answers bunch up into one batch, and the sender and the receiver are never busy at once.
	ExtraInFlight, ExtraWeight int
	// Up to MaxOverdue batches stop counting as in flight once they have taken OverdueAfter,
	// so that a receiver that hangs does not hold up the batches that others could take.
	MaxOverdue   int
	OverdueAfter time.Duration
	// MaxGroup bounds one key's share of a batch. Keys are served round-robin,
	// so a busy key delays another by at most one batch, however long its queue.
	MaxGroup int
	// MaxBatch bounds a whole batch.
	MaxBatch int
	// MaxKeys, if set, bounds the keys of a batch.
	MaxKeys int
	// MaxQueued bounds what waits. One key may fill half of it, which leaves room
	// for the others. An item needs room for twice its weight, so a flood of heavy
	// ones never shuts out a light one.
	MaxQueued int
	// Shed also bounds how long an item with a deadline waits while more than one batch
	// is queued. Past that it gets ErrFull, before its deadline passes.
	Shed bool
	// Send does a batch's work and stores each item's result in the item.
	Send func(groups []Group[T])
}

// Batcher queues items by key and sends them in batches. It keeps no goroutine
// while it is idle.
type Batcher[T any] struct {
	config  Config[T]
	senders sync.WaitGroup
	started time.Time

	mu       sync.Mutex
	queues   map[string]*queue[T]
	active   []*queue[T] // These queues have items, and are served in this order.
	queued   int
	inFlight int
	overdue  int // of those in flight
	closed   bool
}

type queue[T any] struct {
	key     string
	waiting []entry[T]
	weight  int
}

type entry[T any] struct {
	item      T
	weight    int
	alone     bool
	cancelled <-chan struct{}
	// done is closed once the item is sent, and is sent a value if it is shed.
	done chan struct{}
	// With Shed, when the item arrived and how long its deadline gave it then, or zero.
	arrived, timeout time.Duration
}

// An item is shed once a wait exceeds its timeout divided by one of these.
const (
	// enqueueShare is for the wait of the key's oldest item, as a new one arrives. Refusing
	// the new one keeps the queue short, but notices a surge only after this long.
	enqueueShare = 8
	// sendShare is for the item's own wait, and leaves time for the round trip and the answer.
	sendShare = 4
)

func (e *entry[T]) isTooLong(wait, share time.Duration) bool {
	return e.timeout != 0 && wait > e.timeout/share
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
	e := entry[T]{item: item, weight: max(1, weight), alone: weight == Alone, cancelled: ctx.Done(), done: make(chan struct{}, 1)}
	if b.config.Shed {
		e.arrived = time.Since(b.started)
		if deadline, ok := ctx.Deadline(); ok {
			e.timeout = deadline.Sub(b.started) - e.arrived
		}
	}
	return Pending{e.done}, b.enqueue(key, e)
}

// Wait returns nil once Send has handled the item. If ctx ends first, it returns that error.
// An item that has been sent by then belongs to Send, so the caller must not touch it again.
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
	b.senders.Wait()
}

func (b *Batcher[T]) enqueue(key string, e entry[T]) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	q := b.queues[key]
	switch {
	case b.closed:
		return ErrClosed
	case b.queued > 0 && b.queued+2*e.weight > b.config.MaxQueued,
		q != nil && q.weight+2*e.weight > b.config.MaxQueued/2,
		q != nil && b.isBacklogged(q) && e.isTooLong(e.arrived-q.waiting[0].arrived, enqueueShare):
		return ErrFull
	case q == nil:
		q = &queue[T]{key: key}
		b.queues[key] = q
		b.active = append(b.active, q)
	}
	q.waiting = append(q.waiting, e)
	q.weight += e.weight
	b.queued += e.weight
	b.startSender()
	return nil
}

func (b *Batcher[T]) startSender() {
	if b.queued > 0 && b.maySend(b.inFlight) {
		b.inFlight++
		b.senders.Go(b.sendAll)
	}
}

// maySend reports whether a batch may be sent while some others are in flight.
func (b *Batcher[T]) maySend(others int) bool {
	others -= min(b.overdue, b.config.MaxOverdue)
	if others >= b.config.InFlight {
		return others < b.config.InFlight+b.config.ExtraInFlight && b.queued >= b.config.ExtraWeight
	}
	return others <= 0 || b.queued >= b.config.MinWeight || len(b.active) > 1
}

// isBacklogged reports whether more waits than the next batch can take. A slow batch with
// few waiting is no overload, and refusing them would help nobody.
func (b *Batcher[T]) isBacklogged(q *queue[T]) bool {
	return q.weight > b.config.MaxGroup || b.queued > b.config.MaxBatch
}

// sendAll sends one batch after another until none is ready.
func (b *Batcher[T]) sendAll() {
	var done []chan struct{}
	for {
		var groups []Group[T]
		if groups, done = b.takeBatch(done[:0]); len(groups) == 0 {
			return
		}
		b.send(groups)
		for _, d := range done {
			close(d)
		}
	}
}

// send counts a batch as overdue for as long as it is.
func (b *Batcher[T]) send(groups []Group[T]) {
	if b.config.MaxOverdue == 0 {
		b.config.Send(groups)
		return
	}
	timer := time.AfterFunc(b.config.OverdueAfter, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.overdue++
		b.startSender()
	})
	if b.config.Send(groups); !timer.Stop() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.overdue--
	}
}

// takeBatch takes the next batch's items. When there are none, its caller must stop.
func (b *Batcher[T]) takeBatch(done []chan struct{}) ([]Group[T], []chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var groups []Group[T]
	room := b.config.MaxBatch
	if !b.maySend(b.inFlight - 1) {
		room = 0
	}
	for n := len(b.active); n > 0 && room > 0 && (b.config.MaxKeys == 0 || len(groups) < b.config.MaxKeys); n-- {
		q := b.active[0]
		b.active = b.active[1:]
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
			b.active = append(b.active, q)
		} else {
			delete(b.queues, q.key)
		}
	}
	if len(groups) == 0 {
		b.inFlight--
	}
	return groups, done
}

// shed refuses items from the front that have waited too long.
func (b *Batcher[T]) shed(q *queue[T]) {
	for len(q.waiting) > 0 && b.isBacklogged(q) {
		e := &q.waiting[0]
		if !e.isTooLong(time.Since(b.started)-e.arrived, sendShare) {
			return
		}
		e.done <- struct{}{}
		q.weight -= e.weight
		b.queued -= e.weight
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
	for _, e := range q.waiting {
		if len(items) > 0 && (e.alone || weight+e.weight > room) {
			break
		}
		n++
		q.weight -= e.weight
		select {
		case <-e.cancelled:
		default:
			items = append(items, e.item)
			done = append(done, e.done)
			if weight += e.weight; e.alone {
				room = 0
			}
		}
	}
	q.drop(n)
	return items, weight, done
}
