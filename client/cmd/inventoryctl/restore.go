package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/backup"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/pgsync"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/progress"
)

type restoreCmd struct {
	From        string     `arg:"" optional:"" name:"file|postgres-url" env:"INVENTORY_POSTGRES" predictor:"file" help:"A backup, or the database that sync fills. Its password can be in PGPASSWORD."`
	Until       untilValue `placeholder:"SEQUENCE|TIME" help:"Undo what came after this event, or after a time with its zone or a time ago such as --until=-15m."`
	FromCatalog string     `placeholder:"NAME" help:"The catalog in PostgreSQL, or an archive such as shop@1 (default: that of --catalog)."`
	reasonFlag
	consent
}

func (restoreCmd) Help() string {
	return `The catalog is frozen until it is whole. Orders that only Redis has are carried over, and whatever is left out is named. It exits with 5 if anything is missing or left out. After an interruption, run it again.

A file names its own catalog, and --catalog restores it under another name.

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

// untilValue is a sequence, or a time in the past.
type untilValue struct{ point backup.Until }

func (u *untilValue) UnmarshalText(text []byte) error {
	if sequence, err := strconv.ParseInt(string(text), 10, 64); err == nil && sequence > 0 {
		u.point = backup.Until{Sequence: &sequence}
		return nil
	}
	var t timeValue
	if err := t.UnmarshalText(text); err != nil || t.at.IsZero() || t.at.After(time.Now()) {
		return fmt.Errorf("%q is neither a sequence from 1 up nor a past time, such as 2030-06-01T10:00+02:00 or -15m", text)
	}
	u.point = backup.Until{Time: t.at}
	return nil
}

// text is empty if the flag was not given.
func (u untilValue) text() string {
	if u.point.Sequence != nil {
		return "sequence " + number(*u.point.Sequence)
	}
	return when(!u.point.Time.IsZero(), u.point.Time.Local().Format(time.RFC3339))
}

// database also matches a mistyped URL and libpq's "host=… password=…", because the name of a file
// would be printed, password and all.
var database = regexp.MustCompile(`(?i)^\s*postgres(ql)?:|:/.*@|://|\b(password|host|dbname)\s*=`)

func isDatabase(arg string) bool { return database.MatchString(arg) }

// open returns the copy, and a name for it that is safe to print.
func (c *restoreCmd) open(ctx context.Context, s *console) (_ backup.Source, name string, _ error) {
	if !isDatabase(c.From) {
		source, err := backup.Open(c.From)
		if err != nil {
			return nil, "", withExit(exitUsage, err)
		}
		return source, c.From, nil
	}
	source, err := pgsync.OpenCopy(ctx, c.From, cmp.Or(c.FromCatalog, s.catalogName()), c.Until.point)
	if _, stopped := errors.AsType[pgsync.StopError](err); stopped {
		err = withExit(exitRefused, err)
	} else if errors.Is(err, pgsync.ErrBadURL) {
		err = withExit(exitUsage, err)
	}
	return source, "PostgreSQL", err
}

func (c *restoreCmd) Run(ctx context.Context, s *console) error {
	source, from, err := c.open(ctx, s)
	if err != nil {
		return err
	}
	defer source.Close()
	summary := source.Summary()
	if s.Catalog == nil {
		s.Catalog = &summary.Catalog
	}
	sdk, err := s.connect(ctx)
	if err != nil {
		return err
	}
	catalog := sdk.Catalog(s.catalogName())
	// A cursor is only valid under its own catalog's name.
	check, err := catalog.CheckCursor(ctx, when(catalog.Name() == summary.Catalog, summary.Cursor))
	if err != nil {
		return err
	}
	if check.GetCatalog().GetFreeze().GetMovedTo() != "" {
		return withExit(exitRefused, errors.New(movedText(check.GetCatalog())+": restore it there, or run `inventoryctl thaw --force` here first"))
	}
	if sound, err := c.isSound(ctx, catalog, check, summary); err != nil {
		return err
	} else if sound {
		return newOutcome(check.GetCatalog()).report(s, fmt.Sprintf("There is nothing to restore: catalog %q has all that %s has, and its audit passes.", catalog.Name(), from))
	}
	notef("The copy in %s has catalog %q up to %s (%s).", from, summary.Catalog, pointText(summary), bytesText(summary.Bytes))
	notef("At %s, catalog %q %s.", strings.Join(s.Addr, ", "), catalog.Name(), conditionText(check))
	if err := c.ask(ctx, c.action(catalog.Name(), check)); err != nil {
		return err
	}
	load := &backup.Load{API: sdk.API(), Catalog: catalog.Name(), Format: summary.Format, Reason: cmp.Or(c.Reason, "restore")}
	defer load.Close(ctx)
	result, err := c.restore(ctx, s, source, load, c.acknowledged(catalog.Name(), check, summary))
	if err != nil {
		notef("The restore has not finished. Catalog %q may stay frozen until you run it again%s.", catalog.Name(),
			when(hasEvent(check) && !check.GetCatalog().GetFrozen(), ", or do without it and run `inventoryctl thaw`"))
		return err
	}
	return result.report(s, fmt.Sprintf("Restored catalog %q up to sequence %d.", catalog.Name(), result.Sequence))
}

// isSound reports whether the catalog needs no restore, so that a repeat does not stop the sale.
func (c *restoreCmd) isSound(ctx context.Context, catalog *client.Catalog, check *client.CursorCheck, summary backup.Summary) (bool, error) {
	// PostgreSQL may know of later events than its copy has. A restore then records that they are missing.
	info, freeze := check.GetCatalog(), check.GetCatalog().GetFreeze()
	known := max(info.GetSequence(), freeze.GetMissingAfter()+freeze.GetMissingEvents())
	if c.Until.text() != "" || !hasEvent(check) || known < summary.Acknowledged {
		return false, nil
	}
	line := progress.Show(func() string { return "Auditing the catalog" })
	defer line.Stop()
	report, err := catalog.Audit(ctx)
	if code := status.Code(err); code == codes.Internal || code == codes.DataLoss {
		return false, nil // The catalog is too damaged for an audit.
	}
	return report.GetConsistent(), err
}

// conditionText says what a restore would replace.
func conditionText(check *client.CursorCheck) string {
	info := check.GetCatalog()
	deletion := when(check.GetDeletion() != nil, fmt.Sprintf("was deleted after sequence %d %s", check.GetDeletedAfter(), noteText(check.GetDeletion())))
	if !check.GetExists() {
		return phrases("does not exist", deletion, labelled("and is", frozenText(info)))
	}
	return phrases(
		"is at sequence "+number(info.GetSequence()),
		when(check.GetState() == client.CursorDeleted, phrases("is not the one that was copied", labelled("which", deletion))),
		when(check.GetState() == client.CursorLost || check.GetState() == client.CursorAbandoned, "lacks events that the copy has"),
		"and is "+cmp.Or(frozenText(info), "SELLING"),
	)
}

func (c *restoreCmd) action(catalog string, check *client.CursorCheck) string {
	action := fmt.Sprintf("create catalog %q from the copy", catalog)
	if check.GetExists() {
		action = fmt.Sprintf("freeze catalog %q, replace it with the copy, and carry over the orders that only it has", catalog)
	}
	return action + when(c.Until.text() != "", "; the copy's events after "+c.Until.text()+" are undone")
}

// acknowledged returns the latest event that counts as missing if the restore lacks it. Those after
// --until do not count while the original catalog still has them.
func (c *restoreCmd) acknowledged(catalog string, check *client.CursorCheck, summary backup.Summary) int64 {
	if c.Until.text() != "" && (catalog != summary.Catalog || check.GetCatalog().GetSequence() >= summary.Acknowledged) {
		return 0
	}
	return summary.Acknowledged
}

func (c *restoreCmd) restore(ctx context.Context, s *console, source backup.Source, load *backup.Load, acknowledged int64) (*outcome, error) {
	summary := source.Summary()
	line := progress.Show(func() string {
		return fmt.Sprintf("Loading: %s of %s", bytesText(load.Written()), bytesText(summary.Bytes))
	})
	err := load.Write(ctx, source.Pieces(ctx))
	line.Stop()
	if err != nil {
		return nil, err
	}
	return finishLoad(ctx, s, load, c.Until.point, acknowledged)
}
