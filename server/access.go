package server

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/inventoryd/inventoryd/internal/api/access"
)

const reloadEvery = time.Second

func (s *Server) loadAccess(addrs ...*net.TCPAddr) (err error) {
	c := &s.config
	if c.TokensFile != "" {
		if s.tokens, err = access.LoadTokens(c.TokensFile); err != nil {
			return fmt.Errorf("--tokens-file: %w", err)
		}
	}
	if c.TLSCert != "" {
		if s.certificates, err = access.LoadCertificates(c.TLSCert, c.TLSKey, c.TLSClientCA); err != nil {
			return fmt.Errorf("the TLS files: %w", err)
		}
	}
	if s.tokens != nil && s.certificates == nil && slices.ContainsFunc(addrs, beyondLoopback) {
		s.logger.Warn("tokens cross the network in the clear; give --tls-cert and --tls-key unless the network is private")
	}
	return nil
}

func (s *Server) reloadAccess(ctx context.Context, background *sync.WaitGroup) {
	if s.tokens != nil {
		background.Go(func() { s.keepReloading(ctx, "tokens", s.tokens.Reload) })
	}
	if s.certificates != nil {
		background.Go(func() { s.keepReloading(ctx, "tls", s.certificates.Reload) })
	}
}

func (s *Server) keepReloading(ctx context.Context, files string, reload func() (bool, error)) {
	logged := ""
	every(ctx, reloadEvery, func() {
		changed, err := reload()
		switch {
		case err == nil:
			logged = ""
		case err.Error() != logged:
			logged = err.Error()
			s.logger.Error("cannot reload, so the last good contents stay in force", "files", files, "error", err)
		}
		if changed {
			s.logger.Info("reloaded", "files", files)
		}
	})
}

func every(ctx context.Context, period time.Duration, do func()) {
	for ticks := time.Tick(period); ; {
		select {
		case <-ticks:
			do()
		case <-ctx.Done():
			return
		}
	}
}
