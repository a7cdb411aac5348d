// Package budget limits background work: streams, audits, scans and the sweep's visits. Memory is the part
// that the whole process shares, and Shard is the part that each Redis shard has to itself.
package budget

import (
	"context"
	"runtime/debug"
	"sync"

	"github.com/inventoryd/inventoryd/internal/batch"
	"github.com/inventoryd/inventoryd/internal/inventory"
)

const maxBytes = 320 << 20

var errNoRoom = inventory.Errorf(inventory.ReasonOverloaded, "the replica has no memory for this stream; back off, or use another replica")

// Memory is the memory that streams and audits share.
type Memory struct {
	// limit returns the most memory that the process should use.
	limit func() int64
	// firstInLine is a lock that the next audit holds while it waits, so that small audits cannot starve a large one.
	firstInLine chan struct{}
	freed       chan struct{}

	mu     sync.Mutex
	used   int64
	audits int
}

// Process is the budget of this process, which follows Go's memory limit.
var Process = newMemory(func() int64 { return debug.SetMemoryLimit(-1) })

func newMemory(limit func() int64) *Memory {
	return &Memory{limit: limit, firstInLine: make(chan struct{}, 1), freed: make(chan struct{}, 1)}
}

// Allocation is one stream's or audit's share of the memory. It is not safe for concurrent use.
type Allocation struct {
	memory *Memory
	bytes  int64
	audits int
}

// Stream returns an empty allocation for a stream.
func (m *Memory) Stream() *Allocation { return &Allocation{memory: m} }

// Grow makes the allocation at least the given size, or fails. It does not wait, because other streams may stay for days.
func (a *Allocation) Grow(bytes int) error {
	if more := int64(bytes) - a.bytes; more > 0 {
		if !a.memory.take(more, 0) {
			return errNoRoom
		}
		a.bytes += more
	}
	return nil
}

// Audit waits until an audit fits. One may always run, so that streams cannot shut audits out.
func (m *Memory) Audit(ctx context.Context, bytes int64) (*Allocation, error) {
	if limit := m.limit(); bytes > limit/2 {
		return nil, inventory.Errorf(inventory.ReasonOverloaded,
			"an audit of this catalog needs %d MiB, over half of the replica's %d MiB; use a replica with more memory", bytes>>20, limit>>20)
	}
	unlock, err := batch.Enter(ctx, m.firstInLine)
	if err != nil {
		return nil, err
	}
	defer unlock()
	for !m.take(bytes, 1) {
		select {
		case <-m.freed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return &Allocation{memory: m, bytes: bytes, audits: 1}, nil
}

func (m *Memory) take(bytes int64, audits int) bool {
	size := min(maxBytes, m.limit()/3)
	m.mu.Lock()
	defer m.mu.Unlock()
	if onlyAudit := audits > 0 && m.audits == 0; m.used+bytes > size && !onlyAudit {
		return false
	}
	m.used, m.audits = m.used+bytes, m.audits+audits
	return true
}

// Release gives the allocation back.
func (a *Allocation) Release() {
	m := a.memory
	m.mu.Lock()
	m.used, m.audits = m.used-a.bytes, m.audits-a.audits
	m.mu.Unlock()
	select {
	case m.freed <- struct{}{}:
	default:
	}
}
