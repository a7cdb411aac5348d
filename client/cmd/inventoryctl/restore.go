package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/backup"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/progress"
)

type restoreCmd struct {
	From        string     `arg:"" optional:"" name:"file|postgres-url" env:"INVENTORY_POSTGRES" predictor:"file" help:"A backup, or the database that sync fills. Its password can be in PGPASSWORD."`
	Until       untilValue `placeholder:"SEQUENCE|TIME" help:"Undo what came after this event, or after a time with its zone or a time ago such as --until=-15m."`
	FromCatalog string     `placeholder:"NAME" help:"The catalog in PostgreSQL, if --catalog is to be a new name for it."`
	KeepFrozen  bool       `help:"Leave the catalog frozen, so that you can first send later orders again."`
	Force       bool       `help:"Replace a catalog that has another name than the copy, and another history."`
	reasonFlag
	consent
}

func (restoreCmd) Help() string {
	return `The catalog is frozen until it is whole. Orders that only Redis has are carried over, and whatever is left out is named. It exits with 5 if anything is missing or left out. After an interruption, run it again.

A file names its own catalog, and --catalog restores it under another name. From PostgreSQL, --catalog and --from-catalog also take an archive such as shop@1.

Examples:

	inventoryctl restore shop.backup
	PGPASSWORD=... inventoryctl restore postgres://inventory@db/shop --catalog shop
	inventoryctl restore shop.backup --catalog last-night --until 2030-06-01T22:00+02:00`
}

func (c *restoreCmd) Validate() error {
	if c.From == "" {
		return errors.New("give a backup file or a PostgreSQL URL")
	}
	if c.FromCatalog != "" && !isDatabase(c.From) {
		return errors.New("--from-catalog is for PostgreSQL, since a file has only one catalog")
	}
	return nil
}

// takeArchive lets --catalog name an archive, which is then restored under the name that it had.
func (c *restoreCmd) takeArchive(catalog *string) {
	if catalog != nil && c.FromCatalog == "" && isDatabase(c.From) {
		if name, _, isArchive := strings.Cut(*catalog, "@"); isArchive {
			c.FromCatalog, *catalog = *catalog, name
		}
	}
}

// restore is one run of the command.
type restore struct {
	*restoreCmd
	*console
	catalog *client.Catalog
	// copy describes the copy, and from says where it is.
	copy backup.Summary
	from string
	// found is the catalog before the restore, and says whether it has the copy's last event.
	found *client.CursorCheck
}

func (c *restoreCmd) Run(ctx context.Context, s *console) error {
	source, from, err := c.open(ctx, s)
	if err != nil {
		return err
	}
	defer source.Close()
	r := &restore{restoreCmd: c, console: s, copy: source.Summary(), from: from}
	s.Catalog = cmp.Or(s.Catalog, &r.copy.Catalog)
	sdk, err := s.connect(ctx)
	if err != nil {
		return err
	}
	r.catalog = sdk.Catalog(s.catalogName())
	if r.found, err = r.catalog.CheckCursor(ctx, r.copy.CursorIn(r.catalog.Name())); err != nil {
		return err
	}
	if err := r.check(); err != nil {
		return withExit(exitRefused, err)
	}
	if sound, err := r.isSound(ctx); err != nil {
		return err
	} else if sound {
		return r.leaveSound(ctx)
	}
	if err := r.propose(ctx); err != nil {
		return err
	}
	load := &backup.Load{API: sdk.API(), Catalog: r.catalog.Name(), Format: r.copy.Format, Reason: cmp.Or(c.Reason, "restore"), StayFrozen: c.KeepFrozen}
	result, err := r.load(ctx, source, load)
	if err != nil {
		r.giveUp(ctx, load)
		return err
	}
	// A freeze that is older than the copy came with it.
	result.inDoubt = !r.undoes() && !c.KeepFrozen && result.info.GetFreeze().GetNote().GetTime().AsTime().After(r.copy.Time)
	return result.report(s, fmt.Sprintf("Restored catalog %q up to sequence %d.", r.catalog.Name(), result.Sequence))
}

