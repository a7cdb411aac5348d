package batch_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/inventoryd/inventoryd/internal/batch"
)

// gate is a batcher with one batch, which finishes only when the test says.
type gate struct {
	*batch.Batcher[int]
	batches chan string
}

func newGate(t *testing.T) *gate {
	g := &gate{batches: make(chan string)}
	g.Batcher = batch.New(batch.Config[int]{
		InFlight: 1, MaxGroup: 3, MaxBatch: 4, MaxKeys: 3, MaxQueued: 20,
		Send: func(groups []batch.Group[int]) { g.batches <- fmt.Sprint(groups) },
	})
	g.submit(t.Context(), "first", 0, 1)
	return g
}

// submit returns once the item is queued, refused or in flight.
func (g *gate) submit(ctx context.Context, key string, item, weight int) <-chan error {
	result := make(chan error, 1)
	go func() { result <- g.Do(ctx, key, item, weight) }()
	synctest.Wait()
	return result
}

func (g *gate) want(t *testing.T, batches ...string) {
	t.Helper()
	go func() {
		g.Close()
		close(g.batches)
	}()
	var got []string
	for batch := range g.batches {
		got = append(got, batch)
	}
	if diff := cmp.Diff(append([]string{"[{first [0]}]"}, batches...), got); diff != "" {
		t.Error(diff)
	}
}

func TestLoneItemLeavesAtOnceAndKeysTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t)
		for i := range 7 {
			g.submit(t.Context(), "hot", i, 1)
		}
		g.submit(t.Context(), "quiet", 0, 1)
		g.submit(t.Context(), "third", 0, 1)
		g.want(t, "[{hot [0 1 2]} {quiet [0]}]", "[{third [0]} {hot [3 4 5]}]", "[{hot [6]}]")
	})
}

func TestHeavyItemGoesAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t)
		for i, weight := range []int{4, 1, batch.Alone, 1} {
			g.submit(t.Context(), "k", i, weight)
		}
		g.want(t, "[{k [0]}]", "[{k [1]}]", "[{k [2]}]", "[{k [3]}]")
	})
}

func TestItemOfACallerWhoHasGoneIsNotSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t)
		ctx, cancel := context.WithCancel(t.Context())
		var gone <-chan error
		for _, key := range []string{"a", "b", "c"} {
			gone = g.submit(ctx, key, 1, 1)
		}
		g.submit(t.Context(), "c", 2, 1)
		cancel()
		if err := <-gone; !errors.Is(err, context.Canceled) {
			t.Errorf("Do = %v", err)
		}
		g.want(t, "[{c [2]}]")
	})
}

func TestNeitherOneKeyNorHeavyItemsFillTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t)
		g.submit(t.Context(), "hot", 1, 7)
		hot := g.submit(t.Context(), "hot", 2, 3)
		g.submit(t.Context(), "hot", 6, 1)
		g.submit(t.Context(), "quiet", 3, 6)
		last := g.submit(t.Context(), "last", 4, 4)
		if !errors.Is(<-hot, batch.ErrFull) || !errors.Is(<-last, batch.ErrFull) {
			t.Error("an item past a bound was queued")
		}
		g.want(t, "[{hot [1]}]", "[{quiet [3]}]", "[{hot [6]}]")
		if err := g.Do(t.Context(), "late", 5, 1); !errors.Is(err, batch.ErrClosed) {
			t.Errorf("after Close, Do = %v", err)
		}
	})
}

func TestSecondBatchWaitsForEnoughWeightOrAnotherKey(t *testing.T) {
	for _, keys := range [][]string{{"k", "k", "k"}, {"k", "other"}} {
		synctest.Test(t, func(t *testing.T) {
			var out atomic.Int32
			finish := make(chan struct{})
			g := &gate{Batcher: batch.New(batch.Config[int]{
				InFlight: 2, MinWeight: 3, MaxGroup: 9, MaxBatch: 9, MaxQueued: 20,
				Send: func([]batch.Group[int]) { out.Add(1); <-finish },
			})}
			defer close(finish)
			g.submit(t.Context(), "k", 0, 1)
			for _, key := range keys {
				if out.Load() != 1 {
					t.Errorf("%v: the second batch left early", keys)
				}
				g.submit(t.Context(), key, 0, 1)
			}
			if out.Load() != 2 {
				t.Errorf("%v: the second batch did not leave", keys)
			}
		})
	}
}

// newSheddingGate has a batch's worth of items waiting, each with a timeout of one second.
func newSheddingGate(t *testing.T) (_ *gate, submit func(item int) <-chan error, first <-chan error) {
	g := &gate{batches: make(chan string)}
	g.Batcher = batch.New(batch.Config[int]{
		InFlight: 1, MaxGroup: 2, MaxBatch: 4, MaxQueued: 100, Shed: true,
		Send: func(groups []batch.Group[int]) { g.batches <- fmt.Sprint(groups) },
	})
	g.submit(t.Context(), "first", 0, 1)
	submit = func(item int) <-chan error {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		t.Cleanup(cancel)
		return g.submit(ctx, "k", item, 1)
	}
	first = submit(1)
	submit(2)
	return g, submit, first
}

func TestANewItemIsShedBehindALongWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, submit, _ := newSheddingGate(t)
		submit(3)
		time.Sleep(125 * time.Millisecond)
		submit(4)
		time.Sleep(time.Millisecond)
		if err := <-submit(5); !errors.Is(err, batch.ErrFull) {
			t.Errorf("Do = %v", err)
		}
		g.submit(t.Context(), "k", 6, 1) // with no deadline
		g.want(t, "[{k [1 2]}]", "[{k [3 4]}]", "[{k [6]}]")
	})
}

func TestAnItemThatWaitedTooLongMakesWayForFresherOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, submit, first := newSheddingGate(t)
		time.Sleep(100 * time.Millisecond)
		submit(3)
		time.Sleep(151 * time.Millisecond)
		g.want(t, "[{k [2 3]}]")
		if err := <-first; !errors.Is(err, batch.ErrFull) {
			t.Errorf("Do = %v", err)
		}
	})
}

func TestASlowBatchAloneShedsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, _, _ := newSheddingGate(t)
		time.Sleep(900 * time.Millisecond)
		g.want(t, "[{k [1 2]}]")
	})
}

func TestABatchHasOnlySoManyKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t)
		for i, key := range []string{"a", "b", "c", "d"} {
			g.submit(t.Context(), key, i, 1)
		}
		g.want(t, "[{a [0]} {b [1]} {c [2]}]", "[{d [3]}]")
	})
}
