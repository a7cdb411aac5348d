package store

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/inventoryd/inventoryd/internal/batch"
	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/store/format"
)

const (
	// pollInterval is how often Redis is asked whether the idle ledgers have grown.
	pollInterval = 100 * time.Millisecond
	// One command checks up to ledgersPerPoll ledgers. On a Cluster it can check only one, so each extra command adds
	// delayPerPollCall to the interval.
	ledgersPerPoll   = 1000
	delayPerPollCall = time.Millisecond
	// Polling does not reveal a deleted catalog or lost data, so each stream also rereads its catalog's head. The time between
	// rereads grows by this much for each waiting stream.
	rereadPerStream = 5 * time.Millisecond
)

// ledgerPoll tracks the streams that are waiting on idle catalogs, so that one Redis command can check them all.
type ledgerPoll struct {
	script *conn.Script

	mu      sync.Mutex
	waiting map[*listener]struct{}
}

// listener is one stream that waits for an event after sequence.
type listener struct {
	catalog  string
	sequence int64
	reread   time.Duration
	grown    chan struct{}
}

// WaitForEvents implements script.Caller.
func (s *Store) WaitForEvents(ctx context.Context, catalog string, sequence int64) error {
	n, l := &s.poll, &listener{catalog: catalog, sequence: sequence, grown: make(chan struct{})}
	n.mu.Lock()
	n.waiting[l] = struct{}{}
	l.reread = max(pollInterval, time.Duration(len(n.waiting))*rereadPerStream)
	n.mu.Unlock()
	defer n.remove(l)
	select {
	case <-l.grown:
	case <-time.After(l.reread):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// remove reports whether the listener was still waiting. After a failover, the polls of two shards may both try to remove it.
func (n *ledgerPoll) remove(l *listener) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	_, waiting := n.waiting[l]
	delete(n.waiting, l)
	return waiting
}

// listenersByShard returns the listeners to poll for. It skips those that already reread their heads as often as the poll runs.
func (s *Store) listenersByShard() map[*shard][]*listener {
	s.poll.mu.Lock()
	defer s.poll.mu.Unlock()
	byShard := map[*shard][]*listener{}
	for l := range s.poll.waiting {
		if l.reread > pollInterval {
			shard := s.shardOf(l.catalog)
			byShard[shard] = append(byShard[shard], l)
		}
	}
	return byShard
}

// pollLedgers polls each shard separately, so that a dead shard does not delay the streams of the others.
func (s *Store) pollLedgers() {
	for batch.Pause(s.lifetime, pollInterval) == nil {
		for shard, listeners := range s.listenersByShard() {
			if shard.polling.CompareAndSwap(false, true) {
				s.background.Go(func() {
					defer shard.polling.Store(false)
					calls := s.wakeGrown(listeners)
					_ = batch.Pause(s.lifetime, time.Duration(calls-1)*delayPerPollCall)
				})
			}
		}
	}
}

// wakeGrown wakes the listeners whose ledgers have grown, or cannot be read, and returns how many calls that took.
func (s *Store) wakeGrown(listeners []*listener) int {
	size := ledgersPerPoll
	if s.db.Clustered() {
		size = 1
	}
	chunks := slices.Collect(slices.Chunk(listeners, size))
	calls := make([]conn.Call, len(chunks))
	for i, chunk := range chunks {
		ids := format.Values{}.Open()
		for _, l := range chunk {
			calls[i].Keys, ids = append(calls[i].Keys, format.KeyLedger.Of(l.catalog)), ids.Text(strconv.FormatInt(l.sequence, 10))
		}
		calls[i].Script, calls[i].Arg = s.poll.script, ids.Close().JSON()
	}
	s.db.Run(calls)
	for i, chunk := range chunks {
		grown := map[string]bool{}
		for _, key := range (format.Reply{Text: string(calls[i].Reply)}).Items() {
			grown[key] = true
		}
		for k, l := range chunk {
			if (calls[i].Err != nil || grown[calls[i].Keys[k]]) && s.poll.remove(l) {
				close(l.grown)
			}
		}
	}
	return len(calls)
}
