// Command inventoryd serves the inventory.v1 API.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"syscall"
	"time"

	"go.opentelemetry.io/otel"

	"github.com/inventoryd/inventoryd/internal/api/telemetry"
	"github.com/inventoryd/inventoryd/server"
)

func main() {
	f, err := parseFlags(os.Args[1:])
	if err != nil {
		fail(2, fmt.Errorf("%w; see inventoryd --help", err))
	}
	if f.CheckHealth {
		err = checkHealth(f)
	} else {
		err = serve(f)
	}
	if err != nil {
		fail(1, err)
	}
}

// userinfo matches the credentials of a URL, which an error about a misplaced argument would quote.
var userinfo = regexp.MustCompile(`://.*@`)

func fail(status int, err error) {
	fmt.Fprintln(os.Stderr, "inventoryd:", userinfo.ReplaceAllString(err.Error(), "://***@"))
	os.Exit(status)
}

func serve(f *flags) error {
	defer runtime.KeepAlive(collectLessOften())
	config := f.config()
	limitMemory(f.Redis == "" && !f.InMemory, config.Logger)
	ctx := untilSignal()
	if tracer := telemetry.TracerFromEnv(ctx, config.Logger); tracer != nil {
		config.Tracer, config.Propagator = tracer, otel.GetTextMapPropagator()
		defer flush(tracer.Shutdown, config.Logger)
	}
	replica, err := server.New(ctx, config)
	if errors.Is(err, context.Canceled) {
		return nil
	} else if err != nil {
		return err
	}
	return replica.Run(ctx)
}

// untilSignal ends at SIGTERM, or at Ctrl-C, which waits for no balancer. A
// second signal kills the process, and that loses nothing acknowledged.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	go func() {
		first := <-signals
		signal.Stop(signals)
		if first == os.Interrupt {
			cancel(server.ErrStopNow)
		}
		cancel(nil)
	}()
	return ctx
}

func flush(shutdown func(context.Context) error, logger *slog.Logger) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if err := shutdown(ctx); err != nil {
		logger.Warn("the last traces were not exported", "error", err)
	}
}
