package sale_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"testing/cryptotest"
	"time"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
	"github.com/inventoryd/inventoryd/server/servertest"
)

const (
	entrants       = 100
	entriesInACall = 5
)

// groupsOf returns the groups that an entrant belongs to. A fair draw favours none of them.
func groupsOf(entrant int) []string {
	return []string{
		fmt.Sprint("tenth ", entrant*10/entrants+1, " to enter"),
		fmt.Sprint("entry ", entrant%entriesInACall+1, " of a call"),
		fmt.Sprint("replica ", replicaOf(entrant)),
	}
}

func replicaOf(entrant int) int { return entrant / entriesInACall % 2 }

// drawHalf holds a draw with a unit for every second entrant, and returns the ids of the winners.
func (s *shop) drawHalf() []string {
	s.init("a", entrants/2)
	s.openIn("a", time.Hour)
	for first := 0; first < entrants; first += entriesInACall {
		var entries []*pb.ReserveRequest
		for entrant := first; entrant < first+entriesInACall; entrant++ {
			entries = append(entries, s.waiter(entrantID(entrant), item("a", 1)))
		}
		s.only = s.each[replicaOf(first)]
		s.batch(entries...)
	}
	s.openIn("a", 0)
	winners := s.offers()
	s.want("winners", int64(len(winners)), entrants/2)
	s.audit()
	return winners
}

func entrantID(entrant int) string { return fmt.Sprintf("entrant%03d", entrant) }

// seededSite has its replicas in this process, so that the seed decides each draw as long as calls go one at a time.
func seededSite(t *testing.T, seed uint64) *site {
	cryptotest.SetGlobalRandom(t, seed)
	s := emptySite(t)
	for range 2 {
		s.connect(t, servertest.Start(t, servertest.WithRedis(s.redis.URL())).Addr())
	}
	return s
}

// By Hoeffding's bound, which also holds without replacement, a fair draw leaves a group of n entries
// more than d wins from n/2 with a chance below 2 exp(-2d²/n).
func TestTheDrawIsUniform(t *testing.T) {
	const badLuck = 1e-7 // for all groups together
	seed, _ := proctest.Soak(t)
	site := seededSite(t, seed)
	entries, wins := map[string]float64{}, map[string]float64{}
	for range proctest.Sized(t, 40, 400) {
		winners := site.newShop(t).drawHalf()
		for entrant := range entrants {
			for _, group := range groupsOf(entrant) {
				if entries[group]++; slices.Contains(winners, entrantID(entrant)) {
					wins[group]++
				}
			}
		}
	}
	for group, n := range entries {
		if most := math.Sqrt(n / 2 * math.Log(2*float64(len(entries))/badLuck)); math.Abs(wins[group]-n/2) > most {
			t.Errorf("with seed %d, %s won %.0f of %.0f, want half within %.0f", seed, group, wins[group], n, most)
		}
	}
}

// wantShuffled fails if offers went out in the order of entry, which happens by chance to 20 entrants once in 10^18 draws.
func (s *shop) wantShuffled(entered, offers []string) {
	s.t.Helper()
	if slices.Equal(entered, offers) || !slices.Equal(slices.Sorted(slices.Values(entered)), slices.Sorted(slices.Values(offers))) {
		s.t.Errorf("offers went to %v, want %v in another order", offers, entered)
	}
}

func (s *shop) wantSecretPlace(id string) {
	s.t.Helper()
	if r := s.lookUp(id); r.GetState() != pb.State_STATE_WAITING || r.Ahead != nil {
		s.t.Errorf("before the opening a look-up gives %v", r)
	}
}

func TestPlacesInTheDraw(t *testing.T) {
	newSite(t).runAudited(t, map[string]func(*shop){
		"are secret, and ahead of all who join later": func(s *shop) {
			s.init("a", 0)
			s.openIn("a", time.Hour)
			drawn := s.lineUp("drawn", 20, item("a", 1))
			s.wantSecretPlace(drawn[0])
			s.openIn("a", 0)
			s.join("later", item("a", 1))
			s.wantAhead("later", 20)
			s.addUnits("a", 20)
			s.wantShuffled(drawn, s.offers())
		},
		"are drawn although an alternative is open and sold out": func(s *shop) {
			s.init("a", 20)
			s.init("gone", 0)
			s.openIn("a", time.Hour)
			drawn := s.lineUp("drawn", 20, &pb.Item{Sku: "a", Quantity: 1, Alternatives: []string{"gone"}})
			s.wantSecretPlace(drawn[0])
			s.openIn("a", 0)
			s.wantShuffled(drawn, s.offers())
		},
		"of a second opening are behind those who were waiting": func(s *shop) {
			s.init("a", 0)
			s.openIn("a", time.Hour)
			s.join("loser", item("a", 1))
			s.openIn("a", 0)
			s.join("later", item("a", 1))
			s.openIn("a", time.Hour)
			s.lineUp("drawn", 20, item("a", 1))
			s.addUnits("a", 2)
			s.openIn("a", 0)
			s.wantOffers("loser", "later")
		},
	})
}
