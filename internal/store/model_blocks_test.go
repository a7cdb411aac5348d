package store_test

import (
	"cmp"
	"slices"
	"time"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file has the model's blocks, which are the holds that other orders take from.

const (
	holdReduced  = pb.EventKind_EVENT_KIND_HOLD_REDUCED
	holdRefilled = pb.EventKind_EVENT_KIND_HOLD_REFILLED
)

// blockMove identifies the units that left a block at one time, or came back to it. The store may log them in any number of events.
type blockMove struct {
	kind   pb.EventKind
	id     string
	millis int64
}

// sources returns what one unit of a SKU takes from the lines of a block. It is empty if the block cannot supply the SKU.
func (m *model) sources(block *modelRecord, sku string) []*pb.Item {
	if slices.Contains(block.lines, sku) {
		return []*pb.Item{{Sku: sku, Quantity: 1}}
	}
	if len(m.skus[sku].rows) > 0 || slices.ContainsFunc(m.pools(sku), func(pool *pb.Item) bool { return !slices.Contains(block.lines, pool.GetSku()) }) {
		return nil
	}
	return m.pools(sku)
}

// drawn returns what some items take of a block's lines. Without a block it is nothing.
func (m *model) drawn(block *modelRecord, items []*pb.Item) (moved []*pb.Item) {
	if block == nil {
		return nil
	}
	for _, item := range items {
		for _, source := range m.sources(block, item.GetSku()) {
			part := &pb.Item{Sku: source.GetSku(), Quantity: source.GetQuantity() * item.GetQuantity()}
			if m.hallOf(source.GetSku()) != "" {
				part.Seats = item.GetSeats()
			}
			moved = append(moved, part)
		}
	}
	return merged(moved)
}

// blockAt returns the block of a reservation, if that lives at a time.
func (r *modelRecord) blockAt(t time.Time) *modelRecord {
	if r.block == nil || r.block.GetState() != held || !r.block.GetExpireTime().AsTime().After(t) {
		return nil
	}
	return r.block
}

// move takes some items out of a block, or gives them back. There may be no block.
func (m *model) move(kind pb.EventKind, block *modelRecord, items []*pb.Item) {
	moved := m.drawn(block, items)
	if len(moved) == 0 {
		return
	}
	if block.changed = m.now; kind == holdReduced {
		block.Items = merged(block.GetItems(), moved...)
	} else {
		block.Items = merged(slices.Concat(block.GetItems(), moved))
	}
	key := blockMove{kind, block.GetReservationId(), m.now.UnixMilli()}
	m.moves[key] = merged(slices.Concat(m.moves[key], moved))
}

// releaseNow ends a hold or a wait.
func (m *model) releaseNow(r *modelRecord) {
	m.move(holdRefilled, r.blockAt(m.now), r.GetItems())
	r.State, r.ExpireTime, r.changed = released, nil, m.now
}

// takeFrom makes a plan take from a block. Times do not apply to it.
func (p *plan) takeFrom(block *modelRecord) {
	p.block, p.inBlock, p.ignored = block, block.GetItems(), append(p.ignored, closed, notOpen)
}

// giveBackHold notes what a replaced hold gives back. If its block lives, the units go there, and only its own quota is freed.
func (p *plan) giveBackHold(old *modelRecord) {
	block := old.blockAt(p.now)
	refill := p.drawn(block, old.GetItems())
	if p.freed, p.refill = old.GetItems(), refill; block == nil || block == p.block {
		p.back = old.GetItems()
	}
	if block != nil && block == p.block {
		p.inBlock = merged(slices.Concat(p.inBlock, refill))
	}
	if block != nil && block != p.block && block.GetBuyerId() == p.buyer && old.GetBuyerId() == p.buyer {
		p.ownRefill = refill
	}
}

// blockLacks returns the obstacle if the block has too few units for some items, the last of which is of a SKU. It names the line
// that allows the fewest.
func (p *plan) blockLacks(items []*pb.Item, sku string) obstacle {
	if p.block == nil {
		return obstacle{}
	}
	sources := p.sources(p.block, sku)
	if len(sources) == 0 {
		return obstacle{soldOut, sku}
	}
	left := merged(p.inBlock, p.drawn(p.block, items[:len(items)-1])...)
	room := func(source *pb.Item) int64 { return quantityOf(left, source.GetSku()) / source.GetQuantity() }
	tightest := slices.MinFunc(sources, func(a, b *pb.Item) int { return cmp.Compare(room(a), room(b)) })
	return p.unless(room(tightest) < items[len(items)-1].GetQuantity(), soldOut, tightest.GetSku())
}

// stockLacks returns the obstacle if a SKU or a pool has too few free units for what some items do not take from the block.
func (p *plan) stockLacks(items []*pb.Item, counter string) obstacle {
	free := p.free(counter) + p.units(p.freed, counter) - p.units(p.refill, counter) - p.absorbed[counter]
	need := p.units(items, counter) - p.units(p.drawn(p.block, items), counter)
	return p.unless(need > max(0, free), soldOut, counter)
}
