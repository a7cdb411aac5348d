package conn

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/gomodule/redigo/redis"
)

const (
	dialTimeout = 2 * time.Second
	// roundTripTimeout is how long a primary may stay silent during a round trip. It is generous,
	// because giving up leaves a whole batch with an unknown outcome.
	roundTripTimeout = 5 * time.Second
	readBuffer       = 32 << 10
	// maxIdleBuffer keeps one huge round trip from holding its write buffer for good.
	maxIdleBuffer = 1 << 20
)

// A socket buffers what redigo writes, and sends it all at once when redigo reads. Redigo alone
// sends 4 KB at a time, and Redis may answer each piece with an fsync of its own.
type socket struct {
	net.Conn
	raw     syscall.RawConn
	timeout time.Duration
	out     []byte
	in      *bufio.Reader
	unwatch func() bool
}

func (s *socket) Write(p []byte) (int, error) {
	s.out = append(s.out, p...)
	return len(p), nil
}

func (s *socket) Read(p []byte) (int, error) {
	if len(s.out) > 0 || s.in.Buffered() == 0 {
		if err := s.SetDeadline(time.Now().Add(s.timeout)); err != nil {
			return 0, err
		}
	}
	if len(s.out) > 0 {
		_, err := s.Conn.Write(s.out)
		if s.out = s.out[:0]; cap(s.out) > maxIdleBuffer {
			s.out = nil
		}
		if err != nil {
			return 0, err
		}
	}
	return s.in.Read(p)
}

// SetReadDeadline ignores redigo, which would reset the timer for every reply.
func (s *socket) SetReadDeadline(time.Time) error { return nil }

func (s *socket) Close() error {
	s.unwatch()
	return s.Conn.Close()
}

// hungUp reports whether the peer has closed an idle socket. Unlike a PING it costs no round trip.
// Scripts sent on such a socket would have an unknown outcome.
func (s *socket) hungUp() bool {
	var peeked error
	err := s.raw.Control(func(fd uintptr) {
		var b [1]byte
		_, _, peeked = syscall.Recvfrom(int(fd), b[:], syscall.MSG_PEEK)
	})
	return err != nil || !errors.Is(peeked, syscall.EAGAIN)
}

// A connection is a redigo connection together with its socket.
type connection struct {
	redis.Conn
	socket  *socket
	opened  time.Time
	session session
}

// usable reports whether an idle connection is still open, and renews its login if that is due.
func (conn *connection) usable() bool { return !conn.socket.hungUp() && conn.renewLogin() == nil }

// dial opens a connection that is closed when ctx ends.
func (t *target) dial(ctx context.Context, addr string, timeout time.Duration) (*connection, error) {
	opened := time.Now()
	dialCtx, cancel := context.WithTimeout(ctx, min(timeout, dialTimeout))
	defer cancel()
	plain, err := new(net.Dialer).DialContext(dialCtx, t.network, addr)
	if err != nil {
		return nil, err
	}
	s := &socket{Conn: plain, timeout: timeout}
	s.raw, err = plain.(syscall.Conn).SyscallConn()
	if err == nil && t.tls != nil {
		s.Conn, err = t.handshake(dialCtx, plain, addr)
	}
	if err != nil {
		closeQuietly(plain)
		return nil, err
	}
	s.in = bufio.NewReaderSize(s.Conn, readBuffer)
	s.unwatch = context.AfterFunc(ctx, func() { closeQuietly(plain) })
	return &connection{Conn: redis.NewConn(s, 0, 0), socket: s, opened: opened}, nil
}

func (t *target) handshake(ctx context.Context, plain net.Conn, addr string) (net.Conn, error) {
	config := t.tls.Clone()
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(addr)
	}
	conn := tls.Client(plain, config)
	err := conn.HandshakeContext(ctx)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, misconfiguration(err.Error() + "; the URL's options ca=FILE and server_name=NAME say what to trust")
	}
	if err != nil {
		return nil, fmt.Errorf("TLS handshake: %w", err)
	}
	return conn, nil
}

// connect opens a connection to a data node, logs in and selects the database.
func (t *target) connect(ctx context.Context, addr string, timeout time.Duration) (*connection, error) {
	conn, err := t.dial(ctx, addr, timeout)
	if err != nil {
		return nil, err
	}
	err = conn.login(t.login)
	if err == nil && t.database != 0 {
		_, err = conn.Do("SELECT", t.database)
	}
	if err != nil {
		closeQuietly(conn)
		return nil, err
	}
	return conn, nil
}

// send queues a command. It cannot fail on a socket, which only buffers; a
// connection that is already broken says so again at the next Receive.
func send(conn redis.Conn, command string, args ...any) { _ = conn.Send(command, args...) }
