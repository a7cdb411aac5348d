package main

import (
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// collectLessOften trades memory for speed, unless the operator has tuned the
// collector. A replica's live heap is a few megabytes, so by default it would be
// collected a hundred times a second. The ballast, whose pages are never touched,
// spaces collections out without multiplying the heap of an overloaded replica.
func collectLessOften() (ballast []byte) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return nil
	}
	tuneCollector(struct{}{})
	return make([]byte, 32<<20)
}

// tuneCollector runs after every collection. It lets a small heap triple before the next, and
// a large one grow by half, or else streams that hold 200 MiB would take a whole GiB.
func tuneCollector(struct{}) {
	const garbage = 192 << 20
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(min(max(50, 100*garbage/(1+live[0].Value.Uint64())), 200)))
	runtime.AddCleanup(new(*int), tuneCollector, struct{}{})
}

// limitMemory makes the collector keep within the container's memory, unless GOMEMLIMIT is set.
func limitMemory(besideRedis bool, logger *slog.Logger) {
	share := 0.9
	if besideRedis {
		share = 0.5
	}
	if _, err := memlimit.Set(memlimit.WithRatio(share)); err != nil {
		logger.Debug("no container's memory limit was found", "error", err)
	}
}
