package batch

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestExtraBatchIsSentOnlyWithEnoughWeight(t *testing.T) {
	sizes, finish := make(chan int), make(chan struct{})
	b := New(Config[int]{InFlight: 1, ExtraInFlight: 1, ExtraWeight: 3, MaxGroup: 100, MaxBatch: 100, MaxQueued: 100, Send: func(groups []Group[int]) {
		sizes <- len(groups[0].Items)
		<-finish
	}})
	defer b.Close()
	add := func(n int) {
		for range n {
			if err := b.enqueue("", entry[int]{weight: 1, done: make(chan struct{})}); err != nil {
				t.Fatal(err)
			}
		}
	}
	// With both batches in flight, the last four wait for one of them to finish.
	for _, want := range []int{1, 3} {
		if add(want); <-sizes != want {
			t.Errorf("a batch was not sent with the %d that had gathered", want)
		}
	}
	add(4)
	if close(finish); <-sizes != 4 {
		t.Error("a third batch was sent")
	}
}

func TestOverdueBatchesMakeRoomUpToABound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent atomic.Int32
		finish := make(chan struct{})
		b := New(Config[int]{InFlight: 1, MaxOverdue: 2, OverdueAfter: time.Second, MaxGroup: 1, MaxBatch: 1, MaxQueued: 100, Send: func([]Group[int]) {
			sent.Add(1)
			<-finish
		}})
		defer b.Close()
		defer close(finish)
		for range 10 {
			if _, err := b.Submit(t.Context(), "", 0, 1); err != nil {
				t.Fatal(err)
			}
		}
		for _, want := range []int32{1, 2, 3, 3, 3} {
			if synctest.Wait(); sent.Load() != want {
				t.Errorf("%d batches were sent, want %d", sent.Load(), want)
			}
			time.Sleep(time.Second)
		}
		for range 3 {
			finish <- struct{}{}
		}
		if synctest.Wait(); sent.Load() != 4 {
			t.Errorf("%d batches were sent once the overdue ones had ended, want 4", sent.Load())
		}
	})
}
