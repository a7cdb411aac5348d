package watch

import (
	"context"

	"github.com/inventoryd/inventoryd/internal/store/script"
)

// A stalled watcher holds one message in three forms: stored, decoded and encoded. These sizes cover all three.
const (
	pageSize      = 250
	bytesPerStock = 700
	bytesPerRow   = 400
)

// watcher is one kind of stream.
type watcher interface {
	// start reads and sends all that it watches. It is called again if it has missed changes.
	start(ctx context.Context, catalog script.Catalog) error
	wants(sku string) bool
	// send sends changes, some of which may be older than what start read. more is set if others follow at once.
	send(ctx context.Context, catalog script.Catalog, changes []*change, more bool) error
}

func (h *Hub) watch(ctx context.Context, catalog string, want interest, w watcher) error {
	f, leave, err := h.join(catalog, want)
	if err != nil {
		return err
	}
	defer leave()
	for serial := int64(-1); err == nil; {
		h.mu.Lock()
		failure, updated := f.err, f.updated
		idle := !f.started || serial == f.log.serial
		missed := serial < f.log.floor // This is also true for a new watcher.
		var changes []*change
		if missed && !idle {
			serial = f.log.serial
		} else if !idle {
			changes, serial = f.log.after(serial, w.wants)
		}
		more := serial < f.log.serial
		h.mu.Unlock()

		switch {
		case failure != nil:
			err = failure
		case idle:
			select {
			case <-updated:
			case <-ctx.Done():
				err = ctx.Err()
			}
		case missed:
			err = w.start(ctx, f.catalog)
		case len(changes) > 0:
			err = w.send(ctx, f.catalog, changes, more)
		}
	}
	return err
}
