package budget

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// small returns a budget of 100 bytes.
func small() *Memory { return newMemory(func() int64 { return 300 }) }

func TestStreamsAreRefusedPastTheBudget(t *testing.T) {
	b := small()
	first, second := b.Stream(), b.Stream()
	if err := errors.Join(first.Grow(60), first.Grow(10), first.Grow(70), second.Grow(30)); err != nil {
		t.Fatal(err)
	}
	if err := second.Grow(31); inventory.ReasonOf(err) != inventory.ReasonOverloaded {
		t.Fatalf("past the budget, Raise = %v", err)
	}
	first.Release()
	if err := second.Grow(100); err != nil {
		t.Fatal(err)
	}
}

func TestAuditsWaitInTurnAndOneAlwaysRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := small()
		if _, err := b.Audit(t.Context(), 151); inventory.ReasonOf(err) != inventory.ReasonOverloaded {
			t.Fatalf("over half of the limit, Audit = %v", err)
		}
		stream := b.Stream()
		err := stream.Grow(100)
		running, failure := b.Audit(t.Context(), 10)
		if err := errors.Join(err, failure); err != nil {
			t.Fatal(err)
		}
		stream.Release()

		large := make(chan error)
		go func() {
			_, err := b.Audit(t.Context(), 150)
			large <- err
		}()
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, err := b.Audit(ctx, 10); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("an audit that would overtake a large one got %v", err)
		}
		running.Release()
		if err := <-large; err != nil {
			t.Fatal(err)
		}
	})
}
