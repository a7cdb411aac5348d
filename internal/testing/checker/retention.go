package checker

import (
	"fmt"
	"slices"
	"time"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file has the promises about what is pruned, and when.

const (
	notEarly = "nothing is forgotten early"
	notLate  = "what is due is pruned"
)

// keepFor returns the least and the most time for which a record stays after its last change.
func (snap *snapshot) keepFor(o order) (least, most time.Duration) {
	if !o.in(sold, returned) {
		return snap.retention, snap.retention
	}
	least = max(snap.retention, snap.saleRetention)
	return least, least + snap.saleRetention/100
}

// prunable reports whether a record may be pruned now, and whether it must be.
func (p *player) prunable(o order) (may, must bool) {
	if o.in(held, waiting) || p.state.retention == 0 || p.state.hasWarehouse && len(linesOf(o.unshipped())) > 0 {
		return false, false
	}
	changed := o.changed.GetTime().AsTime()
	least, most := p.state.keepFor(o)
	may, must = p.now.Sub(changed) >= least, p.now.Sub(changed) >= most && !p.state.frozen
	for _, passed := range p.readers {
		may = may && passed >= o.changed.GetSequence()
		// Events of one moment may be pruned together, so a reader who is among them can keep them all.
		must = must && (passed == int64(len(p.ledger)) || p.ledger[passed].GetTime().AsTime().After(changed))
	}
	return may, must
}

// forget removes the records that a listing no longer has. Only a prune may have removed any.
func (p *player) forget(gone []string, pruned bool) error {
	for _, id := range gone {
		o := p.state.orders[id]
		if may, _ := p.prunable(o); !may || !pruned {
			return fmt.Errorf("the record of %s is gone", describe(o.Reservation))
		}
		p.state.dropTallies(o)
		delete(p.state.orders, id)
	}
	return nil
}

// dropTallies takes a pruned sale's lines off its buyer's tallies, except for those that are under a limit.
func (snap *snapshot) dropTallies(o order) {
	for _, item := range itemsOf(linesOf(o.remaining())) {
		if slices.ContainsFunc(snap.rulesOf(item.GetSku()), func(r *pb.Rules) bool { return r.GetPerBuyerLimit() > 0 }) {
			continue
		}
		snap.owned[holding{buyer: o.GetBuyerId()}] -= item.GetQuantity()
		for sku, n := range snap.units([]*pb.Item{item}) {
			snap.owned[holding{o.GetBuyerId(), sku}] -= n
		}
	}
}

// afterPrune checks that a prune that ran alone has left nothing that was due. The warehouse stops repeating the messages whose
// request ids may be gone.
func (p *player) afterPrune() error {
	p.warehouse.arrived = slices.DeleteFunc(p.warehouse.arrived, func(m *message) bool {
		return p.state.retention > 0 && p.now.Sub(m.arrived) >= p.state.retention
	})
	for _, o := range p.state.orders {
		if _, must := p.prunable(o); must && len(p.group) == 1 {
			return fmt.Errorf("the record of %s is still there", describe(o.Reservation))
		}
	}
	return nil
}
