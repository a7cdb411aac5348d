package admission

import (
	"math"
	"runtime/metrics"
	"time"
)

const (
	// The live heap is large above largeHeap, or above a third of Go's memory limit if that is more.
	largeHeap = 256 << 20
	// It counts as large for this much longer, or else a flood would fill it again after each collection.
	largeHeapFor      = 5 * time.Second
	heapCheckInterval = 25 * time.Millisecond
)

// checkHeap catches requests that arrive in pieces too small for gRPC to take from the pool. While the
// heap is large, a generation is also full once the process has allocated twice generationBytes, for any purpose.
func (u *uploads) checkHeap() {
	g := u.current.Load()
	allocated, isLarge := readHeap()
	if isLarge {
		u.heapLargeUntil.Store(time.Now().Add(largeHeapFor).UnixNano())
	}
	if time.Now().UnixNano() < u.heapLargeUntil.Load() && allocated-g.allocatedBefore >= 2*generationBytes {
		u.replace(g)
	}
	if u.reads.Load() > 0 {
		u.heapCheck.Reset(heapCheckInterval)
	}
}

// readHeap returns all that the process has ever allocated, and whether the live heap is large.
func readHeap() (allocated uint64, isLarge bool) {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/gomemlimit:bytes"}}
	metrics.Read(samples)
	live, limit := samples[1].Value.Uint64(), samples[2].Value.Uint64()
	return samples[0].Value.Uint64(), live > largeHeap && (limit == math.MaxInt64 || live > limit/3)
}
