package store

import (
	"testing"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

// After a failover, the polls of the old and the new primary may both wake the same listener. A lone listener must still be polled,
// because it may not reread its own head for a long time.
func TestListenerIsPolledAloneAndWokenOnce(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	db, err := conn.Open(t.Context(), conn.Config{URL: server.URL()})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	s := New(db, Config{})
	defer s.Close()
	l := &listener{catalog: "shop", reread: 100 * pollInterval, grown: make(chan struct{})}
	s.poll.mu.Lock()
	s.poll.waiting[l] = struct{}{}
	s.poll.mu.Unlock()

	server.Do("XADD", Key("shop", "ledger"), "1-0", "s", "")
	<-l.grown
	s.wakeGrown([]*listener{l})
	if left := s.listenersByShard(); len(left) > 0 {
		t.Errorf("%d shards still have listeners", len(left))
	}
}
