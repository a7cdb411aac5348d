package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/inventoryd/inventoryd/internal/api/access"
	"github.com/inventoryd/inventoryd/internal/api/telemetry"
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
		background.Go(func() { s.keepReloading(ctx, telemetry.TokensFile, s.tokens.Reload) })
	}
	if s.certificates != nil {
		background.Go(func() { s.keepReloading(ctx, telemetry.TLSFiles, s.certificates.Reload) })
	}
}

func (s *Server) keepReloading(ctx context.Context, files string, reload func() (bool, error)) {
	logged := ""
	check := func() {
		changed, err := reload()
		problems, effect := 1, "cannot reload, so the last good contents stay in force"
		if lines, ok := errors.AsType[access.BadLinesError](err); ok {
			problems, effect = len(lines), "leaving out bad lines; the others are in force"
		}
		if err == nil {
			problems, logged = 0, ""
		} else if err.Error() != logged {
			logged = err.Error()
			s.logger.Error(effect, "files", files, "error", err)
		}
		if s.metrics != nil {
			s.metrics.AccessProblems(files, problems)
		}
		if changed {
			s.logger.Info("reloaded", "files", files)
		}
	}
	check() // A replica starts in spite of bad lines, so that one mistake cannot keep it down in mid-sale.
	every(ctx, reloadEvery, check)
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