func (r *restore) undoes() bool { return r.Until.text() != "" }

func (r *restore) renames() bool { return r.catalog.Name() != r.copy.Catalog }

// check refuses a restore that would do something other than what was meant.
func (r *restore) check() error {
	info := r.found.GetCatalog()
	isAhead := hasEvent(r.found) && info.GetSequence() > r.copy.Sequence && r.copy.Sequence >= r.copy.Acknowledged
	switch {
	case info.GetFreeze().GetMovedTo() != "":
		return errors.New(movedText(info) + ": restore it there, or run `inventoryctl thaw --force` here first")
	case r.renames() && r.found.GetExists() && r.found.GetState() != client.CursorCurrent && !r.Force:
		return fmt.Errorf("the copy in %s is of catalog %q, and there is a catalog %q already: check --catalog, or add --force to replace it",
			r.from, r.copy.Catalog, r.catalog.Name())
	case r.undoes() && isAhead && !r.Until.point.Excludes(r.copy.Sequence+1, r.copy.Time.Add(time.Millisecond)):
		// Changes of stock from before the point would be left out, and releases and returns too.
		return fmt.Errorf("the copy in %s ends at %s, which is before %s: make a new one with `inventoryctl backup`, or give --until %d",
			r.from, pointText(r.copy), r.Until.text(), r.copy.Sequence)
	default:
		return nil
	}
}

// isSound reports whether the catalog needs no restore, so that a repeat does not stop the sale.
func (r *restore) isSound(ctx context.Context) (bool, error) {
	// PostgreSQL may know of later events than its copy has. A restore then records that they are missing.
	info, freeze := r.found.GetCatalog(), r.found.GetCatalog().GetFreeze()
	known := max(info.GetSequence(), freeze.GetMissingAfter()+freeze.GetMissingEvents())
	if r.undoes() || !hasEvent(r.found) || known < r.copy.Acknowledged || r.renames() && r.Force {
		return false, nil
	}
	line := progress.Show(func() string { return "Auditing the catalog" })
	defer line.Stop()
	report, err := r.catalog.Audit(ctx)
	if code := status.Code(err); code == codes.Internal || code == codes.DataLoss {
		return false, nil // The catalog is too damaged for an audit.
	}
	return report.GetConsistent(), err
}

// leaveSound says that there is nothing to restore, and what the operator may have wanted instead.
func (r *restore) leaveSound(ctx context.Context) error {
	info := r.found.GetCatalog()
	// A catalog that has all of the copy may still have lost later orders, which nothing noticed.
	freezes := r.KeepFrozen && !info.GetFrozen()
	if freezes {
		if _, err := r.catalog.Freeze(ctx, cmp.Or(r.Reason, "restore --keep-frozen")); err != nil {
			return err
		}
		now, err := r.catalog.CheckCursor(ctx, "")
		if err != nil {
			return err
		}
		info = now.GetCatalog()
	}
	if deletion := r.found.GetDeletion(); deletion != nil && isDatabase(r.From) {
		notef("An earlier catalog of this name was deleted %s. To restore that one, name its archive from the table inventory.catalogs, such as --catalog %s@1.", noteText(deletion), r.copy.Catalog)
	}
	state := "has all that " + r.from + " has"
	if r.found.GetState() == client.CursorPruned {
		state = "is so far past the copy in " + r.from + " that it has pruned the events between them"
	}
	result := newOutcome(info)
	result.Changed = freezes
	return result.report(r.console, fmt.Sprintf("There is nothing to restore: catalog %q %s, and its audit passes.", info.GetName(), state))
}

