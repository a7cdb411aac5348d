package conn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

var errFailingOver = errors.New("a Sentinel failover is in progress")

// sentinels is a primary that Sentinel monitors. It follows the Sentinels by
// polling, which unlike their events cannot be missed.
type sentinels struct {
	unsharded
	db    *DB
	peers peerSet
	// members are the data nodes, for asking a replica about itself.
	members peerSet

	current atomic.Pointer[node]
	latest  atomic.Pointer[sentinelView]
	polling sync.Once

	asking     sync.Mutex
	discovered []string // Sentinels that the URL leaves out
	epoch      int64    // of the failover that made current the primary
}

func newSentinels(db *DB) *sentinels {
	s := &sentinels{db: db}
	s.peers = peerSet{db: db, connect: s.connect}
	s.members = peerSet{db: db, connect: db.target.connect}
	s.latest.Store(&sentinelView{})
	return s
}

// connect logs in to a Sentinel as the URL's options say. Without those, one
// that wants a login is given that of the data nodes, as most deployments share it.
func (s *sentinels) connect(ctx context.Context, addr string, timeout time.Duration) (*connection, error) {
	t := s.db.target
	conn, err := t.dial(ctx, addr, timeout)
	if err != nil {
		return nil, err
	}
	if t.sentinelLogin != (credentials{}) {
		err = conn.login(t.sentinelLogin)
	} else if _, err = conn.Do("PING"); errorCode(err) == "NOAUTH" && t.login != (credentials{}) {
		err = conn.login(t.login)
	}
	if err != nil {
		closeQuietly(conn)
		if isMisconfigured(err) {
			err = fmt.Errorf("%w; the URL's options sentinel_user, and sentinel_password or sentinel_password_file, "+
				"give Sentinels a login of their own", err)
		}
		return nil, err
	}
	return conn, nil
}

func (s *sentinels) start() error {
	if v := s.askSentinels(time.Now()); len(v.reports) == 0 {
		return fmt.Errorf("cannot use any Sentinel: %w", v.err)
	}
	if err := s.current.Load().check(); err != nil {
		return err
	}
	s.polling.Do(func() {
		s.db.workers.Go(func() { poll(s.db.lifetime, pollInterval, func() { s.askSentinels(time.Now()) }) })
	})
	return nil
}

func (s *sentinels) owner(string) (*node, error) { return s.current.Load(), nil }
func (s *sentinels) primaries() []*node          { return []*node{s.current.Load()} }
func (s *sentinels) dataNodes() *peerSet         { return &s.members }

// health also fails if the primary is suspect and this process cannot reach a majority of the
// Sentinels. Other processes may still reach them.
func (s *sentinels) health() error {
	n := s.current.Load()
	if _, isSuspect := n.replicas.suspected(); isSuspect && s.db.durability != Relaxed {
		return cmp.Or(n.health(), s.latest.Load().checkQuorum())
	}
	return n.health()
}

// sentinelDetectionTime is how long a Sentinel, which pings once a second, may take to detect that
// it has lost the primary.
const sentinelDetectionTime = 1500 * time.Millisecond

func (s *sentinels) confirm(n *node, since time.Time) error {
	// This is read before the Sentinels are asked. Their answers rule out a partition only if they
	// were asked after the detection time had passed.
	undetected := n.replicas.leftWithin(sentinelDetectionTime)
	if err := s.askSentinels(since).confirms(n.addr); err != nil || !undetected {
		return err
	}
	all, addrs := n.replicas.notDown()
	s.members.keep(append(all, n.addr))
	absent := n.askReplicas(addrs)
	if len(absent) < len(addrs) {
		return n.justLeft()
	}
	return n.checkAbsent(absent, true, sentinelDetectionTime)
}

// askSentinels returns answers to queries that were sent after since. Concurrent callers share one
// round of queries.
func (s *sentinels) askSentinels(since time.Time) *sentinelView {
	s.asking.Lock()
	defer s.asking.Unlock()
	if v := s.latest.Load(); v.asOf.After(since) {
		return v
	}
	seeds := s.db.target.addrs
	asOf := time.Now()
	reports, err := askAll(&s.peers, slices.Concat(seeds, s.discovered), func(conn *connection, addr string) (report, error) {
		return askSentinel(conn, addr, s.db.target.group)
	})
	v := newSentinelView(asOf, len(seeds), reports, err)
	if len(reports) > 0 {
		s.discovered = discover(reports, seeds)
		s.peers.keep(slices.Concat(seeds, s.discovered))
		s.follow(v)
	}
	s.latest.Store(v)
	return v
}

// follow switches to the primary of the newest failover. Going back to an older one needs a
// majority, so one Sentinel that missed a failover cannot cause it.
func (s *sentinels) follow(v *sentinelView) {
	newest := slices.MaxFunc(v.reports, func(a, b report) int { return cmp.Compare(a.epoch, b.epoch) })
	old := s.current.Load()
	n := old
	if old == nil || newest.epoch > s.epoch || v.votes(newest.primary) >= v.majority {
		s.epoch = newest.epoch
		if old == nil || old.addr != newest.primary {
			n = newNode(s.db, newest.primary, s)
		}
	}
	if v.votes(n.addr) > 0 {
		n.replicas.setRoster(v.roster(n.addr))
	}
	s.current.Store(n)
	if old != nil && old != n {
		s.db.logger.Warn("Sentinel names a new primary", "old", old.addr, "new", n.addr)
		old.retire()
	}
}
