package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"time"

	"github.com/alecthomas/kong"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/pgsync"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/progress"
	"github.com/inventoryd/inventoryd/internal/inventory"
)

// syncGCPercent trades memory for CPU. The size of the writer's batches still bounds the memory.
const syncGCPercent = 400

type syncCmd struct {
	URL           string        `arg:"" optional:"" name:"postgres-url" env:"INVENTORY_POSTGRES" help:"The database, as postgres://USER@HOST/DATABASE. Its password can be in PGPASSWORD."`
	Once          bool          `help:"Stop at the end of the ledger."`
	AcceptPruned  bool          `help:"Start on a catalog even though retention has pruned its first events."`
	Archive       bool          `help:"Copy --catalog to its end, and mark it as archived. If events were pruned before they were copied, move its rows aside and start again. It implies --once."`
	Backup        bool          `default:"true" negatable:"" help:"Keep a backup of each catalog for inventoryctl restore (default true)."`
	Keep          time.Duration `default:"7d" help:"How far back restore --until can go."`
	MetricsListen string        `placeholder:"HOST:PORT" help:"Serve Prometheus metrics at /metrics."`
}

func (syncCmd) Help() string {
	return `It keeps the tables of schema inventory and a backup, for each --catalog or else for all catalogs, those made later included. Each event is written once, also with two copies running, and retention prunes none before it is written. It waits out an outage of either side, sets aside a catalog that it cannot copy, and freezes one that has lost data.

Examples:

	PGPASSWORD=... inventoryctl sync postgres://inventory@db/shop
	inventoryctl sync postgres://inventory@db/shop --catalog spring-drop --once`
}

func (c *syncCmd) Run(ctx context.Context, s *console, command *kong.Context) error {
	catalogs, err := everyCatalog(command)
	switch {
	case err != nil:
		return withExit(exitUsage, err)
	case c.URL == "":
		return withExit(exitUsage, errors.New("give a PostgreSQL URL, or set INVENTORY_POSTGRES"))
	case c.Archive && catalogs == nil:
		return withExit(exitUsage, errors.New("--archive needs --catalog"))
	case c.Keep < 0:
		return withExit(exitUsage, errors.New("--keep must not be negative"))
	}
	config := pgsync.Config{
		URL: c.URL, Catalogs: catalogs, Once: c.Once || c.Archive, RetryFor: s.Timeout,
		Archive: c.Archive, AcceptPruned: c.AcceptPruned, Backup: c.Backup, Keep: c.Keep,
	}
	writer, err := pgsync.New(ctx, config)
	if err != nil {
		return withExit(exitUsage, err)
	}
	defer writer.Close()
	if c.MetricsListen != "" {
		stop, err := serveMetrics(c.MetricsListen, writer)
		if err != nil {
			return withExit(exitUsage, fmt.Errorf("--metrics-listen: %w", err))
		}
		defer stop()
	}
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

// everyCatalog returns the value of each --catalog. The parser keeps only the last, so it is asked
// again for the arguments up to each one.
func everyCatalog(command *kong.Context) (names []string, _ error) {
	for _, step := range command.Path {
		if step.Flag == nil || step.Flag.Name != "catalog" {
			continue
		}
		start, err := kong.Trace(command.Kong, command.Args[:len(command.Args)-len(step.Remainder())])
		if err != nil {
			return nil, err
		}
		name, _ := start.FlagValue(step.Flag).(*string) // That is the flag's type.
		if err := inventory.CheckCatalog(*name); err != nil {
			return nil, err
		}
		names = append(names, *name)
	}
	return names, nil
}

func serveMetrics(addr string, writer prometheus.Collector) (stop func(), _ error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	registry, mux := prometheus.NewRegistry(), http.NewServeMux()
	registry.MustRegister(writer, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	go func() { _ = server.Serve(listener) }() // It ends when it is closed.
	return func() { _ = server.Close() }, nil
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
