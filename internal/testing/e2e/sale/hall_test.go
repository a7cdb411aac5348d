package sale_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	seatsInARow         = 40
	freeSeat, takenSeat = ".", "#"
)

func rowsOf(rows, length int) []*pb.Row {
	all := make([]*pb.Row, rows)
	for i := range all {
		all[i] = &pb.Row{Name: strconv.Itoa(i), Seats: int32(length)}
	}
	return all
}

// block is seats side by side, counted from 0.
type block struct{ row, first, length int }

func (b block) seats() (seats []*pb.Seat) {
	for i := range b.length {
		seats = append(seats, &pb.Seat{Row: strconv.Itoa(b.row), Number: int32(b.first + i + 1)})
	}
	return seats
}

// party wants a block of some length. If it names its seats, it wants that block.
type party struct {
	block
	namesSeats bool
}

func (p party) line() *pb.Item {
	if p.namesSeats {
		return &pb.Item{Sku: "hall", Seats: p.seats()}
	}
	return item("hall", int64(p.length))
}

// chart has a byte for each seat, row by row.
type chart [][]byte

func emptyChart(rows int) (c chart) {
	for range rows {
		c = append(c, bytes.Repeat([]byte(freeSeat), seatsInARow))
	}
	return c
}

func (c chart) isFree(b block) bool {
	return !bytes.Contains(c[b.row][b.first:][:b.length], []byte(takenSeat))
}

func (c chart) take(b block) { copy(c[b.row][b.first:], bytes.Repeat([]byte(takenSeat), b.length)) }

// firstFit returns the first block that would do for a party.
func (c chart) firstFit(p party) (_ block, found bool) {
	if p.namesSeats {
		return p.block, c.isFree(p.block)
	}
	wanted := bytes.Repeat([]byte(freeSeat), p.length)
	for row, seats := range c {
		if first := bytes.Index(seats, wanted); first >= 0 {
			return block{row, first, p.length}, true
		}
	}
	return block{}, false
}

// stranded counts the free seats that have no free neighbour.
func (c chart) stranded() (n int) {
	for _, seats := range c {
		for run := range bytes.SplitSeq(seats, []byte(takenSeat)) {
			if len(run) == 1 {
				n++
			}
		}
	}
	return n
}

// Parties come for one and a half times the hall, and one in five names its seats.
func TestHallIsRushed(t *testing.T) {
	site, rows := newSite(t), proctest.Sized(t, 2000, 20_000)/seatsInARow
	seed, _ := proctest.Soak(t)
	for _, smallest := range []int{1, 2} {
		t.Run(fmt.Sprintf("parties of %d to 6", smallest), func(t *testing.T) {
			s, random := site.newShop(t), rand.New(rand.NewPCG(seed, 0))
			var parties []party
			for wanted := 0; wanted < rows*seatsInARow*3/2; wanted += parties[len(parties)-1].length {
				length := smallest + random.IntN(7-smallest)
				parties = append(parties, party{block{random.IntN(rows), random.IntN(seatsInARow - length + 1), length}, random.IntN(5) == 0})
			}
			s.ok(s.create(&pb.InitStockRequest{Sku: "hall", Rows: rowsOf(rows, seatsInARow)}))
			answers := make([]*pb.ReserveResponse, len(parties))
			share(len(parties), 256, func(i int) {
				request := s.order(strconv.Itoa(i), parties[i].line())
				request.IsRetry = true // puts a refusal in the ledger too, at the moment when it was decided
				answers[i] = s.reserve(request)
			})
			s.wantSeatMap(s.replayHall(rows, parties, answers))
			s.audit()
		})
	}
}

// replayHall checks each answer against the hall as it was then. It also seats the same
// parties, in the same order, in the first block that fits, and compares the two halls.
func (s *shop) replayHall(rows int, parties []party, answers []*pb.ReserveResponse) chart {
	hall, firstFit := emptyChart(rows), emptyChart(rows)
	var replayed, stranded, strandedByFirstFit int
	for event, err := range s.sdk().ReadEvents(s.ctx, "") {
		if s.ok(err); event.GetReservation() == nil {
			continue
		}
		i := s.number(event.GetReservation().GetReservationId())
		s.seatAsAnswered(hall, parties[i], answers[i])
		if b, found := firstFit.firstFit(parties[i]); found {
			firstFit.take(b)
		}
		if replayed++; replayed%10 == 0 {
			stranded, strandedByFirstFit = max(stranded, hall.stranded()), max(strandedByFirstFit, firstFit.stranded())
		}
	}
	s.want("parties in the ledger", int64(replayed), int64(len(parties)))
	s.t.Logf("%d calls; stranded single seats, at most and at the end: %d and %d, against %d and %d with the first block that fits",
		len(parties), stranded, hall.stranded(), strandedByFirstFit, firstFit.stranded())
	if hall.stranded() > firstFit.stranded() {
		s.t.Error("the first block that fits strands fewer")
	}
	return hall
}

func (s *shop) seatAsAnswered(hall chart, p party, answer *pb.ReserveResponse) {
	if answer.GetOutcome() != reserved {
		if b, found := hall.firstFit(p); found || answer.GetOutcome() != soldOut {
			s.t.Fatalf("%+v got %v, with %+v free", p, answer, b)
		}
		return
	}
	got, b := answer.GetReservation().GetItems()[0], p.block
	if first := got.GetSeats()[0]; !p.namesSeats {
		b.row, b.first = s.number(first.GetRow()), int(first.GetNumber())-1
	}
	if !proto.Equal(got, &pb.Item{Sku: "hall", Quantity: int64(b.length), Seats: b.seats()}) || !hall.isFree(b) {
		s.t.Fatalf("%+v got %v, in the row %s", p, got, hall[b.row])
	}
	hall.take(b)
}

func (s *shop) wantSeatMap(want chart) {
	for seatMap, err := range s.sdk().WatchSeats(s.ctx, "hall") {
		if err != nil {
			s.t.Fatal(err)
		}
		for row := range want {
			for n := range seatsInARow {
				if seatMap.Rows[row].IsFree(int32(n+1)) != want.isFree(block{row, n, 1}) {
					s.t.Fatalf("the seat map has %v for the row %s", seatMap.Rows[row], want[row])
				}
			}
		}
		return
	}
}
