package batch

import "testing"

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
