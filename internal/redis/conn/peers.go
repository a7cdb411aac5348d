package conn

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const peerTimeout = time.Second

// A peer is a Sentinel or a Cluster node that is asked about the topology.
type peer struct {
	addr     string
	lifetime context.Context
	forget   context.CancelFunc
	silent   atomic.Bool // It failed to answer the last query.

	asking sync.Mutex
	conn   *connection
}

// A peerSet keeps one connection to each peer.
type peerSet struct {
	db      *DB
	connect func(ctx context.Context, addr string, timeout time.Duration) (*connection, error)

	mu    sync.Mutex
	peers map[string]*peer
}

func (s *peerSet) get(addr string) *peer {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.peers == nil {
		s.peers = map[string]*peer{}
	}
	if s.peers[addr] == nil {
		p := &peer{addr: addr}
		p.lifetime, p.forget = context.WithCancel(s.db.lifetime)
		s.peers[addr] = p
	}
	return s.peers[addr]
}

// keep closes the connections to all peers except those at addrs.
func (s *peerSet) keep(addrs []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for addr, p := range s.peers {
		if !slices.Contains(addrs, addr) {
			p.forget()
			delete(s.peers, addr)
		}
	}
}

// A query asks the peer at addr for something.
type query[T any] func(conn *connection, addr string) (T, error)

// askAll queries the peers concurrently, and returns their answers and one of their errors.
//
// A peer that was silent last time is asked but not waited for, unless all were silent. A dead
// host then costs one timeout, and not one for every round trip.
func askAll[T any](s *peerSet, addrs []string, q query[T]) (answers []T, err error) {
	type result struct {
		answer T
		err    error
	}
	results := make(chan result, len(addrs))
	askAndUnlock := func(p *peer) {
		defer p.asking.Unlock()
		answer, err := ask(s, p, q)
		results <- result{answer, err}
	}
	var awaited, silent []*peer
	for _, addr := range addrs {
		if p := s.get(addr); p.silent.Load() {
			silent = append(silent, p)
		} else {
			awaited = append(awaited, p)
		}
	}
	if len(awaited) == 0 {
		awaited, silent = silent, nil
	}
	for _, p := range silent {
		if p.asking.TryLock() {
			go askAndUnlock(p)
		}
	}
	var asking sync.WaitGroup
	for _, p := range awaited {
		asking.Go(func() {
			p.asking.Lock()
			askAndUnlock(p)
		})
	}
	asking.Wait()
	for len(results) > 0 {
		if r := <-results; r.err == nil {
			answers = append(answers, r.answer)
		} else if !isMisconfigured(err) {
			err = r.err
		}
	}
	return answers, err
}

func ask[T any](s *peerSet, p *peer, q query[T]) (answer T, err error) {
	if p.conn != nil && !p.conn.usable() {
		closeQuietly(p.conn)
		p.conn = nil
	}
	if p.conn == nil {
		p.conn, err = s.connect(p.lifetime, p.addr, peerTimeout)
	}
	if err == nil {
		if answer, err = q(p.conn, p.addr); err != nil {
			closeQuietly(p.conn)
			p.conn = nil
		}
	}
	p.silent.Store(err != nil)
	if err != nil {
		return answer, fmt.Errorf("%s: %w", p.addr, err)
	}
	return answer, nil
}
