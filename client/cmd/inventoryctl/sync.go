package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/pgsync"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/progress"
)

// syncGCPercent trades memory for CPU. The size of the writer's batches still bounds the memory.
const syncGCPercent = 400

type syncCmd struct {
	URL          string `arg:"" optional:"" name:"postgres-url" env:"INVENTORY_POSTGRES" help:"The database, as postgres://USER@HOST/DATABASE. Its password can be in PGPASSWORD."`
	Once         bool   `help:"Stop at the end of the ledger."`
	AcceptPruned bool   `help:"Start on a catalog even though retention has pruned its first events."`
	Archive      bool   `help:"Keep the rows of --catalog when it is deleted or has lost data, and let sync go on. It implies --once."`
}

func (syncCmd) Help() string {
	return `It keeps the tables of schema inventory, for --catalog or else for all catalogs, those made later included. Each event is written once, also with two copies running, and retention prunes none before it is written. It waits out an outage of either side.

Examples:

	PGPASSWORD=... inventoryctl sync postgres://inventory@db/shop
	inventoryctl sync postgres://inventory@db/shop --catalog spring-drop --once`
}

func (c *syncCmd) Run(ctx context.Context, s *console) error {
	config := pgsync.Config{URL: c.URL, Once: c.Once || c.Archive, RetryFor: s.Timeout, Archive: c.Archive, AcceptPruned: c.AcceptPruned}
	switch {
	case c.URL == "":
		return withExit(exitUsage, errors.New("give a PostgreSQL URL, or set INVENTORY_POSTGRES"))
	case s.Catalog != nil:
		config.Catalog = s.catalogName()
	case c.Archive:
		return withExit(exitUsage, errors.New("--archive needs --catalog"))
	}
	writer, err := pgsync.New(ctx, config)
	if err != nil {
		return withExit(exitUsage, err)
	}
	defer writer.Close()
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(syncGCPercent)
	}
	conn, err := connectOrWait(ctx, s, !config.Once)
	if err == nil {
		line := progress.Show(syncStatus(writer))
		err = writer.Run(ctx, conn, line.Note)
		line.Stop()
	}
	if _, stopped := errors.AsType[pgsync.StopError](err); stopped {
		return withExit(exitRefused, err)
	}
	if err != nil && (config.Once || ctx.Err() == nil) {
		return err
	}
	written, _ := writer.Progress()
	if s.JSON {
		return s.printJSON(map[string]int64{"written": written})
	}
	return s.printf("Wrote %s.", plural(written, "event"))
}

// connectOrWait connects to the server. If wait is set it keeps trying, so that a service can be
// started during an outage.
func connectOrWait(ctx context.Context, s *console, wait bool) (*client.Client, error) {
	for first := true; ; first = false {
		// The writer tries again itself, and says why it waits.
		conn, err := s.connect(ctx, client.WithRetryFor(time.Second))
		if !wait || exitCodeOf(err) != exitFailed {
			return conn, err
		}
		if first {
			notef("Waiting: %v", err)
		}
		_ = s.close() // Nothing has been printed.
		s.clients = nil
		time.Sleep(time.Second / 2)
	}
}

// syncStatus returns a function that describes the progress. Its text changes at most once a
// second, and has the rate since the last change.
func syncStatus(writer *pgsync.Sync) func() string {
	text, before, then := "", int64(0), time.Now()
	return func() string {
		if elapsed := time.Since(then); elapsed >= time.Second {
			written, behind := writer.Progress()
			text = fmt.Sprintf("Wrote %s, %.0f a second; %d behind", plural(written, "event"), float64(written-before)/elapsed.Seconds(), behind)
			before, then = written, time.Now()
		}
		return text
	}
}
