package checker

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/inventoryd/inventoryd/internal/testing/copytest"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file restores copies. The game then goes on with the restored catalog.

const exactCopy = "a copy equals its original"

// These are the values of Step.To.
const (
	// elsewhere restores under a new name, only to compare.
	elsewhere = "elsewhere"
	inPlace   = "in place"
	deleted   = "deleted"
	// moved takes the game to a second name, and the next move takes it back.
	moved = "moved"
)

// restore restores the Nth latest backup, or a new one if N is zero.
func (p *player) restore(s Step) *Failure {
	if s.To == moved && p.state.frozen {
		return nil
	}
	p.tick(s) // Two histories never have an event at the same time.
	isNew := s.N == 0 || len(p.backups) == 0 || s.To == moved
	failure := p.play(Game{{Do: doSweep}})
	if isNew && failure == nil {
		s.N, failure = 1, p.backUp(Step{Do: doBackup, Replica: s.Replica})
	}
	if failure != nil {
		return failure
	}
	number := max(0, len(p.backups)-int(s.N))
	p.traceStep(fmt.Sprintf("from copy %d: ", number), s)
	b := p.backups[number]
	r := &copytest.Restore{API: p.api(s), Catalog: p.catalog, Move: s.To == moved, PartBytes: s.PartBytes}
	if s.To == elsewhere {
		return p.restoreElsewhere(s, r, b)
	}
	c, err := p.makeWay(s, r, b)
	if err != nil {
		return broken(noFailures, err)
	}
	catalog, err := r.Run(p.ctx, c)
	if wire.Reason(err) == pb.ErrorReason_ERROR_REASON_RESTORE_REFUSED && !isNew && s.To == inPlace && p.state.everRetained && strings.Contains(err.Error(), "pruned") {
		p.note("refused")
		_, err = r.API.WriteCopy(p.ctx, &pb.WriteCopyRequest{Catalog: r.Catalog, RestoreId: r.ID, Discard: true})
		p.state.frozen = true
		return broken(noFailures, err)
	} else if err != nil {
		return broken(noFailures, err)
	}
	if s.To == moved {
		p.backups = nil // Their cursors name the other catalog.
	}
	if p.catalog, p.copy = r.Catalog, (copytest.Copy{}); isNew {
		failure = p.followExact(s, b, r.Progress)
	} else {
		failure = p.followOlder(s, b, r.Progress, catalog)
	}
	if failure != nil {
		return failure
	}
	p.tick(s)
	return p.playAll(Game{{Do: doListStock}, {Do: doList}, {Do: doAudit}, {Do: doRepeat}})
}

// makeWay does to the catalog what a step says must come before its restore. It returns the copy to restore.
func (p *player) makeWay(s Step, r *copytest.Restore, b *backup) (c *copytest.Copy, err error) {
	switch s.To {
	case deleted:
		_, err = r.API.DeleteCatalog(p.ctx, &pb.DeleteCatalogRequest{Catalog: p.catalog, Force: true})
	case moved:
		var isThere bool
		if r.Catalog, isThere = strings.CutSuffix(p.catalog, "-there"); !isThere {
			r.Catalog += "-there"
		}
		_, err = r.API.SealCatalog(p.ctx, &pb.SealCatalogRequest{Catalog: p.catalog, MovedTo: r.Catalog})
		return &p.copy, cmp.Or(err, p.copy.CatchUp(p.ctx, r.API))
	}
	return &b.copy, err
}

// restoreElsewhere turns the clock back to the time of the copy, so that nothing expires in it.
func (p *player) restoreElsewhere(s Step, r *copytest.Restore, b *backup) *Failure {
	r.Catalog = fmt.Sprint(p.catalog, "-", p.groups)
	err := p.World.SetClock(b.state.now)
	if err == nil {
		_, err = r.Run(p.ctx, &b.copy)
	}
	if err != nil {
		return broken(noFailures, err)
	}
	if failure := p.compare(s, r.Catalog, b, b.state.sequence); failure != nil {
		return failure
	}
	_, err = r.API.DeleteCatalog(p.ctx, &pb.DeleteCatalogRequest{Catalog: r.Catalog, Force: true})
	return broken(noFailures, err)
}

func (p *player) compare(s Step, catalog string, b *backup, sequence int64) *Failure {
	shown, err := p.look(s, catalog, sequence)
	if err != nil {
		return broken(noFailures, err)
	}
	if s.To == moved {
		delete(shown, fmt.Sprint("event ", sequence+1)) // This is the seal.
	}
	return broken(exactCopy, b.shown.compare(shown))
}

