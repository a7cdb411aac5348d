package redistest

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

// A Cut says where in a script call a Proxy breaks the connection.
type Cut int32

const (
	// CutBefore loses the call on its way to Redis.
	CutBefore Cut = iota + 1
	// CutHalfway delivers only the first half of the call.
	CutHalfway
	// CutDuring delivers the call and hangs up while Redis runs it.
	CutDuring
	// CutAfter lets the call finish and loses its reply.
	CutAfter
)

// A Proxy stands in front of a Redis, where it can play a broken network.
type Proxy struct {
	addr, target string
	armed        atomic.Int32 // a Cut
	hiding       atomic.Bool
	// halfOpen ends when the connections to Redis are to be closed and those of its clients kept.
	halfOpen      context.Context
	hangUpOnRedis context.CancelFunc

	mu     sync.Mutex
	healed chan struct{} // open while the Redis is isolated
}

// NewProxy forwards to the Redis at target until the test ends.
func NewProxy(t TB, target string) *Proxy {
	t.Helper()
	p := &Proxy{addr: proctest.FreeAddr(t), target: target, healed: make(chan struct{})}
	close(p.healed)
	p.halfOpen, p.hangUpOnRedis = context.WithCancel(context.Background())
	listener, err := net.Listen("tcp", p.addr)
	if err != nil {
		t.Fatalf("start a proxy: %v", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { p.serve(ctx, client) })
		}
	})
	t.Cleanup(func() {
		stop()
		listener.Close()
		running.Wait()
	})
	return p
}

// Addr returns the address to use in place of the Redis's own.
func (p *Proxy) Addr() string { return p.addr }

// CutNext breaks the connection of the next script call.
func (p *Proxy) CutNext(cut Cut) { p.armed.Store(int32(cut)) }

// Armed reports whether the last CutNext is still waiting for a call.
func (p *Proxy) Armed() bool { return p.armed.Load() != 0 }

// HideReplicas makes INFO list no replica, as some managed services do.
func (p *Proxy) HideReplicas() { p.hiding.Store(true) }

// HangUpOnRedis closes every connection for good, but only at Redis's end. Clients notice nothing.
func (p *Proxy) HangUpOnRedis() { p.hangUpOnRedis() }

// Isolate silently holds all traffic between the Redis and its replicas and
// Sentinels, while ordinary clients still reach it, until heal is called.
func (p *Proxy) Isolate() (heal func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	healed := make(chan struct{})
	p.healed = healed
	return sync.OnceFunc(func() { close(healed) })
}

func (p *Proxy) awaitHealing(ctx context.Context) {
	p.mu.Lock()
	healed := p.healed
	p.mu.Unlock()
	select {
	case <-healed:
	case <-ctx.Done():
	}
}

func (p *Proxy) serve(ctx context.Context, client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	defer server.Close()
	defer context.AfterFunc(p.halfOpen, func() { server.Close() })()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() {
		client.Close()
		server.Close()
	})
	hangUp := func() {
		if p.halfOpen.Err() != nil {
			<-ctx.Done()
		}
		cancel()
	}
	var internal, loseReply atomic.Bool
	var replies sync.WaitGroup
	replies.Go(func() {
		defer hangUp()
		pump(server, client, func(data []byte) ([]byte, bool) {
			if internal.Load() {
				p.awaitHealing(ctx)
			}
			if loseReply.Load() {
				return nil, false
			}
			if p.hiding.Load() {
				data = bytes.ReplaceAll(data, []byte("connected_slaves:"), []byte("withheld_______:_")) // The length must stay.
			}
			return data, true
		})
	})
	pump(client, server, func(data []byte) ([]byte, bool) {
		// Sentinels name their connections, and replicas announce their port.
		if bytes.Contains(data, []byte("\nsentinel-")) || bytes.Contains(data, []byte("\nlistening-port")) {
			internal.Store(true)
		}
		if internal.Load() {
			p.awaitHealing(ctx)
		}
		return p.sabotage(data, &loseReply)
	})
	hangUp()
	replies.Wait()
}

// sabotage returns what to forward of a client's data, and whether to go on.
func (p *Proxy) sabotage(data []byte, loseReply *atomic.Bool) ([]byte, bool) {
	if !p.Armed() || !bytes.Contains(data, []byte("\nEVALSHA\r")) {
		return data, true
	}
	switch Cut(p.armed.Swap(0)) {
	case CutBefore:
		return nil, false
	case CutHalfway:
		return data[:len(data)/2], false
	case CutDuring:
		return data, false
	case CutAfter:
		loseReply.Store(true)
	}
	return data, true
}

func pump(from, to net.Conn, filter func([]byte) (forward []byte, more bool)) {
	buffer := make([]byte, 64<<10)
	for more := true; more; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		var data []byte
		data, more = filter(buffer[:n])
		if _, err := to.Write(data); err != nil {
			return
		}
	}
}
