package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/backup"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/progress"
)

type backupCmd struct {
	File  string `arg:"" predictor:"file" help:"The file to write. An earlier backup of the catalog is replaced once the new one is whole."`
	Force bool   `help:"Replace the file even if it has something that the catalog lacks, or back up a catalog that has moved."`
}

func (backupCmd) Help() string {
	return `The file has the catalog as of one sequence, with every order and buyer, so only its owner may read it. Put it back with restore.

Examples:

	inventoryctl backup shop.backup --catalog shop`
}

func (c *backupCmd) Validate() error {
	if c.File == "" || c.File == "-" || isDatabase(c.File) {
		return errors.New("give the name of a file; sync is what keeps a copy in PostgreSQL")
	}
	if folder, err := os.Stat(filepath.Dir(c.File)); err != nil || !folder.IsDir() {
		return fmt.Errorf("there is no folder %s", filepath.Dir(c.File))
	}
	if info, err := os.Stat(c.File); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file", c.File)
	}
	return nil
}

func (c *backupCmd) Run(ctx context.Context, s *console) error {
	sdk, err := s.connect(ctx)
	if err != nil {
		return err
	}
	catalog := sdk.Catalog(s.catalogName())
	reader, err := backup.StartReader(ctx, sdk.API(), catalog.Name())
	if err != nil {
		return err
	}
	defer reader.Close(ctx)
	// The checks come after the start, since any loss from then on ends the copy.
	if err := c.check(ctx, catalog); err != nil {
		return err
	}
	line := progress.Show(func() string { return readingText("Backing up", reader) })
	size, err := backup.Save(c.File, reader.UntilWhole(ctx), reader.Summary)
	line.Stop()
	if err != nil {
		return fmt.Errorf("the backup was not written: %w", err)
	}
	summary := reader.Summary()
	return s.say(backupResult{c.File, size, summary.Catalog, summary.Sequence, summary.Time},
		"Wrote catalog %q to %s (%s), up to %s.", summary.Catalog, c.File, bytesText(size), pointText(summary))
}

type backupResult struct {
	File     string    `json:"file"`
	Bytes    int64     `json:"bytes"`
	Catalog  string    `json:"catalog"`
	Sequence int64     `json:"sequence,string"`
	Time     time.Time `json:"time"`
}

// check refuses a backup that would only seem to protect the catalog, and mentions a freeze.
func (c *backupCmd) check(ctx context.Context, catalog *client.Catalog) error {
	check, err := catalog.CheckCursor(ctx, "")
	info := check.GetCatalog()
	if info.GetFrozen() {
		notef("The catalog is %s.", frozenText(info))
	}
	switch {
	case err != nil || c.Force:
		return err
	case info.GetFreeze().GetMovedTo() != "":
		return withExit(exitRefused, errors.New(movedText(info)+": back it up there, or add --force for what it was at the move"))
	default:
		return c.checkReplaceable(ctx, catalog)
	}
}

// checkReplaceable refuses to replace a file that may be the only copy of something. Otherwise a
// nightly job would destroy the good backup just after a loss.
func (c *backupCmd) checkReplaceable(ctx context.Context, catalog *client.Catalog) error {
	refuse := func(why error) error {
		return withExit(exitRefused, fmt.Errorf("%w: name another file, or add --force to replace it", why))
	}
	earlier, err := backup.Open(c.File)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, backup.ErrDamaged) {
		return nil
	} else if err != nil {
		return refuse(err)
	}
	defer earlier.Close()
	summary := earlier.Summary()
	if summary.Catalog != catalog.Name() {
		return refuse(fmt.Errorf("%s is a backup of catalog %q, not of %q", c.File, summary.Catalog, catalog.Name()))
	}
	check, err := catalog.CheckCursor(ctx, summary.Cursor)
	switch {
	case err != nil:
		return err
	case !hasEvent(check):
		return refuse(fmt.Errorf("%s has events that catalog %q lacks, up to %s", c.File, catalog.Name(), pointText(summary)))
	case mayFollowRecount(check.GetCatalog().GetFreeze()):
		return refuse(fmt.Errorf("the counts of catalog %q may be wrong, and those in %s better", catalog.Name(), c.File))
	default:
		return nil
	}
}

// hasEvent reports whether the event that was checked is part of the catalog's history.
func hasEvent(check *client.CursorCheck) bool {
	return check.GetState() == client.CursorCurrent || check.GetState() == client.CursorPruned
}

func readingText(doing string, reader *backup.Reader) string {
	return fmt.Sprintf("%s: %s, about %.0f%%", doing, bytesText(reader.Summary().Bytes), 100*reader.Progress())
}

// pointText says how far a copy goes.
func pointText(s backup.Summary) string {
	return fmt.Sprintf("sequence %d at %s", s.Sequence, timeText(timestamppb.New(s.Time)))
}

func bytesText(n int64) string { return humanize.IBytes(uint64(n)) }
