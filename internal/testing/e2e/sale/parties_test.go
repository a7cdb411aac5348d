package sale_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func TestAHouseOfCouplesSellsOut(t *testing.T) {
	site, seats := newSite(t), proctest.Sized(t, 2000, 40_000)
	for name, layout := range map[string]*pb.Row{
		"rows of 8":        {Seats: 8},
		"rows of 40":       {Seats: 40},
		"rows with aisles": {Seats: 20, Aisles: []int32{4, 16}},
	} {
		t.Run(name, func(t *testing.T) {
			s, rows := site.newShop(t), rowsOf(seats/int(layout.GetSeats()), int(layout.GetSeats()))
			for _, row := range rows {
				row.Aisles = layout.GetAisles()
			}
			s.ok(s.create(&pb.InitStockRequest{Sku: "hall", Rows: rows}))
			// There are just enough couples, so one refusal leaves seats unsold.
			share(seats/2, 256, func(i int) { s.wantOutcome(s.order(strconv.Itoa(i), item("hall", 2)), reserved) })
			s.wantCounts("hall", int64(seats), 0)
			s.audit()
		})
	}
}

// seatInTurn offers a new hall to some parties in order, and returns how many seats stay unsold.
func (s *shop) seatInTurn(rows []*pb.Row, parties []int64) int64 {
	s.ok(s.create(&pb.InitStockRequest{Sku: "hall", Rows: rows}))
	requests := s.orders(len(parties), func(i int) *pb.Item { return item("hall", parties[i]) })
	for batch := range slices.Chunk(requests, 1000) {
		for _, result := range s.batch(batch...) {
			if outcome := result.GetResponse().GetOutcome(); outcome != reserved && outcome != soldOut {
				s.t.Fatalf("got %v", result)
			}
		}
	}
	return s.counts("hall").GetAvailable()
}

// The release that did not yet keep seats in pairs stranded almost none among mixed parties. It
// gets the same parties in the same order, and so sets the bound.
func TestMixedPartiesStrandNoMoreThanBefore(t *testing.T) {
	const release = "4db8f88"
	current, released := newSite(t), emptySite(t)
	program := proctest.Released(t, release, proctest.Inventoryd)
	released.connect(t, proctest.StartServer(t, proctest.Server{Program: program, Args: []string{"--redis", released.redis.URL()}}).Addr())
	seed, _ := proctest.Soak(t)
	for name, mix := range map[string][]int64{
		"1 to 6":         {1, 2, 3, 4, 5, 6},
		"2 to 6":         {2, 3, 4, 5, 6},
		"mostly couples": {2, 2, 2, 2, 2, 2, 3, 4, 4, 5},
	} {
		for _, length := range []int{21, 40} {
			t.Run(name+" in rows of "+strconv.Itoa(length), func(t *testing.T) {
				rows, random := rowsOf(proctest.Sized(t, 8000, 40_000)/length, length), rand.New(rand.NewPCG(seed, 0))
				seats := int64(len(rows) * length)
				var parties []int64
				for wanted := int64(0); wanted < seats*11/10; wanted += parties[len(parties)-1] {
					parties = append(parties, mix[random.IntN(len(mix))])
				}
				before, now := released.newShop(t).seatInTurn(rows, parties), current.newShop(t).seatInTurn(rows, parties)
				t.Logf("seed %d: %d of %d seats stay unsold, and %d with the release", seed, now, seats, before)
				// Two rules that are equally good still differ by chance, for which one seat in a thousand is allowed.
				if now > before+seats/1000 {
					t.Error("that is more than before")
				}
			})
		}
	}
}
