// Package redistest starts real Redis servers, Sentinel groups and Clusters for
// tests, and breaks them.
package redistest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

// TB is the part of testing.TB that this package needs.
type TB = proctest.TB

const durable = "appendonly yes\nappendfsync always\nsave \"\"\nrepl-diskless-sync-delay 0\n"

// Managed returns a URL of this package with a login that lacks CONFIG and ROLE, as
// on a managed service. The Sentinels and the test keep both.
func Managed(url string) string { return strings.Replace(url, "://", "://managed:secret@", 1) }

// Binary returns $INVENTORY_TEST_REDIS, or else redis-server or valkey-server from PATH.
func Binary(t TB) string {
	t.Helper()
	if path := os.Getenv("INVENTORY_TEST_REDIS"); path != "" {
		return path
	}
	for _, name := range []string{"redis-server", "valkey-server"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatalf("no redis-server or valkey-server on PATH: run `make test`, or set INVENTORY_TEST_REDIS")
	return ""
}

// A Server is a Redis or a Sentinel that ends with its test. Kill, Pid and Logs
// are those of its latest start.
type Server struct {
	*proctest.Process
	site
	t      TB
	binary string
	dir    string
	args   []string
}

// Start runs a durable Redis on a free loopback port. The arguments override its
// settings, as in Start(t, "--appendfsync", "no").
func Start(t TB, args ...string) *Server {
	t.Helper()
	return StartBinary(t, Binary(t), args...)
}

// StartBinary is Start with the given program.
func StartBinary(t TB, binary string, args ...string) *Server {
	t.Helper()
	return start(t, binary, loopback(t), durable, args...)
}

// start gives the server a configuration file, in which Sentinel records its role across restarts.
func start(t TB, binary string, at site, config string, args ...string) *Server {
	t.Helper()
	s := &Server{t: t, binary: binary, dir: t.TempDir(), site: at, args: args}
	config = fmt.Sprintf("port %s\nbind %s\nprotected-mode no\n%s", Port(at.addr), host(at.addr), config)
	if !slices.Contains(args, "--sentinel") {
		config += "user managed on >secret ~* &* +@all -config -role\n"
	}
	if err := os.WriteFile(filepath.Join(s.dir, "redis.conf"), []byte(config), 0o600); err != nil {
		t.Fatalf("configure Redis: %v", err)
	}
	s.Restart()
	return s
}

// Port returns the port of host:port.
func Port(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

func host(addr string) string {
	name, _, _ := net.SplitHostPort(addr)
	return name
}

// command returns the words that run a program on the server's host.
func (s *Server) command(words ...string) []string { return slices.Concat(s.enter, words) }

func (s *Server) dial() (redis.Conn, error) {
	return redis.Dial("tcp", s.addr, redis.DialContextFunc(s.dialer.DialContext), redis.DialReadTimeout(time.Minute))
}

// Addr returns host:port.
func (s *Server) Addr() string { return s.addr }

// URL returns redis://host:port.
func (s *Server) URL() string { return "redis://" + s.addr }

// Dir returns the folder that holds the server's data.
func (s *Server) Dir() string { return s.dir }

// Freeze stops the server with SIGSTOP: its connections stay open and silent.
func (s *Server) Freeze() { s.Signal(syscall.SIGSTOP) }

// Resume undoes Freeze.
func (s *Server) Resume() { s.Signal(syscall.SIGCONT) }

// Restart kills the server if it is running, starts it on the same port and
// data, and waits until it has loaded that data.
func (s *Server) Restart() {
	s.t.Helper()
	if s.Process != nil {
		s.Kill()
	}
	words := append(s.command(s.binary, filepath.Join(s.dir, "redis.conf")), s.args...)
	cmd := proctest.Command(s.t, words[0], words[1:]...)
	cmd.Dir = s.dir
	s.Process = proctest.Start(s.t, cmd)
	s.WaitUntil("Redis to answer", func() bool {
		_, err := s.Try("PING")
		reply, refused := errors.AsType[redis.Error](err)
		return err == nil || refused && !strings.HasPrefix(string(reply), "LOADING")
	})
}

// Snapshot saves the server's data, and returns the file for LoseData.
func (s *Server) Snapshot() []byte {
	s.t.Helper()
	s.Do("SAVE")
	snapshot, err := os.ReadFile(filepath.Join(s.dir, "dump.rdb"))
	if err != nil {
		s.t.Fatalf("read the snapshot: %v", err)
	}
	return snapshot
}

// LoseData kills the server, and starts it again from a snapshot, by the steps that the manual gives. With none it comes back empty.
func (s *Server) LoseData(snapshot []byte) {
	s.t.Helper()
	s.Kill()
	err := os.RemoveAll(filepath.Join(s.dir, "appendonlydir"))
	if err == nil && snapshot != nil {
		err = os.WriteFile(filepath.Join(s.dir, "appendonly.aof"), snapshot, 0o600)
	}
	if err != nil {
		s.t.Fatalf("replace the server's data: %v", err)
	}
	s.Restart()
}

// RestartAsConfigured is Restart without the arguments of the first start, so that what CONFIG REWRITE saved applies.
func (s *Server) RestartAsConfigured() {
	s.t.Helper()
	s.args = nil
	s.Restart()
}

// Try runs a command on a new connection, in the manner of redigo's Do.
func (s *Server) Try(command string, args ...any) (any, error) {
	conn, err := s.dial()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.Do(command, args...)
}

// Do is Try, but fails the test on an error.
func (s *Server) Do(command string, args ...any) any {
	s.t.Helper()
	reply, err := s.Try(command, args...)
	if err != nil {
		s.t.Fatalf("%s %v on %s: %v", command, args, s.addr, err)
	}
	return reply
}

// Text is Do for a command that answers with a string.
func (s *Server) Text(command string, args ...any) string {
	s.t.Helper()
	text, err := redis.String(s.Do(command, args...), nil)
	if err != nil {
		s.t.Fatalf("%s %v on %s: %v", command, args, s.addr, err)
	}
	return text
}

// Info returns one field of INFO, or "" if there is none.
func (s *Server) Info(field string) string {
	s.t.Helper()
	_, rest, _ := strings.Cut(s.Text("INFO", "all"), "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// IsPrimary reports whether s is a live primary.
func (s *Server) IsPrimary() bool {
	info, _ := redis.String(s.Try("INFO", "replication")) // A dead server is no primary.
	return strings.Contains(info, "role:master")
}

// OnlineReplicas returns how many replicas follow s, or 0 unless it is a live primary.
func (s *Server) OnlineReplicas() int {
	info, err := redis.String(s.Try("INFO", "replication"))
	if err != nil || !strings.Contains(info, "role:master") {
		return 0
	}
	return strings.Count(info, "state=online")
}

// AwaitReplicas waits until s streams its writes to n replicas. After a full
// sync that can be a second later than their being online.
func (s *Server) AwaitReplicas(n int) {
	s.t.Helper()
	s.WaitUntil(fmt.Sprint(n, " replicas of ", s.addr), func() bool {
		conn, err := s.dial()
		if err != nil {
			return false
		}
		defer conn.Close()
		// A replicated write that needs no key, so that a Cluster node takes it too.
		_, _ = conn.Do("FUNCTION", "FLUSH") // WAIT reports any failure.
		acks, err := redis.Int(conn.Do("WAIT", n, 100))
		return err == nil && acks >= n && s.OnlineReplicas() >= n
	})
}

// StartReplica runs a durable replica of s and waits until it is in sync.
func (s *Server) StartReplica(args ...string) *Server {
	s.t.Helper()
	before := s.OnlineReplicas()
	replica := StartBinary(s.t, s.binary, append([]string{"--replicaof", "127.0.0.1", Port(s.addr)}, args...)...)
	s.AwaitReplicas(before + 1)
	return replica
}
