package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/backup"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/progress"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/shell"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// outcome is what a restore or a move came to.
type outcome struct {
	info *client.CatalogInfo
	// inDoubt is set if the restore has frozen the catalog for a reason of its own, which the freeze gives.
	inDoubt bool

	Catalog apiJSON `json:"catalog"`
	// Changed is false if there was nothing to do.
	Changed bool `json:"changed"`
	// Sequence is the latest event before anything was carried over.
	Sequence int64 `json:"sequence,string"`
	Carried  int64 `json:"carried_orders,string"`
	LeftOut  int64 `json:"left_out,string"`
}

func newOutcome(info *client.CatalogInfo) *outcome {
	return &outcome{info: info, Catalog: apiJSON{info}, Sequence: info.GetSequence()}
}

// finishLoad prepares and finishes a load whose pieces have all been written.
func finishLoad(ctx context.Context, s *console, load *backup.Load, until backup.Until, acknowledged int64) (*outcome, error) {
	var last atomic.Pointer[inventoryv1.PrepareRestoreResponse]
	line := progress.Show(func() string {
		p := last.Load()
		return cmp.Or(when(p.GetCheckedEvents() < p.GetOwnEvents(), fmt.Sprintf("Carrying over: %d of %d events", p.GetCheckedEvents(), p.GetOwnEvents())), "Finishing")
	})
	defer line.Stop()
	var leftOut int64
	err := load.Prepare(ctx, until, acknowledged, func(p *inventoryv1.PrepareRestoreResponse) error {
		last.Store(p)
		leftOut += int64(len(p.GetLeftOut()))
		return line.Aside(func() error { return printLeftOut(s, p.GetLeftOut()) })
	})
	if err != nil {
		return nil, err
	}
	info, err := load.Finish(ctx)
	result := newOutcome(info)
	result.Changed, result.Sequence, result.Carried, result.LeftOut = true, last.Load().GetSequence(), last.Load().GetCarriedOrders(), leftOut
	return result, err
}

// printLeftOut flushes what it prints, because these lines are all that is left of the changes once
// the load has finished.
func printLeftOut(s *console, changes []*inventoryv1.LeftOut) error {
	for _, change := range changes {
		e := change.GetEvent()
		err := s.say(change, "Left out: %d  %s  %s  %s  (%s)",
			e.GetSequence(), timeText(e.GetTime()), enumText(e.GetKind(), kindPrefix), eventText(e), change.GetCause())
		if err != nil {
			return err
		}
	}
	return s.out.Flush()
}

// report prints the outcome and the next step. It returns an error if anything is or may be missing.
func (o *outcome) report(s *console, done string) error {
	err := s.say(o, "%s%s%s", done, when(o.Carried > 0, " Carried over "+plural(o.Carried, "order")+"."), when(!o.info.GetFrozen(), " It is selling."))
	freeze := o.info.GetFreeze()
	lacks := phrases(missingText(freeze), when(o.LeftOut > 0, plural(o.LeftOut, "change")+" could not be carried over"))
	if o.info.GetFrozen() && (o.inDoubt || followsLoss(freeze) || mayFollowRecount(freeze)) {
		lacks = cmp.Or(lacks, "orders may be missing")
	}
	flag := shell.Flag("--catalog", o.info.GetName())
	thaw := "run `inventoryctl thaw " + flag + "`"
	switch {
	case freeze.GetMovedTo() != "":
		notef("It is %s. Only if it does not sell there, run `inventoryctl thaw --force %s`.", frozenText(o.info), flag)
		if lacks != "" {
			return errors.Join(err, withExit(exitCheckFailed, errors.New(lacks)))
		}
		return err
	case lacks != "" && o.info.GetFrozen():
		return errors.Join(err, withExit(exitCheckFailed, fmt.Errorf(
			"%s. %s. Send any such orders again with `inventoryctl reserve --override --id ID %s`, repeat the other changes that you still want, and then %s",
			lacks, words("The catalog stays frozen", reasonText(freeze.GetNote())), flag, thaw)))
	case lacks != "":
		return errors.Join(err, withExit(exitCheckFailed, errors.New(lacks+". Tell their buyers, or add stock and send the orders again with `inventoryctl reserve --override`")))
	case o.info.GetFrozen() && !s.JSON:
		return errors.Join(err, s.printf("It stays %s. When it is as you want it, %s.", frozenText(o.info), thaw))
	default:
		return err
	}
}
