package client

import (
	"context"
	"iter"
	"slices"
	"strconv"

	"google.golang.org/grpc"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// Seat is one seat. A request may name it by its Number or by its Label.
type Seat struct {
	Row string
	// Number is the seat's position in its row, from 1.
	Number int32
	// Label is what is printed on the seat, if its row has labels.
	Label string
}

// Printed returns what a ticket should show: the seat's label, or its number if it has none.
func (s Seat) Printed() string {
	if s.Label != "" {
		return s.Label
	}
	return strconv.Itoa(int(s.Number))
}

func seatsOf(messages []*inventoryv1.Seat) (seats []Seat) {
	for _, seat := range messages {
		seats = append(seats, Seat{Row: seat.GetRow(), Number: seat.GetNumber(), Label: seat.GetLabel()})
	}
	return seats
}

// Row is a line of seats that are side by side.
type Row struct {
	Name string
	// Seats is how many it has. With Labels it may be left out.
	Seats int32
	// Labels are what is printed on the seats, in order: none, or one for each.
	Labels []string
	// Aisles are the numbers of the seats that an aisle follows. No party is seated across one.
	Aisles []int32
}

// Seat returns the seat at a position, counted from 1, with its label if it has one.
func (r Row) Seat(number int32) Seat {
	seat := Seat{Row: r.Name, Number: number}
	if number >= 1 && int(number) <= len(r.Labels) {
		seat.Label = r.Labels[number-1]
	}
	return seat
}

func rowMessages(rows []Row) (messages []*inventoryv1.Row) {
	for _, row := range rows {
		messages = append(messages, &inventoryv1.Row{Name: row.Name, Seats: row.Seats, Labels: row.Labels, Aisles: row.Aisles})
	}
	return messages
}

// AddRows appends rows to a seated SKU, also during its sale. They rank after the rows that it has.
// A repeat changes nothing, and a name that the SKU has for another row is [ErrAlreadyExists].
func (c *Catalog) AddRows(ctx context.Context, sku string, rows ...Row) (_ *Stock, added bool, _ error) {
	request := &inventoryv1.AddRowsRequest{Catalog: c.name, Sku: sku, Rows: rowMessages(rows)}
	response, err := call(ctx, c.client, idempotent, "", c.client.api.AddRows, request)
	return response.GetStock(), response.GetAdded(), err
}

// SeatMap is a snapshot of a SKU's seats. The SDK never modifies one that it has yielded.
type SeatMap struct {
	Stock *Stock
	// Rows are all of the rows, best first.
	Rows []RowMap
}

// RowMap says which seats of a row are free.
type RowMap struct {
	Row
	// Free has a bit for each seat, as in the API's RowMap.
	Free []byte
}

// IsFree reports whether the row has this seat, and it is neither held nor sold.
func (r RowMap) IsFree(number int32) bool {
	bit := int(number) - 1
	return bit >= 0 && bit/8 < len(r.Free) && r.Free[bit/8]>>(bit%8)&1 == 1
}

// WatchSeats yields the whole map of a seated SKU, and again whenever it changes,
// until ctx ends. Only the rows that change cross the network. A slow reader skips
// states, and a stream that breaks resumes on any replica.
func (c *Catalog) WatchSeats(ctx context.Context, sku string) iter.Seq2[*SeatMap, error] {
	return func(yield func(*SeatMap, error) bool) {
		var rows []RowMap
		open := func(ctx context.Context) (grpc.ServerStreamingClient[inventoryv1.WatchSeatsResponse], error) {
			rows = nil // The SKU may have been made anew, with fewer rows.
			return c.client.api.WatchSeats(ctx, &inventoryv1.WatchSeatsRequest{Catalog: c.name, Sku: sku})
		}
		relay(ctx, c.client, true, open, func(changes *inventoryv1.WatchSeatsResponse) *SeatMap {
			rows = slices.Clone(rows)
			for _, row := range changes.GetRows() {
				added := max(0, int(row.GetIndex())+1-len(rows))
				rows = append(rows, make([]RowMap, added)...)
				rows[row.GetIndex()] = RowMap{Row{row.GetName(), row.GetSeats(), row.GetLabels(), row.GetAisles()}, row.GetFree()}
			}
			return &SeatMap{Stock: changes.GetStock(), Rows: rows}
		}, yield)
	}
}
