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
	// newsInterval is how often the idle ledgers are asked whether they have grown.
	newsInterval = 100 * time.Millisecond
	// One command asks up to newsAtOnce ledgers. On a Cluster it asks one, so the interval grows with the number of calls.
	newsAtOnce  = 1000
	newsPerCall = time.Millisecond
	// A ledger does not show a deletion or lost data, so each stream also reads its head now and then: the more there are, the less often.
	rereadPerStream = 5 * time.Millisecond
)

// news has the streams that wait for an idle catalog, so that they cost Redis one command between them.
type news struct {
	script *conn.Script

	mu      sync.Mutex
	waiting map[*listener]struct{}
}

type listener struct {
	catalog  string
	sequence int64
	reread   time.Duration
	grown    chan struct{}
}

// AwaitNews makes Store a script.Caller.
func (s *Store) AwaitNews(ctx context.Context, catalog string, sequence int64) error {
	n, l := &s.news, &listener{catalog: catalog, sequence: sequence, grown: make(chan struct{})}
	n.mu.Lock()
	n.waiting[l] = struct{}{}
	l.reread = max(newsInterval, time.Duration(len(n.waiting))*rereadPerStream)
	n.mu.Unlock()
	defer n.remove(l)
	select {
	case <-l.grown:
	case <-time.After(l.reread):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// remove reports whether a listener was still waiting. After a failover, the polls of two shards may have it.
func (n *news) remove(l *listener) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	_, waiting := n.waiting[l]
	delete(n.waiting, l)
	return waiting
}

// listenersByShard leaves out the listeners that read their heads as often as a poll would ask.
func (s *Store) listenersByShard() map[*shard][]*listener {
	s.news.mu.Lock()
	defer s.news.mu.Unlock()
	byShard := map[*shard][]*listener{}
	for l := range s.news.waiting {
		if l.reread > newsInterval {
			shard := s.shardOf(l.catalog)
			byShard[shard] = append(byShard[shard], l)
		}
	}
	return byShard
}

// pollNews asks each shard by itself, so that a dead one delays no other's streams.
func (s *Store) pollNews() {
	for batch.Pause(s.alive, newsInterval) == nil {
		for shard, listeners := range s.listenersByShard() {
			if shard.polling.CompareAndSwap(false, true) {
				s.background.Go(func() {
					defer shard.polling.Store(false)
					calls := s.wakeGrown(listeners)
					_ = batch.Pause(s.alive, time.Duration(calls-1)*newsPerCall)
				})
			}
		}
	}
}

// wakeGrown wakes the listeners whose ledgers have grown, or cannot be read, and returns how many calls that took.
func (s *Store) wakeGrown(listeners []*listener) int {
	size := newsAtOnce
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
		calls[i].Script, calls[i].Arg = s.news.script, ids.Shut().JSON()
	}
	s.db.Run(calls)
	for i, chunk := range chunks {
		grown := map[string]bool{}
		for _, key := range (format.Reply{Text: string(calls[i].Reply)}).Items() {
			grown[key] = true
		}
		for k, l := range chunk {
			if (calls[i].Err != nil || grown[calls[i].Keys[k]]) && s.news.remove(l) {
				close(l.grown)
			}
		}
	}
	return len(calls)
}
