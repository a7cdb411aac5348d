package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/client"
)

// connect returns a client that closes with the console. It fails at once when
// no server is there, where the SDK alone would wait for one.
func (s *console) connect(ctx context.Context, more ...client.Option) (*client.Client, error) {
	options := []client.Option{
		client.WithToken(s.Token),
		client.WithRetryFor(s.Timeout),
		client.WithAttemptTimeout(min(s.Timeout, 5*time.Second)),
	}
	if s.usesTLS() {
		settings, err := s.tlsSettings()
		if err != nil {
			return nil, withExit(exitUsage, err)
		}
		options = append(options, client.WithTLS(settings))
	}
	c, err := client.New(s.Addr, append(options, more...)...)
	if err != nil {
		return nil, withExit(exitUsage, err)
	}
	s.clients = append(s.clients, c)
	if err := c.Ping(ctx); err != nil {
		return nil, cmp.Or(ctx.Err(), s.unreachable(err))
	}
	return c, nil
}

// catalog connects and returns the catalog that the flags name.
func (s *console) catalog(ctx context.Context) (*client.Catalog, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	return c.Catalog(s.catalogName()), nil
}

// unreachable explains why no server could be reached. It matches on the error's text, because
// gRPC keeps nothing else of the cause.
func (s *console) unreachable(err error) error {
	addrs, cause := strings.Join(s.Addr, ", "), err.Error()
	switch {
	case strings.Contains(cause, "connection refused"):
		return fmt.Errorf("no server at %s: start inventoryd, or name another with --addr", addrs)
	case strings.Contains(cause, "server preface") && !s.usesTLS():
		return fmt.Errorf("%s does not speak plain gRPC: check --addr, or add --tls or --tls-ca if it uses TLS", addrs)
	case strings.Contains(cause, "does not look like a TLS handshake"):
		return fmt.Errorf("%s does not speak TLS: leave out the --tls flags", addrs)
	case s.usesTLS():
		return fmt.Errorf("cannot reach %s: check --addr, --tls-ca, --tls-cert and --tls-key (%s)", addrs, cause)
	default:
		return fmt.Errorf("cannot reach %s: check --addr, and whether it needs --tls (%s)", addrs, cause)
	}
}

func (s *console) usesTLS() bool { return s.TLS || s.TLSCA != "" || s.TLSCert != "" }

func (s *console) tlsSettings() (*tls.Config, error) {
	settings := new(tls.Config)
	if s.TLSCA != "" {
		pem, err := os.ReadFile(s.TLSCA)
		if err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
		if settings.RootCAs = x509.NewCertPool(); !settings.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--tls-ca: %s holds no PEM certificate", s.TLSCA)
		}
	}
	if s.TLSCert != "" {
		pair, err := tls.LoadX509KeyPair(s.TLSCert, s.TLSKey)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	return settings, nil
}
