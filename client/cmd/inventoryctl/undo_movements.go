package main

import (
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// movement is what an adjustment, a shipment or a return says of one SKU or pool.
type movement struct {
	// at is its effective time, or nil for now.
	at *timestamppb.Timestamp
	// shelf and shipped are the changes of the units on the shelf and of those shipped.
	shelf, shipped int64
}

// movementReader reads the movements out of a ledger's shipments and returns.
type movementReader struct {
	catalog *client.Catalog
	// pools has what each SKU drew from at the last event. It is nil until the first movement.
	pools map[string][]*inventoryv1.Item
	// returnedAt is the effective time of the last return.
	returnedAt *timestamppb.Timestamp
}

// read returns an event's movements by SKU and pool. It must be given every event, in order.
func (r *movementReader) read(ctx context.Context, event *client.Event) (map[string]movement, error) {
	blank, shipping := movement{at: event.GetEffectiveTime()}, int64(1)
	switch kind := event.GetKind(); {
	case kind == inventoryv1.EventKind_EVENT_KIND_STOCK_CREATED && r.pools != nil:
		r.pools[event.GetStock().GetSku()] = event.GetStock().GetDrawsFrom()
	case kind == inventoryv1.EventKind_EVENT_KIND_RETURNED:
		r.returnedAt, shipping = blank.at, -1
	case kind == inventoryv1.EventKind_EVENT_KIND_SHIPPED && event.GetRequestId() == "":
		blank.at = r.returnedAt // These are shipped units that an exchange keeps. They cancel a part of its return.
	}
	if len(event.GetShipped())+len(event.GetWrittenOff()) == 0 {
		return nil, nil
	}
	if err := r.findPools(ctx, event.GetCursor()); err != nil {
		return nil, err
	}
	moves := map[string]movement{}
	add := func(items []*inventoryv1.Item, shelf, shipped int64) {
		for _, item := range items {
			for _, part := range append([]*inventoryv1.Item{{Sku: item.GetSku(), Quantity: 1}}, r.pools[item.GetSku()]...) {
				m, units := blank, item.GetQuantity()*part.GetQuantity()
				m.shelf, m.shipped = moves[part.GetSku()].shelf+shelf*units, moves[part.GetSku()].shipped+shipped*units
				moves[part.GetSku()] = m
			}
		}
	}
	if add(event.GetShipped(), -shipping, shipping); len(event.GetWrittenOff()) > 0 {
		add(event.GetReturned(), -1, 0)
	}
	return moves, nil
}

// findPools finds, once, what each SKU drew from at a cursor. For a SKU that has been deleted
// since, only the event of that says so.
func (r *movementReader) findPools(ctx context.Context, cursor string) error {
	if r.pools != nil {
		return nil
	}
	pools, deleted := map[string][]*inventoryv1.Item{}, map[string]bool{}
	for stock, err := range r.catalog.ListStock(ctx) {
		if err != nil {
			return err
		}
		if len(stock.GetDrawsFrom()) > 0 {
			pools[stock.GetSku()] = stock.GetDrawsFrom()
		}
	}
	for event, err := range r.catalog.ReadEvents(ctx, cursor) {
		if err != nil {
			return err
		}
		if sku := event.GetStock().GetSku(); event.GetKind() == inventoryv1.EventKind_EVENT_KIND_STOCK_DELETED && !deleted[sku] {
			pools[sku], deleted[sku] = event.GetStock().GetDrawsFrom(), true
		}
	}
	r.pools = pools
	return nil
}
