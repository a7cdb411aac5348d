package load

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/inventoryd/inventoryd/internal/batch"
)

// schedule hands out the numbers of checkouts. In a closed loop a checkout is due
// when a worker is free. In an open loop each has its own time, and a late one is
// still timed from then, so that queueing in the generator counts as latency.
type schedule struct {
	Pace
	start time.Time
	total int64         // checkouts in the sale, if time does not end it first
	end   time.Duration // when sending stops
	next  atomic.Int64
}

// newSchedule lets an open loop that has fallen behind send for grace beyond its duration.
func newSchedule(pace Pace, grace time.Duration) *schedule {
	s := &schedule{Pace: pace, total: math.MaxInt64 / 2, end: math.MaxInt64}
	if pace.Buyers > 0 {
		s.total = pace.Buyers
	}
	if pace.Duration > 0 {
		s.end = pace.Duration
	}
	if pace.Duration > 0 && s.openLoop() {
		s.total = min(s.total, s.dueBy(pace.Duration-1))
		s.end += grace
	}
	return s
}

func (s *schedule) openLoop() bool { return s.Rate > 0 }

func (s *schedule) now() time.Duration { return time.Since(s.start) }

// due returns when a checkout of an open loop is to be sent. The rate climbs in a
// straight line during the ramp, so the count grows with the square of the time.
func (s *schedule) due(number int64) time.Duration {
	ramp, seconds := s.Ramp.Seconds(), float64(number)/s.Rate
	if seconds < ramp/2 {
		seconds = math.Sqrt(2 * ramp * seconds)
	} else {
		seconds += ramp / 2
	}
	const century = 100 * 365 * 24 * 3600 // fits a Duration
	return time.Duration(min(seconds, century) * float64(time.Second))
}

// dueBy is the inverse of due: how many checkouts are due at or before a time.
func (s *schedule) dueBy(t time.Duration) int64 {
	ramp, seconds := s.Ramp.Seconds(), t.Seconds()
	if seconds < ramp {
		return int64(s.Rate*seconds*seconds/(2*ramp)) + 1
	}
	return int64(s.Rate*(seconds-ramp/2)) + 1
}

// claim takes up to most consecutive checkouts and waits until they are due. It
// returns none when the sale is over.
func (s *schedule) claim(ctx context.Context, now time.Duration, most int) (first int64, n int) {
	if now >= s.end || ctx.Err() != nil {
		return 0, 0
	}
	if !s.openLoop() {
		first = s.next.Add(int64(most)) - int64(most)
		return first, int(max(0, min(int64(most), s.total-first)))
	}
	for {
		if first = s.next.Load(); first >= s.total {
			return 0, 0
		}
		// A batch takes only what is due, so it never waits to fill.
		n = int(max(1, min(int64(most), s.dueBy(now)-first, s.total-first)))
		if s.next.CompareAndSwap(first, first+int64(n)) {
			break
		}
	}
	if wait := s.due(first) - now; wait > 0 && batch.Pause(ctx, wait) != nil {
		return 0, 0
	}
	return first, n
}

// unsent returns how many checkouts of an open loop never had a free worker.
func (s *schedule) unsent() int64 {
	if !s.openLoop() {
		return 0
	}
	return s.total - s.next.Load()
}

// done returns how much of the sale is over, from 0 to 1.
func (s *schedule) done(answered int64) float64 {
	share := float64(answered) / float64(s.total)
	if s.Duration > 0 {
		share = max(share, float64(s.now())/float64(s.Duration))
	}
	return min(share, 1)
}
