package main

import (
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/inventoryd/inventoryd/internal/load"
)

// loadProgress is a bar in a terminal, and a line now and then in a log.
type loadProgress struct {
	bar     *progressbar.ProgressBar // nil without a terminal
	nextLog time.Time
}

const loadBarSteps = 1000

func newLoadProgress() *loadProgress {
	if !isTerminal(os.Stderr) {
		return &loadProgress{}
	}
	return &loadProgress{bar: progressbar.NewOptions(loadBarSteps,
		progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetWidth(16),
		progressbar.OptionSetPredictTime(false),
		progressbar.OptionClearOnFinish(),
	)}
}

func (l *loadProgress) show(p load.Progress) {
	text := string(p.Stage)
	if p.Stage == load.Selling {
		text = fmt.Sprintf("%d won, %d refused, %d failed", p.Counts.Wins, p.Counts.Refusals, p.Counts.Errors+p.Counts.Unknown)
		if p.Counts.Waiters > 0 {
			text += fmt.Sprintf(", %d waited", p.Counts.Waiters)
		}
	}
	switch {
	case p.Stage == load.Stocking:
		// A second Ctrl-C leaves the catalog behind, so its name must be on the screen.
		notef("Catalog %s", p.Catalog)
		l.nextLog = time.Now().Add(time.Second)
	case l.bar == nil && time.Now().After(l.nextLog):
		notef("%3.0f%% %s", 100*p.Done, text)
		l.nextLog = time.Now().Add(5 * time.Second)
	}
	if l.bar != nil {
		l.bar.Describe(text)
		_ = l.bar.Set(min(int(p.Done*loadBarSteps), loadBarSteps-1)) // A full bar would end it.
	}
}

func (l *loadProgress) clear() {
	if l.bar != nil {
		_ = l.bar.Finish() // The bar is only a courtesy.
	}
}
