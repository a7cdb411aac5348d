package budget

import (
	"context"
	"sync"
	"time"

	"github.com/inventoryd/inventoryd/internal/batch"
)

const (
	// While a shard is busy, scans pause for restFactor times as long as they cost Redis.
	restFactor = 10
	// A shard is busy while it handles at least busyEvents in a busyWindow, from all replicas together.
	busyEvents = 250
	busyWindow = 250 * time.Millisecond

	// scanSlots also bounds the memory of the pages that are being read and decoded.
	scanSlots = 16
	// Visits have slots of their own, because a hold must expire on time however many scans are paused.
	visitSlots = 64
)

// Shard is one replica's budget for background work on one Redis shard.
type Shard struct {
	scans, visits chan struct{}

	mu          sync.Mutex
	windowStart time.Time
	events      int64
	busyUntil   time.Time
	restUntil   time.Time
}

// NewShard returns the budget of an idle shard.
func NewShard() *Shard {
	return &Shard{scans: make(chan struct{}, scanSlots), visits: make(chan struct{}, visitSlots)}
}

// Observe counts orders or events on the shard, to tell whether it is busy.
func (s *Shard) Observe(events int64, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Sub(s.windowStart) > busyWindow {
		s.windowStart, s.events = now, 0
	}
	if s.events += events; s.events >= busyEvents {
		s.busyUntil = now.Add(2 * busyWindow)
	}
}

// Visit waits until the sweep may visit another catalog. The caller must call done when the visit ends.
func (s *Shard) Visit(ctx context.Context) (done func(), _ error) { return batch.Enter(ctx, s.visits) }

// Scan calls readPage, which returns an estimate of the time that it cost Redis. On a busy
// shard it first waits out the rest that earlier pages have earned. It fails only if ctx ends.
func (s *Shard) Scan(ctx context.Context, readPage func() (cost time.Duration)) error {
	done, err := batch.Enter(ctx, s.scans)
	if err != nil {
		return err
	}
	defer done()
	if rest := s.charge(0); rest > 0 {
		if err := batch.Pause(ctx, rest); err != nil {
			return err
		}
	}
	s.charge(readPage())
	return nil
}

// charge extends the rest for a page's cost, and returns how much of the rest is left.
func (s *Shard) charge(cost time.Duration) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if now.After(s.busyUntil) {
		s.restUntil = now
		return 0
	}
	if s.restUntil.Before(now) {
		s.restUntil = now
	}
	s.restUntil = s.restUntil.Add(restFactor * cost)
	return s.restUntil.Sub(now)
}

// PageCost estimates the time that Redis takes to answer with some values and bytes. The
// duration of the round trip cannot be used, because it includes the orders that shared it.
func PageCost(values, bytes int) time.Duration {
	const perPage, perValue, perByte = 30 * time.Microsecond, 700 * time.Nanosecond, 5 * time.Nanosecond
	return perPage + time.Duration(values)*perValue + time.Duration(bytes)*perByte
}
