// Package local provides a Redis to a service that was given none: a
// durable child process, or an imitation in memory.
package local

import (
	"crypto/rand"
	"fmt"
	"sync"

	"github.com/alicebob/miniredis/v2"
)

// A Server is a Redis that belongs to this process.
type Server struct {
	url   string
	guard func() error
	close func() error
}

// URL returns the address for conn. It may hold a password: do not log it.
func (s *Server) URL() string { return s.url }

// Guard is for conn.Config.Guard. It fails while a write that Redis has acknowledged might not
// survive a restart.
func (s *Server) Guard() error { return s.guard() }

// Close stops the server. It may be called more than once.
func (s *Server) Close() error { return s.close() }

// InMemory starts miniredis, which keeps nothing and so needs relaxed durability.
func InMemory() (*Server, error) {
	// Miniredis listens only on TCP, where every local user can reach it.
	password := rand.Text()
	m := miniredis.NewMiniRedis()
	m.RequireAuth(password)
	if err := m.Start(); err != nil {
		return nil, fmt.Errorf("start the in-memory store: %w", err)
	}
	stop := sync.OnceValue(func() error {
		m.Close()
		return nil
	})
	return &Server{url: "redis://:" + password + "@" + m.Addr(), guard: func() error { return nil }, close: stop}, nil
}
