package redistest

import "github.com/gomodule/redigo/redis"

// A Session is one connection to a Server, for commands that depend on earlier ones. It keeps its
// login when the default user is turned off.
type Session struct {
	server *Server
	conn   redis.Conn
}

// Connect opens a Session that ends with the test.
func (s *Server) Connect() Session {
	s.t.Helper()
	conn, err := s.dial()
	if err != nil {
		s.t.Fatalf("connect to %s: %v", s.addr, err)
	}
	s.t.Cleanup(func() { conn.Close() })
	return Session{s, conn}
}

// Do runs a command, and fails the test on an error.
func (s Session) Do(command string, args ...any) any {
	s.server.t.Helper()
	reply, err := s.conn.Do(command, args...)
	if err != nil {
		s.server.t.Fatalf("%s %v on %s: %v", command, args, s.server.addr, err)
	}
	return reply
}
