package client_test

import (
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

// name is a DNS name on a server of its own, where replica n is at 127.0.0.n.
type name struct {
	t            *testing.T
	server, port string

	mu       sync.Mutex
	replicas []byte // with none, the name does not exist
	queries  int
}

func startName(t *testing.T) *name {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	n := &name{t: t, server: conn.LocalAddr().String()}
	_, n.port, _ = net.SplitHostPort(proctest.FreeAddr(t))
	go func() {
		for packet := make([]byte, 1500); ; {
			size, from, err := conn.ReadFrom(packet)
			if err != nil {
				return
			}
			_, _ = conn.WriteTo(n.answer(packet[:size]), from)
		}
	}()
	return n
}

func (n *name) answer(query []byte) []byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	var m dnsmessage.Message
	if m.Unpack(query) != nil {
		return nil
	}
	m.Response, m.Authoritative, m.Additionals = true, true, nil
	if len(n.replicas) == 0 {
		m.RCode = dnsmessage.RCodeNameError
	}
	if question := m.Questions[0]; question.Type == dnsmessage.TypeA {
		n.queries++
		for _, number := range n.replicas {
			m.Answers = append(m.Answers, dnsmessage.Resource{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
				Body:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, number}},
			})
		}
	}
	answer, _ := m.Pack()
	return answer
}

func (n *name) connect(options ...client.Option) *client.Client {
	return connect(n.t, []string{"dns://" + n.server + "/inventory.test.:" + n.port}, options...)
}

func (n *name) start(number byte) *counter {
	return startCounter(n.t, int64(number), net.JoinHostPort(netip.AddrFrom4([4]byte{127, 0, 0, number}).String(), n.port))
}

func (n *name) list(replicas ...byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.replicas, n.queries = replicas, 0
}

// awaitLookups waits until the present list has been asked for that many times.
func (n *name) awaitLookups(count int) {
	proctest.Eventually(n.t, "a look-up", func() bool { return n.lookups() >= count })
}

func (n *name) lookups() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.queries
}

func TestAReplicaAddedBehindANameGetsCalls(t *testing.T) {
	t.Parallel()
	n := startName(t)
	first := n.start(1)
	n.list(1)
	c := n.connect()
	awaitCallsGoTo(t, c, 1)
	n.start(2)
	n.list(1, 2)
	awaitCallsGoTo(t, c, 1, 2)
	first.health.Shutdown() // While it was the only one, it was not asked for its health.
	awaitCallsGoTo(t, c, 2)
}

func TestAnUnlistedReplicaStaysUntilAListedOneIsHealthy(t *testing.T) {
	t.Parallel()
	n := startName(t)
	n.start(1)
	second := n.start(2)
	n.list(1, 2)
	c := n.connect(client.WithRetryFor(time.Second))
	awaitCallsGoTo(t, c, 1, 2)

	third := n.start(3)
	third.health.Shutdown()
	n.list(3, 9)         // Nothing listens at 9.
	second.server.Stop() // The lost connection causes a lookup.
	n.awaitLookups(2)
	awaitCallsGoTo(t, c, 1)

	third.health.Resume()
	awaitCallsGoTo(t, c, 3)
}

func TestAnAddressThatNeverAnswersCausesFewLookups(t *testing.T) {
	t.Parallel()
	n := startName(t)
	n.start(1)
	n.list(1, 9)
	awaitCallsGoTo(t, n.connect(), 1)
	n.list(1, 9)
	if time.Sleep(3 * time.Second); n.lookups() > 2 {
		t.Errorf("%d lookups in 3 s", n.lookups())
	}
}

func TestCallsAvoidAnUnhealthyReplicaBehindAName(t *testing.T) {
	t.Parallel()
	n := startName(t)
	n.start(1)
	second := n.start(2)
	n.list(1, 2)
	c := n.connect()
	awaitCallsGoTo(t, c, 1, 2)
	second.health.Shutdown()
	awaitCallsGoTo(t, c, 1)
}

func TestAFailedLookupLosesNoReplica(t *testing.T) {
	t.Parallel()
	n := startName(t)
	first, second := n.start(1), n.start(2)
	n.list(1, 2)
	c := n.connect()
	awaitCallsGoTo(t, c, 1, 2)

	n.list()
	second.server.Stop() // The lost connection causes a lookup.
	n.awaitLookups(2)
	awaitCallsGoTo(t, c, 1)

	n.start(3)
	n.list(3)
	first.server.Stop()
	awaitCallsGoTo(t, c, 3)
}

func TestANameThatAppearsLaterIsFound(t *testing.T) {
	t.Parallel()
	n := startName(t)
	c := n.connect()
	if err := c.Ping(t.Context()); err == nil || !strings.Contains(err.Error(), "no such host") {
		t.Errorf("Ping of a name that does not exist: %v", err)
	}
	n.start(1)
	n.list(1)
	awaitCallsGoTo(t, c, 1)
}

// The name lags behind each change, so the client's first lookup after it finds only the dead replica.
func TestReplacingEveryReplicaBehindANameFailsNoCall(t *testing.T) {
	t.Parallel()
	n := startName(t)
	old := n.start(1)
	n.list(1)
	c := n.connect(client.WithRetryFor(10 * time.Second)) // gRPC's resolver alone would wait for 30.
	for number := byte(2); number <= 3; number++ {
		awaitCallsGoTo(t, c, old.number)
		fresh := n.start(number)
		n.list(number - 1)
		old.server.Stop()
		answer := async(func() error {
			_, err := c.Catalog("").GetSold(t.Context(), "sku")
			return err
		})
		n.awaitLookups(1)
		n.list(number)
		if err := <-answer; err != nil {
			t.Fatal(err)
		}
		old = fresh
	}
	awaitCallsGoTo(t, c, old.number)
}
