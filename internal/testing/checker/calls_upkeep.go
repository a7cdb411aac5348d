package checker

import (
	"fmt"
	"maps"
	"slices"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file has the steps that move the clock, sweep and prune, and the calls about listings, audits and readers.

// jump never runs beside another step, so it may change the player.
func (p *player) jump(s Step) []answer {
	p.now = p.now.Add(s.Ms.duration())
	return nil
}

func (p *player) sweep(s Step) []answer {
	return []answer{{failed: p.World.Sweep(p.ctx, s.Replica, p.catalog), check: func(snap *snapshot) error {
		for _, w := range snap.waiters() {
			if snap.overdue(w) || !snap.frozen && snap.surelyFits(w.GetItems(), w.GetBuyerId()) {
				return fmt.Errorf("after a sweep, %s still waits, though it is overdue or its units are free", describe(w.Reservation))
			}
		}
		return snap.checkSwept()
	}}}
}

func (p *player) prune(s Step) []answer {
	return []answer{{failed: p.World.Prune(p.ctx, s.Replica, p.catalog)}}
}

// list lists every reservation. It shows which records were pruned, and so which ids can be used again.
func (p *player) list(s Step) (answers []answer) {
	gone := maps.Clone(p.state.orders)
	all, err := p.listAll(s, p.catalog)
	if err != nil {
		return []answer{{failed: err}}
	}
	for _, r := range all {
		delete(gone, r.GetReservationId())
		answers = append(answers, answer{check: showsReservation(r).check})
	}
	ids := slices.Sorted(maps.Keys(gone))
	return append(answers, answer{text: func() string { return fmt.Sprint("gone: ", ids) }, record: func() error { return p.forget(ids, hasPrune(p.group)) }})
}

func (p *player) listAll(s Step, catalog string) (all []*pb.Reservation, _ error) {
	request := &pb.ListReservationsRequest{Catalog: catalog, PageSize: 1000}
	for {
		page, err := p.api(s).ListReservations(p.ctx, request)
		if all, request.PageToken = append(all, page.GetReservations()...), page.GetNextPageToken(); request.GetPageToken() == "" {
			return all, err
		}
	}
}

func (p *player) audit(s Step) []answer {
	response, err := p.api(s).Audit(p.ctx, &pb.AuditRequest{Catalog: p.catalog})
	if err == nil && !response.GetConsistent() {
		err = fmt.Errorf("the audit found %v", response.GetDifferences())
	}
	return []answer{{failed: err}}
}

func (p *player) noteReader(r *pb.Reader) []answer {
	return []answer{{text: func() string { return fmt.Sprint("at event ", r.GetSequence()) }, record: func() error {
		p.readers[r.GetName()] = r.GetSequence()
		return nil
	}}}
}

func (p *player) createReader(s Step) []answer {
	response, err := p.api(s).CreateReader(p.ctx, &pb.CreateReaderRequest{Catalog: p.catalog, Name: s.ID, AcceptPruned: true})
	if err != nil {
		return rejection(err)
	}
	return p.noteReader(response.GetReader())
}

func (p *player) advanceReader(s Step) []answer {
	to := p.ledger[max(0, len(p.ledger)-1-int(s.N))]
	response, err := p.api(s).AdvanceReader(p.ctx, &pb.AdvanceReaderRequest{Catalog: p.catalog, Name: s.ID, Cursor: to.GetCursor()})
	if err != nil {
		return rejection(err)
	}
	return p.noteReader(response.GetReader())
}

func (p *player) deleteReader(s Step) []answer {
	if _, err := p.api(s).DeleteReader(p.ctx, &pb.DeleteReaderRequest{Catalog: p.catalog, Name: s.ID}); err != nil {
		return rejection(err)
	}
	return []answer{{record: func() error {
		delete(p.readers, s.ID)
		return nil
	}}}
}
