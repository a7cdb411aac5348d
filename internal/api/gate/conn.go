package gate

import (
	"net"
	"runtime"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc/credentials"
)

const (
	chunkBytes = 16 << 10
	// The chunks read ahead, on one connection and on all: 4 and 32 MiB.
	maxChunks, maxChunksInAll = 256, 2048
)

// transport puts a conn under each connection, and a door above it. It wraps the credentials and not the
// listener, because gRPC sets options on the bare socket.
type transport struct {
	credentials.TransportCredentials
	server *Server
}

func (t transport) ServerHandshake(bare net.Conn) (net.Conn, credentials.AuthInfo, error) {
	socket, err := bare.(syscall.Conn).SyscallConn()
	if err != nil {
		return nil, nil, err
	}
	c := &conn{Conn: bare, socket: socket, server: t.server, late: newLateness()}
	secured, info, err := t.TransportCredentials.ServerHandshake(c)
	if err != nil {
		return nil, nil, err
	}
	return newDoor(secured, &c.late), info, nil
}

// conn counts the bytes that gRPC reads, and knows how long they had waited.
//
// A replica that is short of CPU falls behind on its sockets, and a call's deadline
// starts only when gRPC reads it. So while there is a backlog, conn moves it from the
// socket to chunks that note the time.
type conn struct {
	net.Conn
	socket syscall.RawConn
	server *Server
	late   lateness
	// backlog is set while there may be more to read.
	backlog bool

	mu     sync.Mutex // against Close
	ahead  []*chunk
	closed bool
}

type chunk struct {
	arrived time.Time
	unread  []byte
	buffer  [chunkBytes]byte
}

var chunks = sync.Pool{New: func() any { return new(chunk) }}

func (c *conn) Read(p []byte) (n int, err error) {
	if c.backlog {
		// The calls that have been read go first. Without this the readers start calls
		// by the ten thousand, and a replica serves half as many.
		runtime.Gosched()
		n = c.readBacklog(p)
	}
	if n == 0 {
		c.late.waited = 0
		n, err = c.Conn.Read(p)
		c.backlog = n == len(p)
	}
	c.server.intake.count(n)
	return n, err
}

func (c *conn) readBacklog(p []byte) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	for !c.closed && len(c.ahead) < maxChunks && c.server.chunks.Load() < maxChunksInAll && c.readAhead() {
	}
	if len(c.ahead) == 0 {
		return 0
	}
	first := c.ahead[0]
	n := copy(p, first.unread)
	c.late.waited = time.Since(first.arrived)
	if first.unread = first.unread[n:]; len(first.unread) == 0 {
		c.dropChunk()
	}
	return n
}

// readAhead takes what the socket has, without waiting, and reports whether it may
// have more. An error is left for the read that follows the backlog to meet.
func (c *conn) readAhead() bool {
	var last *chunk
	if len(c.ahead) > 0 {
		last = c.ahead[len(c.ahead)-1]
	}
	isNew := last == nil || len(last.unread) == cap(last.unread)
	if isNew {
		last = chunks.Get().(*chunk)
		last.unread = last.buffer[:0]
	}
	room, n := last.unread[len(last.unread):cap(last.unread)], 0
	_ = c.socket.Read(func(fd uintptr) bool {
		n, _ = syscall.Read(int(fd), room)
		return true
	})
	switch {
	case n <= 0 && isNew:
		chunks.Put(last)
	case isNew:
		c.ahead = append(c.ahead, last)
		c.server.chunks.Add(1)
	}
	if n > 0 {
		// A chunk has the time of its latest bytes, so no wait is overstated.
		last.unread, last.arrived = last.unread[:len(last.unread)+n], time.Now()
	}
	return n == len(room)
}

func (c *conn) dropChunk() {
	chunks.Put(c.ahead[0])
	c.ahead[0], c.ahead = nil, c.ahead[1:]
	c.server.chunks.Add(-1)
}

func (c *conn) Close() error {
	c.mu.Lock()
	for c.closed = true; len(c.ahead) > 0; {
		c.dropChunk()
	}
	c.mu.Unlock()
	return c.Conn.Close()
}

// RemoteAddr is how a call finds its conn, through gRPC's peer.
func (c *conn) RemoteAddr() net.Addr { return remoteAddr{c.Conn.RemoteAddr(), c} }

type remoteAddr struct {
	net.Addr
	conn *conn
}
