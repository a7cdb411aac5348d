package pgsync

import (
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/backup"
)

func TestChooseFindsTheGenerationForAPoint(t *testing.T) {
	// Event n happens at second n.
	span := func(catalog string, first, last int64) *generation {
		return &generation{Catalog: catalog, FirstSequence: first, Sequence: last, FirstTime: new(time.Unix(first, 0)), Time: new(time.Unix(last, 0))}
	}
	generations := []*generation{span("shop@1", 10, 20), span("shop", 30, 42), span("shop", 40, 50), span("shop", 60, 70)}
	for point, want := range map[int64]int{
		5:  0, // The server must undo the rest.
		10: 0,
		25: 0, // The next generation is of another catalog.
		39: 1,
		41: 2, // It has fewer changes to replay.
		50: 2,
		55: 3, // No generation has the point, and only the later one has its events.
		99: 3,
	} {
		for _, until := range []backup.Until{{Sequence: &point}, {Time: time.Unix(point, 0)}} {
			if got := choose(generations, until); got != generations[want] {
				t.Errorf("until %d: got the generation from %d, want that from %d", point, got.FirstSequence, generations[want].FirstSequence)
			}
		}
	}
	if got := choose(generations, backup.Until{}); got != generations[3] {
		t.Errorf("got the generation from %d, want the last", got.FirstSequence)
	}
}
