package proctest

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"testing"
)

// Soak reports whether `make soak` asks for the long form of a test, and returns
// the seed. The short form always has the seed 1.
func Soak(t TB) (seed uint64, soaking bool) {
	t.Helper()
	text := os.Getenv("INVENTORY_SOAK")
	if text == "" {
		return 1, false
	}
	seed, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		t.Fatalf("INVENTORY_SOAK must be a seed: %v", err)
	}
	return seed, true
}

// Sized returns long in the soak, and short otherwise.
func Sized[T any](t TB, short, long T) T {
	t.Helper()
	if _, soaking := Soak(t); soaking {
		return long
	}
	return short
}

// Median returns the middle of some measurements, or the higher of the two in the middle.
func Median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

// OnlyInSoak skips a test outside the soak. It is for tests that bound a time, a rate or
// the memory of a process, which only an idle machine without the race detector can judge.
func OnlyInSoak(t testing.TB) {
	t.Helper()
	if _, soaking := Soak(t); !soaking {
		t.Skip("this test runs only in `make soak`")
	}
}
