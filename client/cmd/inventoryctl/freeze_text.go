package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/backup"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// frozenText says that a catalog is frozen and why, for a table.
func frozenText(c *client.CatalogInfo) string {
	freeze := c.GetFreeze()
	switch {
	case !c.GetFrozen():
		return ""
	case freeze == nil:
		return "FROZEN"
	case freeze.GetMovedTo() != "":
		return words("MOVED to", freeze.GetMovedTo(), labelled("at", timeText(freeze.GetNote().GetTime())), labelled("by", freeze.GetNote().GetActor()))
	case mayFollowRecount(freeze):
		return phrases("FROZEN after a recount or lost data", missingText(freeze))
	default:
		return phrases(words("FROZEN", when(followsLoss(freeze), "after lost data"), noteText(freeze.GetNote())), missingText(freeze))
	}
}

// followsLoss reports whether a replica froze the catalog by itself. An older inventoryd does not say
// why a catalog is frozen, but it freezes for no other reason.
func followsLoss(f *client.Freeze) bool {
	return f == nil || f.GetNote() != nil && f.GetNote().GetActor() == "" && f.GetNote().GetReason() == ""
}

// mayFollowRecount reports whether a freeze has no note. Neither a recount leaves one, nor an older
// inventoryd that has noticed a loss.
func mayFollowRecount(f *client.Freeze) bool { return f != nil && f.GetNote() == nil }

func noteText(n *client.Note) string {
	return words(labelled("at", timeText(n.GetTime())), labelled("by", n.GetActor()), reasonText(n))
}

func reasonText(n *client.Note) string {
	return when(n.GetReason() != "", "(reason: "+n.GetReason()+")")
}

// words joins the parts that are not empty with spaces.
func words(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}

func missingText(f *client.Freeze) string {
	n := f.GetMissingEvents()
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("%s %s missing after sequence %d", plural(n, "event"), cmp.Or(when(n == 1, "is"), "are"), f.GetMissingAfter()) +
		when(f.GetMissingSince() != nil, ", from "+timeText(f.GetMissingSince())+" on")
}

func movedText(c *client.CatalogInfo) string {
	return fmt.Sprintf("catalog %q has moved to %s", c.GetName(), c.GetFreeze().GetMovedTo())
}

// nextSteps is what to do about some frozen catalogs. It has one line for each kind of freeze, so
// it stays short however many catalogs there are.
type nextSteps []string

func (n *nextSteps) add(c *client.CatalogInfo) {
	if step := nextStep(c.GetFreeze()); c.GetFrozen() && !slices.Contains(*n, step) {
		*n = append(*n, step)
	}
}

func nextStep(f *client.Freeze) string {
	switch {
	case f.GetMovedTo() != "":
		return "After a move: use the new address. If the catalog is not there, run `inventoryctl move` again."
	case f.GetMissingEvents() > 0 && backup.FollowsRestore(f):
		return "After a restore: events that it undid or replaced may count as missing, so restore again only to get those back. " +
			"Send the orders that you still want with `reserve --override`, then run `inventoryctl thaw`."
	case f.GetMissingEvents() > 0 || followsLoss(f):
		return "After lost data: run `inventoryctl restore`. Send orders that are still missing with `reserve --override`, then run `thaw`."
	case mayFollowRecount(f):
		return "If no log says \"catalog is being recounted\", an older inventoryd has noticed lost data: run `inventoryctl restore`. " +
			"After a recount, look for a shortfall with `list`, then run `thaw`."
	default:
		return "To end a freeze, run `inventoryctl thaw`. If a restore or a move was interrupted, run that again instead."
	}
}

func (n nextSteps) print(s *console) (err error) {
	for _, step := range n {
		err = errors.Join(err, s.printf("%s", step))
	}
	return err
}

var errNoCatalog = errors.New("there is no catalog")

// explainDeletion adds to the error for a missing catalog who deleted it, if that is known.
func (s *console) explainDeletion(ctx context.Context, err error) error {
	e, ok := errors.AsType[*client.Error](err)
	if missing := ok && e.Reason == inventoryv1.ErrorReason_ERROR_REASON_CATALOG_NOT_FOUND || errors.Is(err, errNoCatalog); !missing || len(s.clients) == 0 {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	check, _ := s.clients[0].Catalog(s.catalogName()).CheckCursor(ctx, "") // The error is worth showing without it.
	if check.GetDeletion() == nil || check.GetExists() {
		return err
	}
	return &advisedError{err, "it was deleted " + noteText(check.GetDeletion()) + "; `inventoryctl restore` puts it back"}
}