// eventsAfter returns the events that a restore has added to a copy.
func (p *player) eventsAfter(s Step, b *backup) ([]*pb.Event, error) {
	events, err := p.readEvents(s, p.catalog, "")
	return slices.DeleteFunc(events, func(e *pb.Event) bool { return e.GetSequence() <= b.state.sequence }), err
}

// followExact checks the restore of a copy that has everything. The player keeps all that it knows.
func (p *player) followExact(s Step, b *backup, progress *pb.PrepareRestoreResponse) *Failure {
	if progress.GetOwnEvents() > 0 {
		return broken(exactCopy, fmt.Errorf("the catalog had events of its own: %v", progress))
	}
	if failure := p.compare(s, p.catalog, b, b.state.sequence); failure != nil {
		return failure
	}
	events, err := p.eventsAfter(s, b)
	if err != nil {
		return broken(noFailures, err)
	}
	return p.judge([]answer{{mayLog: func(e *pb.Event) bool { return e.GetKind() == frozenEvent || e.GetKind() == thawedEvent }}}, events)
}

// followOlder takes the player back to a backup, and then through the events that the restore has added.
func (p *player) followOlder(s Step, b *backup, progress *pb.PrepareRestoreResponse, catalog *pb.Catalog) *Failure {
	events, err := p.eventsAfter(s, b)
	readers, readersErr := p.api(s).ListReaders(p.ctx, &pb.ListReadersRequest{Catalog: p.catalog})
	if err := cmp.Or(err, readersErr); err != nil {
		return broken(noFailures, err)
	}
	carry := newCarry(p, b, progress.GetLeftOut())
	hadReaders := p.readers
	p.state, p.ledger, p.readers = b.state.clone(), b.ledger, map[string]int64{}
	p.state.now, p.state.frozen = p.now, true
	for _, r := range readers.GetReaders() {
		p.readers[r.GetName()] = r.GetSequence()
	}
	// The thaw comes last of what the restore did. What follows it, such as offers, is judged like any other event.
	end := len(events)
	if at := slices.IndexFunc(events, about(thawedEvent, "")); at >= 0 {
		end = at + 1
	}
	for _, e := range events[:end] {
		if failure := p.followCarried(e, carry.live); failure != nil {
			return failure
		}
	}
	p.warehouse.loseTrack(p.state)
	switch {
	case s.To == deleted:
		err = carry.checkMissing(catalog)
	case carry.live.everRetained && strings.Contains(catalog.GetFreeze().GetNote().GetReason(), "pruned"): // It says what it cannot tell.
	default:
		err = cmp.Or(carry.check(p.state), checkReaders(hadReaders, p.readers))
	}
	if err != nil {
		return broken(nothingDropped, err)
	}
	if catalog.GetFrozen() != p.state.frozen || b.state.frozen && !catalog.GetFrozen() {
		return broken(trueAnswers, errors.New("the restored catalog is frozen or thawed, and should not be"))
	}
	return p.judge(nil, events[end:])
}

func checkReaders(had, has map[string]int64) error {
	for name := range had {
		if _, ok := has[name]; !ok {
			return fmt.Errorf("the reader %s is gone", name)
		}
	}
	return nil
}

// followCarried applies an event that a restore has made again. Rules do not bind it, so only the promises about units are checked.
func (p *player) followCarried(e *pb.Event, live *snapshot) *Failure {
	p.noteEvent(e)
	var cause Step
	if request := live.orders[e.GetReservation().GetReservationId()].request; request != nil {
		cause = *request
	}
	c := change{Event: e, before: p.state, last: p.state}
	p.state = p.state.with(e, Step{Lines: cause.Lines, Hold: cause.Hold})
	p.state.hasWarehouse = p.state.hasWarehouse || e.GetKind() == pb.EventKind_EVENT_KIND_SHIPPED
	c.after, c.end = p.state, p.state
	if o := c.is(); o.firstSequence == e.GetSequence() {
		if o.request = &cause; o.GetOverride() {
			o.length = grace
		}
		p.state.orders[o.GetReservationId()] = o
	}
	if !c.takes() {
		return broken(noGaps, gapless(c))
	}
	return cmp.Or(broken(noGaps, gapless(c)), broken(noOverselling, notOversold(c)), broken(noSeatTwice, seatsOnce(c)))
}

// pickRepeats turns a step into a batch with the first request of every order that there is a record of.
func (p *player) pickRepeats(s Step) (_ Step, send bool) {
	s.Do, s.Batch = doBatchReserve, nil
	for _, o := range slices.SortedFunc(maps.Values(p.state.orders), byAge) {
		if again := *o.request; len(again.Lines) > 0 {
			again.isRepeat = true
			s.Batch = append(s.Batch, again)
		}
	}
	return s, len(s.Batch) > 0 && !p.state.frozen
}
