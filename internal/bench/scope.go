// Package bench measures inventoryd against its rivals, which are other ways of selling stock from
// Redis. Each server is a real process with its own Redis, driven by the load generator. A figure
// is reported only if its sale was correct.
package bench

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// scope stands in for testing.T, so that the benchmark programs can use the tests' process
// harness. Only the goroutine that called within may use it.
type scope struct {
	log      io.Writer
	cleanups []func()
	err      error
}

type abort struct{}

// within runs a function and then its clean-ups, and returns what it failed with.
func within(log io.Writer, run func(*scope)) error {
	s := &scope{log: log}
	s.guard(func() { run(s) })
	for len(s.cleanups) > 0 {
		last := s.cleanups[len(s.cleanups)-1]
		s.cleanups = s.cleanups[:len(s.cleanups)-1]
		s.guard(last)
	}
	return s.err
}

func (s *scope) guard(run func()) {
	defer func() {
		if cause := recover(); cause != nil && cause != (abort{}) {
			panic(cause)
		}
	}()
	run()
}

// nested runs a function in a scope of its own, and fails if that does.
func (s *scope) nested(run func(*scope)) { s.check(within(s.log, run)) }

func (s *scope) check(err error) {
	if err != nil {
		s.Fatalf("%w", err)
	}
}

func (s *scope) Helper()          {}
func (s *scope) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }
func (s *scope) Failed() bool     { return s.err != nil }

func (s *scope) Logf(format string, args ...any) { english.Fprintf(s.log, format+"\n", args...) }

func (s *scope) Errorf(format string, args ...any) {
	s.err = errors.Join(s.err, fmt.Errorf(format, args...))
}

func (s *scope) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	panic(abort{})
}

func (s *scope) TempDir() string {
	dir, err := os.MkdirTemp("", "inventory-bench-")
	s.check(err)
	s.Cleanup(func() { s.check(os.RemoveAll(dir)) })
	return dir
}