// propose shows what the restore will do, and asks.
func (r *restore) propose(ctx context.Context) error {
	name := r.catalog.Name()
	notef("The copy in %s has catalog %q up to %s (%s).", r.from, r.copy.Catalog, pointText(r.copy), bytesText(r.copy.Bytes))
	notef("At %s, catalog %q %s.", strings.Join(r.Addr, ", "), name, r.conditionText())
	// A freeze or a deletion would tell how far the catalog had come.
	if info := r.found.GetCatalog(); !r.renames() && !r.undoes() && !r.KeepFrozen && !hasEvent(r.found) && !info.GetFrozen() && r.found.GetDeletion() == nil {
		notef("Nothing there knows whether it sold more after that. If it did, add --keep-frozen and send those orders again, or their units can sell twice.")
	}
	action := fmt.Sprintf("create catalog %q from the copy", name)
	if r.found.GetExists() {
		action = fmt.Sprintf("freeze catalog %q, replace it with the copy, and carry over the orders that only it has", name)
	}
	return r.ask(ctx, action+when(r.undoes(), "; the copy's events after "+r.Until.text()+" are undone"))
}

// conditionText says what the restore would replace.
func (r *restore) conditionText() string {
	found, info := r.found, r.found.GetCatalog()
	deletion := when(found.GetDeletion() != nil, fmt.Sprintf("was deleted after sequence %d %s", found.GetDeletedAfter(), noteText(found.GetDeletion())))
	if !found.GetExists() {
		return phrases("does not exist", deletion, labelled("and is", frozenText(info)))
	}
	return phrases(
		"is at sequence "+number(info.GetSequence()),
		when(found.GetState() == client.CursorDeleted, phrases("is not the one that was copied", labelled("which", deletion))),
		when(lacksEvent(found), "lacks events that the copy has"),
		"and is "+cmp.Or(frozenText(info), "SELLING"),
	)
}

// lacksEvent reports whether Redis has lost the event that was checked.
func lacksEvent(check *client.CursorCheck) bool {
	return check.GetState() == client.CursorLost || check.GetState() == client.CursorAbandoned
}

// acknowledged returns the latest event that counts as missing if the restore lacks it. Those after
// --until do not count while the original catalog still has them.
func (r *restore) acknowledged() int64 {
	if r.undoes() && (r.renames() || r.found.GetCatalog().GetSequence() >= r.copy.Acknowledged) {
		return 0
	}
	return r.copy.Acknowledged
}

func (r *restore) load(ctx context.Context, source backup.Source, load *backup.Load) (*outcome, error) {
	if err := load.Begin(ctx); err != nil {
		return nil, err
	}
	line := progress.Show(func() string {
		return fmt.Sprintf("Loading: %s of %s", bytesText(load.Written()), bytesText(r.copy.Bytes))
	})
	err := load.Write(ctx, source.Pieces(ctx))
	line.Stop()
	if err != nil {
		return nil, err
	}
	return finishLoad(ctx, r.console, load, r.Until.point, r.acknowledged())
}

// giveUp ends a restore that has failed or was interrupted, and says how that leaves the catalog. One
// that was to be repaired stays frozen, and any other goes on as before.
func (r *restore) giveUp(ctx context.Context, load *backup.Load) {
	needsRepair := !r.renames() && (!r.undoes() || !r.found.GetExists() || lacksEvent(r.found))
	if !needsRepair && !r.found.GetCatalog().GetFrozen() {
		load.Undo(ctx)
	}
	load.Close(ctx)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	now, err := r.catalog.CheckCursor(ctx, "")
	if err == nil && !now.GetCatalog().GetFrozen() {
		notef("This restore has not finished. Catalog %q %s.", r.catalog.Name(), cmp.Or(when(now.GetExists(), "is selling"), "does not exist"))
		return
	}
	notef("This restore has not finished. Catalog %q %s frozen until you run it again.", r.catalog.Name(), cmp.Or(when(err == nil, "stays"), "may stay"))
}
