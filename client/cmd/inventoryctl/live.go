package main

import (
	"bufio"
	"context"
	"iter"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/display"
)

const framePeriod = 250 * time.Millisecond

// The terminal's commands.
const (
	wrapOff    = "\x1b[?7l" // a wrapped line would spoil the count of lines to go up
	wrapOn     = "\x1b[?7h"
	eraseBelow = "\r\x1b[J"
	lineUp     = "\x1b[A"
)

// liveView draws the state that a stream has reported so far.
type liveView[T any] interface {
	update(T)
	// draw writes whole lines, no more than height.
	draw(out *bufio.Writer, now time.Time, width, height int)
}

// showLive keeps a view on the terminal, each frame in place of the last, until ctx ends.
func showLive[T any](ctx context.Context, s *console, stream func(context.Context) iter.Seq2[T, error], view liveView[T]) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	updates := make(chan T)
	go func() {
		for update, err := range stream(ctx) {
			if err != nil {
				stop(err)
				return
			}
			select {
			case updates <- update:
			case <-ctx.Done():
			}
		}
	}()
	var shown string
	for due := time.After(framePeriod); ; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case update := <-updates:
			view.update(update)
		case now := <-due:
			width, height, _ := screenSize()
			next := frame(view, now, width, height-1) // less the cursor's line
			// A view that is slow to draw gets fewer frames, and leaves most of the time to the stream.
			due = time.After(max(framePeriod, 10*time.Since(now)))
			if next == shown {
				continue
			}
			_, _ = s.out.WriteString(strings.Repeat(lineUp, strings.Count(shown, "\n")) + eraseBelow + wrapOff + next + wrapOn)
			if err := s.out.Flush(); err != nil {
				return err
			}
			shown = next
		}
	}
}

func frame[T any](view liveView[T], now time.Time, width, height int) string {
	var text strings.Builder
	out := bufio.NewWriter(&text)
	view.draw(out, now, width, height)
	_ = out.Flush() // A strings.Builder cannot fail.
	lines := strings.Split(text.String(), "\n")
	for i, line := range lines {
		lines[i] = display.Cut(line, width)
	}
	return strings.Join(lines, "\n")
}

// unlessInterrupted drops the error of an interrupt, for commands that run until they get one.
func unlessInterrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}
