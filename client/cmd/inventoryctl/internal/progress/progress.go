// Package progress shows on standard error how far a long job has got. A terminal gets one line
// that is updated in place, and a log gets a line now and then. A short job shows nothing.
package progress

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/display"
)

const (
	terminalInterval = 250 * time.Millisecond
	logInterval      = 5 * time.Second
	eraseLine        = "\r\x1b[K"
)

// Line shows a job's status until it is stopped.
type Line struct {
	terminal bool
	stop     chan struct{}
	stopped  sync.WaitGroup
	drawing  sync.Mutex
}

// Show starts a line. It calls status from one goroutine, and repeats no status in a log.
func Show(status func() string) *Line {
	l := &Line{terminal: term.IsTerminal(int(os.Stderr.Fd())), stop: make(chan struct{})}
	interval := logInterval
	if l.terminal {
		interval = terminalInterval
	}
	l.stopped.Go(func() {
		ticks := time.Tick(interval)
		for last := ""; ; {
			select {
			case <-l.stop:
				return
			case <-ticks:
			}
			text := display.Safe(status())
			l.drawing.Lock()
			if l.terminal {
				fmt.Fprint(os.Stderr, eraseLine+fit(text))
			} else if text != last {
				fmt.Fprintln(os.Stderr, text)
			}
			l.drawing.Unlock()
			last = text
		}
	})
	return l
}

// fit keeps text from wrapping, since only the last line could be erased.
func fit(text string) string {
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 1 {
		return display.Shorten(text, width-1)
	}
	return text
}

// Note prints a line that stays.
func (l *Line) Note(text string) { fmt.Fprintln(os.Stderr, l.erase()+display.Safe(text)) }

// Aside takes the line away while write prints results.
func (l *Line) Aside(write func() error) error {
	l.drawing.Lock()
	defer l.drawing.Unlock()
	fmt.Fprint(os.Stderr, l.erase())
	return write()
}

// Stop erases the line.
func (l *Line) Stop() {
	close(l.stop)
	l.stopped.Wait()
	fmt.Fprint(os.Stderr, l.erase())
}

func (l *Line) erase() string {
	if l.terminal {
		return eraseLine
	}
	return ""
}

// Counter is a line that counts.
type Counter struct {
	*Line
	done atomic.Int64
}

// Count starts a line such as "Importing: 5 of 9 rows". A total of zero is an unknown one.
func Count(doing, things string, total int) *Counter {
	c := new(Counter)
	if total > 0 {
		things = fmt.Sprintf("of %d %s", total, things)
	}
	c.Line = Show(func() string { return fmt.Sprintf("%s: %d %s", doing, c.done.Load(), things) })
	return c
}

// Add counts one more.
func (c *Counter) Add() { c.done.Add(1) }
