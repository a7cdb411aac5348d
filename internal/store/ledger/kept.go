package ledger

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// A sale retention keeps sales after their events have been pruned. The index lists them in groups, as format.KeptSales.

const (
	// keptPerGroup is the most sales in one group, and groupsPerPage the most groups in one read.
	keptPerGroup  = 100
	groupsPerPage = 10
	// A group is due with its latest sale, so its sales may differ in age by at most the sale retention divided by this.
	graceDivisor = 100
)

// keep lists some sales as kept.
func (p *pruning) keep(sales []*outcome) {
	slices.SortStableFunc(sales, func(a, b *outcome) int { return cmp.Compare(a.sequence, b.sequence) })
	p.keptSales += int64(len(sales))
	for len(sales) > 0 {
		var group format.KeptSales
		for last := sales[0].time.Add(p.head.SaleRetention / graceDivisor); len(sales) > 0 && len(group.IDs) < keptPerGroup && sales[0].time <= last; {
			o := sales[0]
			group.Sequence, group.Time, sales = o.sequence, max(group.Time, o.time), sales[1:]
			group.IDs, group.Checksums = append(group.IDs, o.ID), append(group.Checksums, format.Checksum(o.ID, o.record))
		}
		p.change.Commands = append(p.change.Commands, format.AddMember(format.KeyIndex, group.String()))
	}
}

// pruneKeptSales removes the kept sales that are due, and returns how long it is until the next are.
func pruneKeptSales(ctx context.Context, c script.Catalog) (time.Duration, error) {
	for start, count := time.Now(), 1; time.Since(start) < pruneRound; count = groupsPerPage {
		view, err := c.ReadView(ctx, script.ViewRequest{Prefix: format.KeptPrefix, Count: count})
		if err != nil || view.Retention == 0 || view.Frozen {
			return pruneInterval, err
		}
		retention := max(view.Retention, view.SaleRetention)
		due, wait, err := dueGroups(view, retention)
		if len(due) == 0 || err != nil {
			return nextRound(view.Head, wait), err
		}
		err = removeGroups(ctx, c, view.Head, due)
		if errors.Is(err, errAudited) || errors.Is(err, format.ErrConflict) {
			return pruneInterval, nil
		} else if err != nil {
			return pruneInterval, err
		}
		if len(due) == groupsPerPage { // A backlog bypasses the queue, so that pruning can keep up with a sale.
			c.Route = script.Direct
		}
	}
	return 0, nil
}

// dueGroups returns the first groups of a view that are due, and how long it is until the next one is.
func dueGroups(view script.View, retention time.Duration) (due []format.KeptSales, wait time.Duration, _ error) {
	for _, member := range view.Members {
		group, err := format.DecodeKeptSales(member)
		if young := time.Duration(group.Time.Add(retention)-view.Now) * time.Millisecond; young > 0 || err != nil {
			return due, young, err
		}
		due = append(due, group)
	}
	return due, retention, nil
}

// removeGroups prunes the sales of the first groups, as far as one change can. If a group is too large, the rest of it stays listed.
func removeGroups(ctx context.Context, c script.Catalog, h *format.Head, groups []format.KeptSales) error {
	p, err := startPruning(ctx, c, h)
	if err != nil {
		return err
	}
	if p.firstGroup != groups[0].String() { // Another replica has pruned it.
		return format.ErrConflict
	}
	var ids []string
	for _, group := range groups {
		ids = append(ids, group.IDs...)
	}
	stored, _, err := c.Fields(ctx, format.KeyReservations, ids)
	if err != nil {
		return err
	}
	var records format.Records
	cost := 0
	for _, group := range groups {
		p.indexed = append(p.indexed, group.String())
		for ; len(group.IDs) > 0; group.IDs, group.Checksums, stored = group.IDs[1:], group.Checksums[1:], stored[1:] {
			if len(stored) == 0 || cost >= pruneFields {
				return p.commitUpTo(ctx, &group)
			}
			if stored[0] == "" {
				continue // Another replica has pruned it meanwhile, and then the guards fail.
			}
			r, err := records.Decode(group.IDs[0], stored[0])
			if err != nil {
				return err
			}
			cost += costOfRecord(&r.Reservation, stored[0])
			if r.Changed <= group.Sequence {
				p.endKeeping(&r.Reservation, stored[0])
			}
		}
	}
	return p.commit(ctx)
}

// commitUpTo commits, and leaves the rest of a group listed.
func (p *pruning) commitUpTo(ctx context.Context, rest *format.KeptSales) error {
	p.change.Commands = append(p.change.Commands, format.RemoveMembers(format.KeyIndex, p.indexed...), format.AddMember(format.KeyIndex, rest.String()))
	p.indexed = nil
	return p.commit(ctx)
}

func (p *pruning) endKeeping(r *inventory.Reservation, record string) {
	p.keptSales--
	if p.mustStay(r) {
		p.copyRecord(r.ID, record)
	} else {
		p.remove(r, record)
	}
}

// compareKeptSales checks the record of each kept sale against its checksum, unless the sale has changed since.
func (a *audit) compareKeptSales(ctx context.Context) error {
	for after := ""; ; {
		members, err := a.catalog.Members(ctx, format.KeyIndex, format.KeptPrefix, after, groupsPerPage)
		if err != nil || len(members) == 0 {
			return err
		}
		var groups []format.KeptSales
		var ids []string
		for _, after = range members {
			group, err := format.DecodeKeptSales(after)
			if err != nil {
				return err
			}
			groups, ids = append(groups, group), append(ids, group.IDs...)
		}
		stored, err := a.catalog.AllFields(ctx, format.KeyReservations, ids)
		if err := cmp.Or(err, a.renew(ctx)); err != nil {
			return err
		}
		for _, group := range groups {
			a.compareGroup(&group, stored)
			stored = stored[len(group.IDs):]
		}
	}
}

func (a *audit) compareGroup(group *format.KeptSales, stored []string) {
	for i, id := range group.IDs {
		if format.Checksum(id, stored[i]) == group.Checksums[i] {
			a.matched++
			continue
		}
		difference := inventory.Difference{ReservationID: id, Field: "record", Ledger: "the sale as it was when its events were pruned"}
		switch is, err := format.DecodeRecord(id, stored[i]); {
		case err != nil:
			difference.Stored = describeMalformed(stored[i])
			a.differ(difference)
		case is.Changed <= group.Sequence:
			difference.Stored = is.String()
			a.differ(difference)
		case is.Changed > a.result.Sequence:
			a.newer++
		}
	}
}
