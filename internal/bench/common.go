package bench

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/inventoryd/inventoryd/internal/load"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

// Common is the settings of both Run and Compare.
type Common struct {
	Rounds int
	Round  time.Duration
	// Out gets the Markdown, and Log a line for each round.
	Out, Log io.Writer
}

// Main is the body of a program: it adds the common flags to those already
// defined, parses them, runs a function and exits.
func (c *Common) Main(run func(context.Context) error) {
	c.Out, c.Log = os.Stdout, os.Stderr
	flag.IntVar(&c.Rounds, "rounds", c.Rounds, "rounds for each contender")
	flag.Func("seconds", fmt.Sprintf("the length of a round (default %v)", c.Round.Seconds()), func(text string) error {
		seconds, err := strconv.ParseFloat(text, 64)
		c.Round = time.Duration(seconds * float64(time.Second))
		return err
	})
	flag.Func("redis", "the redis-server or valkey-server `binary` (default: from PATH)", func(path string) error {
		return os.Setenv("INVENTORY_TEST_REDIS", path)
	})
	if flag.Parse(); flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	load.ReduceGC()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func (c Common) run(measure func(*scope)) error {
	if c.Rounds < 1 || c.Round < 10*time.Millisecond {
		return errors.New("it takes at least one round of 0.01 seconds")
	}
	return within(c.Log, func(s *scope) {
		describeMachine(s, c.Out)
		measure(s)
	})
}

func describeMachine(s *scope, out io.Writer) {
	model := runtime.GOARCH
	if proc, err := procfs.NewDefaultFS(); err == nil {
		if cpus, err := proc.CPUInfo(); err == nil && len(cpus) > 0 {
			model = cmp.Or(cpus[0].ModelName, model)
		}
	}
	s.nested(func(s *scope) {
		info, _ := redisInfo(s, redistest.Start(s))
		store := "Redis " + info["redis_version"]
		if version := info["valkey_version"]; version != "" {
			store = "Valkey " + version
		}
		fmt.Fprintf(out, "%d cores (%s, %s) shared by generator, server and %s with appendfsync always; %s.\n",
			runtime.NumCPU(), model, runtime.GOOS, store, runtime.Version())
	})
}
