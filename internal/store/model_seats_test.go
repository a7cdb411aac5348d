package store_test

import (
	"cmp"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file has the model's halls, and how it seats a cart. A game has at most one hall.

const noSeat = pb.ErrorReason_ERROR_REASON_SEAT_NOT_FOUND

// hallOf returns the SKU that has the seats of a SKU, which may be itself. It is empty if there are none.
func (m *model) hallOf(sku string) string {
	for _, name := range m.counters(sku) {
		if len(m.skus[name].rows) > 0 {
			return name
		}
	}
	return ""
}

func seatAt(row *pb.Row, number int32) *pb.Seat {
	seat := &pb.Seat{Row: row.GetName(), Number: number}
	if len(row.GetLabels()) > 0 {
		seat.Label = row.GetLabels()[number-1]
	}
	return seat
}

// names returns a test for the seat that a request means by its number, its label or both.
func names(asked *pb.Seat) func(*pb.Seat) bool {
	return func(seat *pb.Seat) bool {
		return seat.GetRow() == asked.GetRow() && cmp.Or(asked.GetNumber(), seat.GetNumber()) == seat.GetNumber() && cmp.Or(asked.GetLabel(), seat.GetLabel()) == seat.GetLabel()
	}
}

// resolved returns those of some seats that a request names, and whether they are all there.
func resolved(asked, among []*pb.Seat) (seats []*pb.Seat, _ bool) {
	for _, seat := range asked {
		if at := slices.IndexFunc(among, names(seat)); at >= 0 {
			seats = append(seats, among[at])
		}
	}
	return seats, len(seats) == len(asked)
}

func sameSeat(a *pb.Seat) func(*pb.Seat) bool {
	return func(b *pb.Seat) bool { return a.GetRow() == b.GetRow() && a.GetNumber() == b.GetNumber() }
}

func sortedSeats(seats []*pb.Seat) []*pb.Seat {
	return slices.SortedFunc(slices.Values(seats), func(a, b *pb.Seat) int {
		return cmp.Or(cmp.Compare(a.GetRow(), b.GetRow()), cmp.Compare(a.GetNumber(), b.GetNumber()), cmp.Compare(a.GetLabel(), b.GetLabel()))
	})
}

func hasRepeat(seats []*pb.Seat) bool {
	return slices.ContainsFunc(seats, func(seat *pb.Seat) bool { return len(seats)-len(except(seats, seat)) > 1 })
}

func except(seats []*pb.Seat, less ...*pb.Seat) []*pb.Seat {
	return slices.DeleteFunc(slices.Clone(seats), func(seat *pb.Seat) bool { return slices.ContainsFunc(less, sameSeat(seat)) })
}

// allSeats returns the seats of a hall, best row first.
func (m *model) allSeats(hall string) (seats []*pb.Seat) {
	for _, row := range m.skus[hall].rows {
		for n := range row.GetSeats() {
			seats = append(seats, seatAt(row, n+1))
		}
	}
	return seats
}

// named returns the seats that a line names, and whether its hall has them all.
func (m *model) named(line *pb.Item) ([]*pb.Seat, bool) {
	if len(line.GetSeats()) == 0 {
		return nil, true
	}
	return resolved(line.GetSeats(), m.allSeats(m.hallOf(line.GetSku())))
}

// seatFault returns the error of a cart that names seats wrongly.
func (m *model) seatFault(lines []*pb.Item) pb.ErrorReason {
	var all []*pb.Seat
	for _, line := range lines {
		if len(line.GetSeats()) > 0 && m.hallOf(line.GetSku()) == "" {
			return invalid
		}
		seats, ok := m.named(line)
		if !ok {
			return noSeat
		}
		if all = append(all, seats...); hasRepeat(all) {
			return invalid
		}
	}
	return 0
}

func allSeatsOf(items []*pb.Item) (seats []*pb.Seat) {
	for _, item := range items {
		seats = append(seats, item.GetSeats()...)
	}
	return seats
}

func (m *model) freeSeats(hall string, back ...*pb.Item) []*pb.Seat {
	return except(m.allSeats(hall), allSeatsOf(merged(m.itemsOf(held, sold), back...))...)
}

// asksBlockFor reports whether a SKU itself must come from the block, because that has its line or lacks those of its pools.
func (p *plan) asksBlockFor(sku string) bool {
	return p.block != nil && (slices.Contains(p.block.lines, sku) || len(p.sources(p.block, sku)) == 0)
}

// seatSource returns the hall in which a SKU finds its seats, or the line of the block.
func (p *plan) seatSource(sku string) string {
	if p.asksBlockFor(sku) && p.hallOf(sku) != "" {
		return sku
	}
	return p.hallOf(sku)
}

// offeredSeats returns the seats that a source had for the cart at first, best row first.
func (p *plan) offeredSeats(source string) []*pb.Seat {
	if !p.asksBlockFor(source) {
		return except(p.freeSeats(source, p.freed...), allSeatsOf(p.refill)...)
	}
	all := p.allSeats(p.hallOf(source))
	return except(all, except(all, seatsOf(p.inBlock, source)...)...)
}

// namedIn returns the seats that the cart names in a source, leaving out the lines that cannot have theirs.
func (p *plan) namedIn(source string, free []*pb.Seat) (seats []*pb.Seat) {
	for _, line := range p.lines {
		if named, _ := p.named(line); p.seatSource(line.GetSku()) == source && len(except(named, free...)) == 0 {
			seats = append(seats, named...)
		}
	}
	return seats
}

// seat finds seats for an item that is about to be taken for a line. An item that joins a party moves the whole party.
func (p *plan) seat(item, line *pb.Item) bool {
	source := p.seatSource(item.GetSku())
	free := p.offeredSeats(source)
	if named, _ := p.named(line); len(named) > 0 {
		item.Seats = named
		return len(except(named, free...)) == 0
	}
	free = except(free, p.namedIn(source, free)...)
	party, apart := append(slices.Clip(p.parties[source]), item), free
	for _, other := range p.taken {
		if p.seatSource(other.GetSku()) == source {
			if apart = except(apart, other.GetSeats()...); !slices.Contains(party, other) {
				free = except(free, other.GetSeats()...)
			}
		}
	}
	rows := p.skus[p.hallOf(source)].rows
	seats := bestBlock(rows, free, sum(party))
	if seats != nil {
		for _, member := range party {
			member.Seats, seats = seats[:member.GetQuantity()], seats[member.GetQuantity():]
		}
		p.parties[source] = party
		return true
	}
	if !line.GetSplit() && !p.givenBack(item.GetSku(), item.GetQuantity()) && !p.empties(source, item, apart) || int64(len(apart)) < item.GetQuantity() {
		return false
	}
	if item.Seats = bestBlock(rows, apart, item.GetQuantity()); item.Seats == nil {
		item.Seats = apart[:item.GetQuantity()]
	}
	return true
}

// empties reports whether an item takes the last seats of a block's line, or the cart's first choices ask for all of that line.
func (p *plan) empties(source string, item *pb.Item, left []*pb.Seat) bool {
	asked := slices.DeleteFunc(slices.Clone(p.lines), func(line *pb.Item) bool { return p.seatSource(line.GetSku()) != source })
	return p.block != nil && (int64(len(left)) == item.GetQuantity() || sum(asked) == quantityOf(p.inBlock, source))
}

// runsOf returns the longest runs of a row's free seats that no aisle cuts.
func runsOf(row *pb.Row, free []*pb.Seat) (runs [][]*pb.Seat) {
	var last int32
	for _, seat := range free {
		if seat.GetRow() != row.GetName() {
			continue
		}
		if last == 0 || seat.GetNumber() != last+1 || slices.Contains(row.GetAisles(), last) {
			runs = append(runs, nil)
		}
		runs[len(runs)-1], last = append(runs[len(runs)-1], seat), seat.GetNumber()
	}
	return runs
}

// bestBlock looks at every place for a party.
func bestBlock(rows []*pb.Row, free []*pb.Seat, party int64) []*pb.Seat {
	type place struct {
		seats        []*pb.Seat
		strands, row int
		distance     float64
	}
	var places []place
	size := int(party)
	for i, row := range rows {
		for _, run := range runsOf(row, free) {
			for left := 0; left+size <= len(run); left++ {
				at := place{seats: run[left : left+size], row: i, distance: math.Abs(float64(2*int(run[left].GetNumber())+size-1) - float64(row.GetSeats()+1))}
				if left == 1 || len(run)-size-left == 1 {
					at.strands = 1
				}
				if size%2 == 1 || len(run)%2 == 1 || left%2 == 0 {
					places = append(places, at)
				}
			}
		}
	}
	if len(places) == 0 {
		return nil
	}
	return slices.MinFunc(places, func(a, b place) int {
		return cmp.Or(a.strands-b.strands, a.row-b.row, cmp.Compare(a.distance, b.distance))
	}).seats
}

// takenSeats returns the seats that the cart names for a SKU or in a hall, and cannot have.
func (p *plan) takenSeats(sku string) (seats []*pb.Seat) {
	for _, line := range p.lines {
		if named, _ := p.named(line); len(named) > 0 && (line.GetSku() == sku || p.seatSource(line.GetSku()) == sku) {
			seats = append(seats, except(named, p.offeredSeats(p.seatSource(line.GetSku()))...)...)
		}
	}
	return sortedSeats(seats)
}

func (m *model) addRows(req *pb.AddRowsRequest) (*pb.AddRowsResponse, pb.ErrorReason) {
	stock, reason := m.stock(req.GetSku())
	if !stock.GetSeated() {
		return nil, cmp.Or(reason, invalid)
	}
	s := m.skus[req.GetSku()]
	var known, same int
	var seats int64
	for _, row := range req.GetRows() {
		seats += int64(row.GetSeats())
		if at := slices.IndexFunc(s.rows, func(other *pb.Row) bool { return other.GetName() == row.GetName() }); at >= 0 {
			if known++; proto.Equal(s.rows[at], row) {
				same++
			}
		}
	}
	if known == 0 {
		s.rows, s.total = slices.Concat(s.rows, req.GetRows()), s.total+seats
		m.log(&pb.Event{Kind: adjusted, Stock: &pb.Stock{Sku: req.GetSku()}, Delta: seats, Reason: "rows added"})
	} else if same < len(req.GetRows()) {
		return nil, pb.ErrorReason_ERROR_REASON_SKU_EXISTS
	}
	stock, _ = m.stock(req.GetSku())
	return &pb.AddRowsResponse{Stock: stock, Added: known == 0}, 0
}
