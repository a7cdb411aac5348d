package budget

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestScansRestOnlyWhileTheShardIsBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := NewShard()
		const steps, cost = 100, time.Millisecond
		scan := func(eventsEach int64) time.Duration {
			start := time.Now()
			for range steps {
				s.Observe(eventsEach, time.Now())
				if err := s.Scan(t.Context(), func() time.Duration { return cost }); err != nil {
					t.Fatal(err)
				}
			}
			return time.Since(start)
		}
		if took := scan(1); took != 0 {
			t.Errorf("beside a trickle, the scan rested for %v", took)
		}
		if took := scan(busyEvents); took < 5*steps*cost {
			t.Errorf("beside a sale, %v of work took only %v", steps*cost, took)
		}
		time.Sleep(time.Second)
		if took := scan(0); took != 0 {
			t.Errorf("after the sale, the scan rested for %v", took)
		}
	})
}

func TestFullScanSlotsDelayScansButNotVisits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, finish := NewShard(), make(chan struct{})
		var started atomic.Int32
		for range scanSlots + 1 {
			go func() {
				_ = s.Scan(t.Context(), func() time.Duration {
					started.Add(1)
					<-finish
					return 0
				})
			}()
		}
		synctest.Wait()
		if n := started.Load(); n != scanSlots {
			t.Errorf("%d scans run at once, want %d", n, scanSlots)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := s.Visit(ctx); err != nil {
			t.Errorf("Visit = %v", err)
		}
		close(finish)
		synctest.Wait()
		if n := started.Load(); n != scanSlots+1 {
			t.Errorf("%d scans ran, want all %d", n, scanSlots+1)
		}
	})
}
