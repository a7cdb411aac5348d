// Package pgtest starts real PostgreSQL servers for tests, and breaks them.
package pgtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/jackc/pgx/v5"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

// User is the name of the superuser.
const User = "inventory"

// nobody is the user that a test run by root gives its server, since PostgreSQL refuses to be root.
const nobody = 65534

// Program returns the path of one of PostgreSQL's programs: from where Debian and
// Homebrew keep them, or else from beside the initdb on PATH.
func Program(t proctest.TB, name string) string {
	t.Helper()
	var candidates []string
	for _, folder := range []string{"/usr/lib/postgresql/*", "/opt/homebrew/opt/postgresql*", "/usr/local/opt/postgresql*"} {
		found, _ := filepath.Glob(folder + "/bin/initdb") // The pattern is valid.
		slices.Reverse(found)
		candidates = append(candidates, found...)
	}
	for _, candidate := range append(candidates, "initdb") {
		if initdb, err := exec.LookPath(candidate); err == nil {
			return filepath.Join(filepath.Dir(initdb), name)
		}
	}
	t.Fatalf("PostgreSQL is not installed: run `make test`, or put its programs on PATH")
	return ""
}

// A Server is a PostgreSQL on a free loopback port that ends with its test.
type Server struct {
	Addr, Password string

	t       proctest.TB
	dir     string
	process *proctest.Process
}

// Start runs a server with PostgreSQL's default settings, which are durable.
func Start(t proctest.TB) *Server {
	t.Helper()
	s := newServer(t, rand.Text())
	s.run(s.command("initdb", "--pgdata=data", "--username="+User, "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync"))
	s.Restart()
	return s
}

// Clone copies the server's files as they are now, as a standby or a snapshot of its disk has them.
// The clone runs once Restart is called, and may be given another Addr before that.
func (s *Server) Clone() *Server {
	s.t.Helper()
	clone := newServer(s.t, s.Password)
	clone.run(clone.command("pg_basebackup", "--pgdata=data", "--checkpoint=fast", "--no-sync", "--dbname="+s.URL("postgres")))
	return clone
}

func (s *Server) run(cmd *exec.Cmd) {
	s.t.Helper()
	if out, err := cmd.CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v\n%s", filepath.Base(cmd.Path), err, out)
	}
}

func newServer(t proctest.TB, password string) *Server {
	t.Helper()
	// Another user could not enter the test's own folder.
	dir, err := os.MkdirTemp("", "pgtest")
	if err != nil {
		t.Fatalf("make a folder for PostgreSQL: %v", err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	s := &Server{Addr: proctest.FreeAddr(t), Password: password, t: t, dir: dir}
	// The folder is private.
	if err = os.WriteFile(filepath.Join(dir, "password"), []byte(s.Password), 0o644); err == nil && os.Getuid() == 0 {
		err = os.Chown(dir, nobody, nobody)
	}
	if err != nil {
		t.Fatalf("prepare %s: %v", dir, err)
	}
	return s
}

func (s *Server) command(name string, args ...string) *exec.Cmd {
	cmd := proctest.Command(s.t, Program(s.t, name), args...)
	cmd.Dir, cmd.Env = s.dir, []string{"LC_ALL=C", "TZ=UTC"}
	if os.Getuid() == 0 {
		if cmd.SysProcAttr == nil {
			cmd.SysProcAttr = new(syscall.SysProcAttr)
		}
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

// Restart starts a server that is not running, and waits until it has recovered.
func (s *Server) Restart() {
	s.t.Helper()
	host, port, _ := net.SplitHostPort(s.Addr)
	process := proctest.Start(s.t, s.command("postgres", "-D", "data", "-h", host, "-p", port, "-k", ""))
	s.process = process
	// Unlike SIGKILL, this lets the server give back its shared memory.
	s.t.Cleanup(func() {
		process.Signal(syscall.SIGQUIT)
		_ = process.Wait() // How it ends does not matter.
	})
	process.WaitUntil("PostgreSQL to answer", func() bool {
		conn, err := pgx.Connect(context.Background(), s.URL("postgres"))
		return err == nil && conn.Close(context.Background()) == nil
	})
}

// Kill is kill -9 of the server and of each of its processes.
func (s *Server) Kill() {
	s.t.Helper()
	rows, _ := s.Connect(s.URL("postgres")).Query(context.Background(), "SELECT pid FROM pg_stat_activity") // The rows report any error.
	pids, err := pgx.CollectRows(rows, pgx.RowTo[int])
	if err != nil {
		s.t.Fatalf("list PostgreSQL's processes: %v", err)
	}
	s.process.Signal(syscall.SIGKILL)
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGKILL) // It may have ended.
	}
	s.process.Kill()
}

// URL names a database, and has the password.
func (s *Server) URL(database string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", User, s.Password, s.Addr, database)
}

// Create makes a database, with any options of CREATE DATABASE, and returns its URL.
func (s *Server) Create(database, options string) string {
	s.t.Helper()
	conn := s.Connect(s.URL("postgres"))
	defer conn.Close(context.Background())
	if _, err := conn.Exec(context.Background(), "CREATE DATABASE "+pgx.Identifier{database}.Sanitize()+" "+options); err != nil {
		s.t.Fatalf("create database %s: %v", database, err)
	}
	return s.URL(database)
}

// Connect returns a connection that closes with the test.
func (s *Server) Connect(url string) *pgx.Conn {
	s.t.Helper()
	conn, err := pgx.Connect(context.Background(), url)
	if err != nil {
		s.t.Fatalf("connect to PostgreSQL: %v", err)
	}
	s.t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}
