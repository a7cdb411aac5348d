package local

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// The pause before a restart doubles with each one that fails, since each may load all the data.
const (
	minRestartPause = time.Second
	maxRestartPause = 8 * time.Second
)

// Config describes a private Redis.
type Config struct {
	Dir string
	// Memory is its maxmemory in bytes. The default is a part of the machine's or the container's.
	Memory int64
	Logger *slog.Logger
}

// Private runs a durable Redis from PATH on a Unix socket in c.Dir, and returns once it
// has loaded its data. It fails if that data is less than was acknowledged. The Redis
// is restarted if it dies and never outlives this process. Only the start-up heeds ctx.
func Private(ctx context.Context, c Config) (*Server, error) {
	s, err := newSupervisor(ctx, c)
	if err != nil {
		return nil, err
	}
	first, err := s.launch(ctx)
	if err != nil {
		return nil, errors.Join(err, s.dir.release())
	}
	lifetime, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { s.supervise(lifetime, first) })
	return &Server{
		url:   (&url.URL{Scheme: "unix", Path: s.dir.socket}).String(),
		guard: s.guard,
		close: sync.OnceValue(func() error {
			stop()
			running.Wait()
			return s.dir.release()
		}),
	}, nil
}

// A supervisor keeps a Redis running in a data directory.
type supervisor struct {
	binary string
	memory int64
	dir    *dataDir
	record *syncRecord
	logger *slog.Logger

	active   chan struct{} // tells the watcher that Redis may have written
	diskFull atomic.Pointer[error]
}

func newSupervisor(ctx context.Context, c Config) (s *supervisor, err error) {
	s = &supervisor{memory: c.Memory, logger: c.Logger, active: make(chan struct{}, 1)}
	s.diskFull.Store(new(error))
	if s.binary, err = findBinary(); err != nil {
		return nil, err
	}
	if s.memory == 0 {
		if s.memory, err = defaultMemory(); err != nil {
			return nil, err
		}
	}
	if s.dir, err = lockDataDir(ctx, c.Dir); err != nil {
		return nil, fmt.Errorf("data folder %s: %w", c.Dir, err)
	}
	if s.record, err = readSyncRecord(s.dir); err != nil {
		return nil, errors.Join(err, s.dir.release())
	}
	return s, nil
}

func (s *supervisor) guard() error {
	select {
	case s.active <- struct{}{}:
	default:
	}
	if _, err := s.record.checkRunning(); err != nil {
		return err
	}
	return *s.diskFull.Load()
}

// usualLimits are those that Redis starts with.
func (s *supervisor) usualLimits() limits { return limits{maxMemory: s.memory, rewriteGrowth: 100} }

// supervise keeps a Redis running until ctx ends.
func (s *supervisor) supervise(ctx context.Context, w *watcher) {
	for w != nil {
		started := time.Now()
		cause := w.run(ctx)
		if ctx.Err() != nil {
			return
		}
		s.logger.Error("restarting the private Redis", "cause", cause)
		w = s.relaunch(ctx, minRestartPause-time.Since(started))
	}
}

// relaunch tries until it succeeds, and returns nil if ctx ends first.
func (s *supervisor) relaunch(ctx context.Context, pause time.Duration) *watcher {
	for ; ; pause = min(max(2*pause, minRestartPause), maxRestartPause) {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		w, err := s.launch(ctx)
		if err == nil {
			return w
		}
		if ctx.Err() == nil {
			s.logger.Error("cannot restart the private Redis", "error", err)
		}
	}
}

// launch starts Redis and waits until it serves.
func (s *supervisor) launch(ctx context.Context) (*watcher, error) {
	if !s.dir.inPlace() {
		return nil, fmt.Errorf("the data folder %s has been deleted or moved", s.dir.path)
	}
	c, err := s.spawn(ctx)
	if err != nil {
		return nil, fmt.Errorf("start Redis in %s: %w", s.dir.path, err)
	}
	w := &watcher{supervisor: s, child: c, limits: s.usualLimits(), warnings: map[string]*rate.Sometimes{}}
	if err := w.awaitServing(ctx); err != nil {
		w.disconnect()
		return nil, err
	}
	s.record.noteServing()
	w.check()
	return w, nil
}

func (w *watcher) awaitServing(ctx context.Context) error {
	slow := time.AfterFunc(time.Second, func() { w.logger.Info("waiting for the private Redis to load its data", "dir", w.dir.path) })
	defer slow.Stop()
	for {
		w.dir.restoreAlias()
		if _, err := w.do("PING"); err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			w.child.stop()
			return ctx.Err()
		case <-w.child.exited:
			return fmt.Errorf("start %s in %s: %w", w.binary, w.dir.path, w.dir.explainExit(w.child))
		case <-time.After(pollInterval):
		}
	}
}
