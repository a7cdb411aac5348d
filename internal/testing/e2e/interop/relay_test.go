//go:build interop

package interop_test

import (
	"net"
	"sync/atomic"
	"testing"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

// relay forwards TCP connections, and can make them go silent.
type relay struct {
	addr     string
	silences atomic.Int32
}

func startRelay(t testing.TB, target string) *relay {
	r := &relay{addr: proctest.FreeAddr(t)}
	listener, err := net.Listen("tcp", r.addr)
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.serve(client, target)
		}
	}()
	return r
}

// silence lets no client hear anything more on the connections that are open now, not even that they
// have closed. Their requests still arrive, so orders sell unheard.
func (r *relay) silence() { r.silences.Add(1) }

func (r *relay) serve(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	before := r.silences.Load()
	go func() {
		pump(server, func(data []byte) {
			if r.silences.Load() == before {
				_, _ = client.Write(data) // The other direction notices a client that has gone.
			}
		})
		if r.silences.Load() == before {
			client.Close()
		}
	}()
	pump(client, func(data []byte) { _, _ = server.Write(data) }) // The other direction notices a server that has gone.
}

func pump(from net.Conn, forward func([]byte)) {
	buffer := make([]byte, 64<<10)
	for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
		forward(buffer[:n])
	}
}
