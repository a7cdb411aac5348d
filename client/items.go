package client

import (
	"cmp"
	"fmt"

	"github.com/inventoryd/inventoryd/internal/inventory"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// Item is one line of a cart.
type Item struct {
	SKU string
	// Quantity may be left out when Seats are named.
	Quantity int64
	// Alternatives are other SKUs, in order of preference. If SKU cannot supply the whole quantity,
	// the line takes the first of these that can.
	Alternatives []string
	// Split lets the line take units from several of SKU and Alternatives, in that order, and accept
	// seats that are not side by side.
	Split bool
	// Seats names the exact seats that are wanted. Without them, a SKU with seats gives the best ones
	// that are side by side.
	Seats []Seat
}

// ItemOf converts an item from the API, such as one in a reservation, to an Item.
func ItemOf(line *inventoryv1.Item) Item {
	return Item{
		SKU: line.GetSku(), Quantity: line.GetQuantity(), Alternatives: line.GetAlternatives(), Split: line.GetSplit(), Seats: seatsOf(line.GetSeats()),
	}
}

// fill copies the item into its protobuf message, so that the caller may reuse its slices.
func (item *Item) fill(line *inventoryv1.Item) {
	line.Sku, line.Quantity, line.Split = item.SKU, item.Quantity, item.Split
	line.Alternatives = append(line.Alternatives, item.Alternatives...)
	for _, seat := range item.Seats {
		line.Seats = append(line.Seats, &inventoryv1.Seat{Row: seat.Row, Number: seat.Number, Label: seat.Label})
	}
}

func itemMessages(items []Item) []*inventoryv1.Item {
	lines := make([]inventoryv1.Item, len(items))
	messages := make([]*inventoryv1.Item, len(items))
	for i := range items {
		items[i].fill(&lines[i])
		messages[i] = &lines[i]
	}
	return messages
}

// weighItems returns the items' weight in a batch: one for each line, alternative
// and seat. It refuses what could make a whole batch fail.
func weighItems(field string, items []Item) (weight int, _ error) {
	if len(items) > inventory.MaxCartLines {
		return 0, fmt.Errorf("%s must have at most %d lines, not %d", field, inventory.MaxCartLines, len(items))
	}
	skus, seats := len(items), 0
	for i := range items {
		if err := items[i].checkText(); err != nil {
			return 0, fmt.Errorf("%s[%d].%w", field, i, err)
		}
		skus += len(items[i].Alternatives)
		seats += len(items[i].Seats)
	}
	switch {
	case skus > inventory.MaxCartSKUs:
		return 0, fmt.Errorf("%s must name at most %d SKUs and alternatives, not %d", field, inventory.MaxCartSKUs, skus)
	case seats > inventory.MaxCartSeats:
		return 0, fmt.Errorf("%s must name at most %d seats, not %d", field, inventory.MaxCartSeats, seats)
	}
	return skus + seats, nil
}

func (item *Item) checkText() error {
	err := inventory.CheckText("sku", item.SKU)
	for _, sku := range item.Alternatives {
		err = cmp.Or(err, inventory.CheckText("alternatives", sku))
	}
	for _, seat := range item.Seats {
		err = cmp.Or(err, inventory.CheckText("seats.row", seat.Row), inventory.CheckOptionalText("seats.label", seat.Label))
	}
	return err
}

// weighMetadata returns the metadata's weight in a batch: one for each inventory.MaxTextBytes of
// its encoded size. It rejects metadata that is over the limits.
func weighMetadata(metadata map[string]string) (weight int, _ error) {
	const framing = 9 // the most bytes that protobuf adds to a key and its value
	if len(metadata) == 0 {
		return 0, nil
	}
	size := 0
	for key, value := range metadata {
		size += len(key) + len(value)
	}
	if len(metadata) > inventory.MaxMetadataKeys || size > inventory.MaxMetadataBytes {
		return 0, fmt.Errorf("metadata must have at most %d keys and %d bytes, not %d and %d",
			inventory.MaxMetadataKeys, inventory.MaxMetadataBytes, len(metadata), size)
	}
	return (size + framing*len(metadata)) / inventory.MaxTextBytes, nil
}
