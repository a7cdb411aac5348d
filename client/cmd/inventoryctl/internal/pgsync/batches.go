package pgsync

import (
	"context"
	"iter"

	"github.com/inventoryd/inventoryd/client"
)

// batchRows bounds the memory. A transaction that has this many rows takes no further page.
const batchRows = 60_000

// batch is the events of one transaction, or the error that ended the reading.
type batch struct {
	events []*client.Event
	rows   int
	err    error
}

// changesAhead turns pages of events into the changes for each transaction, until ctx ends.
// Reading, encoding and writing overlap, so that PostgreSQL, which is the bottleneck, never waits.
// The changes up to a sequence are passed on only after prepare has succeeded for it.
func changesAhead(ctx context.Context, catalog *client.Catalog, pages iter.Seq2[[]*client.Event, error], prepare func(sequence int64) error) <-chan *changes {
	ready := make(chan *changes)
	go func() {
		defer close(ready)
		for batch := range readAhead(ctx, pages) {
			next := &changes{err: batch.err}
			if batch.err == nil {
				next = changesOf(ctx, catalog, batch.events)
			}
			if next.err == nil && ctx.Err() == nil {
				next.err = prepare(next.sequence)
			}
			select {
			case ready <- next:
			case <-ctx.Done():
				return
			}
		}
	}()
	return ready
}

// readAhead reads pages while the previous batch is being written, and joins them into the next,
// until ctx ends. A single event is therefore written at once, and a backlog in large
// transactions.
func readAhead(ctx context.Context, pages iter.Seq2[[]*client.Event, error]) <-chan batch {
	ready := make(chan batch, 1)
	go func() {
		defer close(ready)
		for page, err := range pages {
			next := batch{err: err}
			select {
			case waiting := <-ready:
				if waiting.rows < batchRows && err == nil {
					next = waiting
				} else {
					ready <- waiting
				}
			default:
			}
			next.events, next.rows = append(next.events, page...), next.rows+rowsIn(page)
			select {
			case ready <- next:
			case <-ctx.Done():
				return
			}
		}
	}()
	return ready
}

func rowsIn(events []*client.Event) (rows int) {
	for _, event := range events {
		rows++
		for _, item := range event.GetReservation().GetItems() {
			rows += 1 + len(item.GetSeats()) + len(item.GetAlternatives())
		}
	}
	return rows
}
