package sale_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func (s *shop) staffHold(id string, items ...*pb.Item) *pb.ReserveRequest {
	request := s.hold(id, "", time.Hour, items...)
	request.Override = true
	return request
}

func fromHold(id string, request *pb.ReserveRequest) *pb.ReserveRequest {
	request.FromHold = id
	return request
}

// owners says which reservation has each seat.
type owners map[string]string

func seatsOf(reservation *pb.Reservation) (seats []string) {
	for _, line := range reservation.GetItems() {
		for _, seat := range line.GetSeats() {
			seats = append(seats, fmt.Sprint(seat.GetRow(), ":", seat.GetNumber()))
		}
	}
	return seats
}

func (s *shop) give(to owners, reservation *pb.Reservation) {
	for _, seat := range seatsOf(reservation) {
		if to[seat] != "" {
			s.t.Errorf("%s got the seat %s, which %s has", reservation.GetReservationId(), seat, to[seat])
		}
		to[seat] = reservation.GetReservationId()
	}
}

// Buyers draw on a block through both replicas, and pay, release or let their holds expire. The
// public asks for the same hall all the while, of which nothing else is free.
func TestBlockIsRushed(t *testing.T) {
	const rows, seats = 10, 10 * seatsInARow
	s, orders := newSite(t).newShop(t), proctest.Sized(t, 2000, 50_000)
	seed, _ := proctest.Soak(t)
	s.ok(s.create(&pb.InitStockRequest{Sku: "hall", Rows: rowsOf(rows, seatsInARow)}))
	s.initDrawing("child", seats, "hall")
	s.wantOutcome(s.staffHold("block", &pb.Item{Sku: "hall", Quantity: seats, Split: true}), reserved)

	var mu sync.Mutex
	bought := owners{}
	share(orders, 128, func(i int) {
		random := rand.New(rand.NewPCG(seed, uint64(i)))
		id, line := strconv.Itoa(i), item([]string{"hall", "child"}[random.IntN(2)], 1+random.Int64N(3))
		// So few pay that the block lasts for most of the run.
		pays, releases, length := random.IntN(orders) < seats, random.IntN(2) == 0, time.Hour
		if !releases {
			length = time.Duration(1+random.IntN(30)) * time.Millisecond
		}
		if i%10 == 0 {
			s.wantOutcome(s.order("public-"+id, item("hall", 1)), soldOut)
		}
		answer := s.reserve(fromHold("block", s.hold(id, id, length, line)))
		switch {
		case answer.GetOutcome() == soldOut:
		case answer.GetOutcome() != reserved:
			s.t.Errorf("got %v", answer)
		case pays && s.passed(s.confirm(id)):
			mu.Lock()
			defer mu.Unlock()
			s.give(bought, answer.GetReservation())
		case releases:
			s.ok(s.release(id))
		}
	})

	proctest.Eventually(t, "the last holds to expire", func() bool { return len(seatsOf(s.lookUp("block")))+len(bought) >= seats })
	s.wantSameOwnersInLedger(bought)
	left := s.lookUp("block")
	sold, all := int64(len(bought)), maps.Clone(bought)
	s.give(all, left)
	s.want("seats sold or in the block", int64(len(all)), seats)
	s.want("held", s.counts("hall").GetHeld(), seats-sold)
	s.ok(s.release("block"))
	s.wantCounts("hall", sold, seats-sold)
	s.audit()
}

// wantSameOwnersInLedger checks that no two orders ever had one seat, and that only the buyers have any in the end.
func (s *shop) wantSameOwnersInLedger(bought owners) {
	replayed, kinds := owners{}, map[pb.EventKind]int{}
	for event, err := range s.sdk().ReadEvents(s.ctx, "") {
		if s.ok(err); event.GetReservation().GetFromHold() == "" {
			continue
		}
		switch kinds[event.GetKind()]++; event.GetKind() {
		case pb.EventKind_EVENT_KIND_HELD:
			s.give(replayed, event.GetReservation())
		case pb.EventKind_EVENT_KIND_RELEASED, pb.EventKind_EVENT_KIND_EXPIRED:
			for _, seat := range seatsOf(event.GetReservation()) {
				delete(replayed, seat)
			}
		}
	}
	if s.t.Log(kinds); len(kinds) != 4 {
		s.t.Error("want holds that were paid, released and left to expire")
	}
	if !maps.Equal(replayed, bought) {
		s.t.Errorf("the ledger has the seats %v, and the buyers %v", replayed, bought)
	}
}

// Each code is a hold of one seat. Two buyers present it at once, to different replicas, before the sale opens.
func TestEveryCodeIsRedeemedOnce(t *testing.T) {
	const batch = 500
	s, codes := newSite(t).newShop(t), proctest.Sized(t, 2000, 100_000)
	code := func(i int) string { return fmt.Sprint("code-", i) }
	s.ok(s.create(&pb.InitStockRequest{Sku: "hall", Rows: rowsOf(codes/seatsInARow, seatsInARow)}))
	s.openIn("hall", 24*time.Hour)
	s.limitTo("hall", 1)
	if _, soaking := proctest.Soak(t); soaking {
		defer s.watchSlowLog()()
	}
	s.fill(codes, func(i int) *pb.ReserveRequest { return s.staffHold(code(i), item("hall", 1)) })
	promised := owners{}
	for _, event := range s.eventsOf(pb.EventKind_EVENT_KIND_HELD) {
		s.give(promised, event.GetReservation())
	}
	s.want("seats behind codes", int64(len(promised)), int64(codes))

	share(codes/batch, 4, func(b int) {
		var results [2][]*pb.BatchReserveResult
		crowd(2, func(replica int) bool {
			request := &pb.BatchReserveRequest{}
			for i := b * batch; i < (b+1)*batch; i++ {
				order := fromHold(code(i), s.order(fmt.Sprint(i, "-", replica), item("hall", 1)))
				order.BuyerId = order.GetReservationId()
				request.Requests = append(request.Requests, order)
			}
			response, err := s.each[replica].BatchReserve(s.ctx, request)
			s.ok(err)
			results[replica] = response.GetResults()
			return true
		})
		for i := range min(len(results[0]), len(results[1])) {
			won, lost := results[0][i].GetResponse(), results[1][i].GetResponse()
			if won.GetOutcome() != reserved {
				won, lost = lost, won
			}
			if seats := seatsOf(won.GetReservation()); len(seats) != 1 || promised[seats[0]] != code(b*batch+i) || lost.GetOutcome() != soldOut {
				s.t.Errorf("%s gave %v and %v", code(b*batch+i), results[0][i], results[1][i])
				return
			}
		}
	})
	s.wantCounts("hall", int64(codes), 0)
	s.audit()
}
