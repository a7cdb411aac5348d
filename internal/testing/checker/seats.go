package checker

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file has halls, and the promises about seats.

// Row is one row of a hall.
type Row struct {
	Name   int     `json:"name"`
	Seats  int32   `json:"seats"`
	Aisles []int32 `json:"aisles,omitzero"`
	// Labelled gives each seat the label from labelOf.
	Labelled bool `json:"labelled,omitzero"`
}

// labelBase makes labels count downwards, so that most are also the number of another seat.
const labelBase = 7

func labelOf(number int32) string { return fmt.Sprint(labelBase - number) }

func rowsOf(rows []Row) (all []*pb.Row) {
	for _, row := range rows {
		next := &pb.Row{Name: fmt.Sprint(row.Name), Seats: row.Seats, Aisles: row.Aisles}
		for i := int32(1); row.Labelled && i <= row.Seats; i++ {
			next.Labels = append(next.Labels, labelOf(i))
		}
		all = append(all, next)
	}
	return all
}

func seatsIn(rows []Row) (n int64) {
	for _, row := range rows {
		n += int64(row.Seats)
	}
	return n
}

type seat struct {
	hall, row string
	number    int32
}

// hallOf returns the SKU that has the seats of a SKU, which may be itself. It is empty if there are none.
func (snap *snapshot) hallOf(sku string) string {
	for counter := range snap.counters(sku) {
		if snap.stocks[counter].seated() {
			return counter
		}
	}
	return ""
}

// seatsOf returns the seats that some lines have, or name by number or by label.
func (snap *snapshot) seatsOf(lines ...*pb.Item) (seats []seat) {
	for _, line := range lines {
		for _, s := range line.GetSeats() {
			at := seat{snap.hallOf(line.GetSku()), s.GetRow(), s.GetNumber()}
			if label, err := strconv.Atoi(s.GetLabel()); err == nil && at.number == 0 {
				at.number = labelBase - int32(label)
			}
			seats = append(seats, at)
		}
	}
	return seats
}

// sections returns the seats of a hall, cut at the end of each row and at each aisle.
func (snap *snapshot) sections(hall string) (all [][]seat) {
	for _, row := range snap.stocks[hall].rows {
		for i := range row.Seats {
			if i == 0 || slices.Contains(row.Aisles, i) {
				all = append(all, nil)
			}
			all[len(all)-1] = append(all[len(all)-1], seat{hall, fmt.Sprint(row.Name), i + 1})
		}
	}
	return all
}

// checkLabels returns an error unless each seat of a line is one of its hall, with its label.
func (snap *snapshot) checkLabels(line *pb.Item) error {
	for _, s := range line.GetSeats() {
		if !slices.ContainsFunc(snap.stocks[snap.hallOf(line.GetSku())].rows, func(row Row) bool {
			rightLabel := row.Labelled && s.GetLabel() == labelOf(s.GetNumber()) || !row.Labelled && s.GetLabel() == ""
			return fmt.Sprint(row.Name) == s.GetRow() && s.GetNumber() >= 1 && s.GetNumber() <= row.Seats && rightLabel
		}) {
			return fmt.Errorf("%s has no seat {%v}", line.GetSku(), s)
		}
	}
	return nil
}

func seatsExist(c change) error {
	if !c.is().in(held, sold) {
		return nil
	}
	for _, item := range c.is().GetItems() {
		if err := c.after.checkLabels(item); err != nil {
			return err
		}
	}
	return nil
}

func seatsOnce(c change) error {
	for at, owners := range c.after.seats {
		if owners < 0 || owners > 1 {
			return fmt.Errorf("%d orders have the seat %v", owners, at)
		}
	}
	return nil
}

// party is the seats that the service chose for a cart in one hall, or in one line of a block.
type party struct {
	// size counts them all, and together has those of the SKUs that had no leave to sit apart.
	size     int32
	together []seat
}

// sitsTogether allows a SKU to sit apart if a line with split names it, if a swap gives back seats of it, or if the cart asks for
// or takes all of a block's line. Such seats may lie between the others.
func sitsTogether(c change) error {
	if !c.takes() || c.GetReacquired() {
		return nil
	}
	o, parties := c.is(), map[string]party{}
	block, fromBlock := c.last.blockOf(o)
	named := c.after.seatsOf(o.cart...)
	for _, item := range o.GetItems() {
		sku := item.GetSku()
		chosen := slices.DeleteFunc(c.after.seatsOf(item), func(at seat) bool { return slices.Contains(named, at) })
		source := c.after.seatSource(block, sku)
		var asked int64
		for _, line := range o.cart {
			if c.after.seatSource(block, line.GetSku()) == source {
				asked += line.GetQuantity()
			}
		}
		has := quantities(block.GetItems())[source]
		emptied := fromBlock && (asked == has || quantities(c.after.orders[o.GetFromHold()].GetItems())[source] == 0)
		split := slices.ContainsFunc(o.cart, func(line *pb.Item) bool { return line.GetSplit() && slices.Contains(choices(line), sku) })
		p := parties[source]
		if p.size += int32(len(chosen)); !emptied && !split && c.givenBack(sku) == 0 {
			p.together = append(p.together, chosen...)
		}
		parties[source] = p
	}
	for p := range maps.Values(parties) {
		if len(p.together) > 0 && !slices.ContainsFunc(c.after.sections(p.together[0].hall), p.sitsIn) {
			return fmt.Errorf("%s asked for %v", describe(o.Reservation), o.cart)
		}
	}
	return nil
}

func (p party) sitsIn(section []seat) bool {
	first, last := p.together[0].number, p.together[0].number
	for _, at := range p.together {
		if first, last = min(first, at.number), max(last, at.number); !slices.Contains(section, at) {
			return false
		}
	}
	return last-first < p.size
}
