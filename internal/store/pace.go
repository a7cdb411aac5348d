package store

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/inventoryd/inventoryd/internal/batch"
	"github.com/inventoryd/inventoryd/internal/store/format"
)

const (
	// While a shard is busy, a replica's scans get one part in scanShare of its time.
	scanShare = 10
	// It is busy while its catalogs' sequences rise by busyEvents in a busyWindow, through any replica.
	busyEvents = 250
	busyWindow = 250 * time.Millisecond
	// scansAtOnce also bounds the memory of pages that are being read.
	scansAtOnce    = 16
	searchesAtOnce = 4
)

// What a scan's answer costs Redis. Its round trip cannot tell, since that includes the sales in the same flight.
const (
	costOfStep  = 30 * time.Microsecond
	costOfValue = 700 * time.Nanosecond
	costOfByte  = 5 * time.Nanosecond
)

// pacer makes a shard's scans yield to its sales.
type pacer struct {
	turns chan struct{}
	// searches admits only a few of those to the turns, so that a crowd of them is not ahead of every other scan.
	searches chan struct{}

	mu         sync.Mutex
	window     time.Time
	events     int64
	busyUntil  time.Time
	restsUntil time.Time
}

func newPacer() *pacer {
	return &pacer{turns: make(chan struct{}, scansAtOnce), searches: make(chan struct{}, searchesAtOnce)}
}

// saw takes in that some events have happened on the shard.
func (p *pacer) saw(events int64, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.window) > busyWindow {
		p.window, p.events = now, 0
	}
	if p.events += events; p.events >= busyEvents {
		p.busyUntil = now.Add(2 * busyWindow)
	}
}

// pace runs one step of a scan when its turn comes.
func (p *pacer) pace(ctx context.Context, step func() (format.Reply, error)) (reply format.Reply, err error) {
	gone := p.turn(ctx, func() time.Duration {
		reply, err = step()
		return costOfStep + time.Duration(reply.Count())*costOfValue + time.Duration(len(reply.Text))*costOfByte
	})
	return reply, cmp.Or(gone, err)
}

// turn runs work, which returns what it cost Redis, once the shard has rested from the scans before.
func (p *pacer) turn(ctx context.Context, work func() time.Duration) error {
	leave, err := batch.Enter(ctx, p.turns)
	if err != nil {
		return err
	}
	defer leave()
	if rest := p.charge(0); rest > 0 {
		if err := batch.Pause(ctx, rest); err != nil {
			return err
		}
	}
	p.charge(work())
	return nil
}

// charge adds the rest that some cost calls for, and returns how much rest is left.
func (p *pacer) charge(cost time.Duration) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if now.After(p.busyUntil) {
		p.restsUntil = now
		return 0
	}
	if p.restsUntil.Before(now) {
		p.restsUntil = now
	}
	p.restsUntil = p.restsUntil.Add(scanShare * cost)
	return p.restsUntil.Sub(now)
}
