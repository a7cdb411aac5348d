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

// tlsFlags say how to secure the connection to one deployment.
type tlsFlags struct {
	TLS     bool   `help:"Use TLS. The next three flags imply it."`
	TLSCA   string `name:"tls-ca" predictor:"file" placeholder:"FILE" help:"Trust these certificates in place of the system's."`
	TLSCert string `predictor:"file" and:"mtls" placeholder:"FILE" help:"The client's certificate, for mutual TLS."`
	TLSKey  string `predictor:"file" and:"mtls" placeholder:"FILE" help:"That certificate's key."`
}

// deployment is the replicas of one service, and how to reach them.
type deployment struct {
	addrs []string
	token string
	tlsFlags
	// addrFlag and tlsFlag are the names of its flags, for messages.
	addrFlag, tlsFlag string
}

// connect returns a client for the deployment that the global flags name.
func (s *console) connect(ctx context.Context, more ...client.Option) (*client.Client, error) {
	return s.connectTo(ctx, deployment{addrs: s.Addr, token: s.Token, tlsFlags: s.tlsFlags, addrFlag: "--addr", tlsFlag: "--tls"}, more...)
}

// connectTo returns a client that closes with the console. It fails at once when
// no server is there, where the SDK alone would wait for one.
func (s *console) connectTo(ctx context.Context, d deployment, more ...client.Option) (*client.Client, error) {
	options := []client.Option{
		client.WithToken(d.token),
		client.WithRetryFor(s.Timeout),
		client.WithAttemptTimeout(min(s.Timeout, 5*time.Second)),
	}
	if d.usesTLS() {
		settings, err := d.tlsSettings()
		if err != nil {
			return nil, withExit(exitUsage, err)
		}
		options = append(options, client.WithTLS(settings))
	}
	c, err := client.New(d.addrs, append(options, more...)...)
	if err != nil {
		return nil, withExit(exitUsage, err)
	}
	s.clients = append(s.clients, c)
	if err := c.Ping(ctx); err != nil {
		return nil, cmp.Or(ctx.Err(), d.unreachable(err))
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
func (d deployment) unreachable(err error) error {
	addrs, cause := strings.Join(d.addrs, ", "), err.Error()
	switch {
	case strings.Contains(cause, "connection refused"):
		return fmt.Errorf("no server at %s: start inventoryd, or name another with %s", addrs, d.addrFlag)
	case strings.Contains(cause, "server preface") && !d.usesTLS():
		return fmt.Errorf("%s does not speak plain gRPC: check %s, or add %[3]s or %[3]s-ca if it uses TLS", addrs, d.addrFlag, d.tlsFlag)
	case strings.Contains(cause, "does not look like a TLS handshake"):
		return fmt.Errorf("%s does not speak TLS: leave out the %s flags", addrs, d.tlsFlag)
	case d.usesTLS():
		return fmt.Errorf("cannot reach %s: check %s, %[3]s-ca, %[3]s-cert and %[3]s-key (%[4]s)", addrs, d.addrFlag, d.tlsFlag, cause)
	default:
		return fmt.Errorf("cannot reach %s: check %s, and whether it needs %s (%s)", addrs, d.addrFlag, d.tlsFlag, cause)
	}
}

func (f tlsFlags) usesTLS() bool { return f.TLS || f.TLSCA != "" || f.TLSCert != "" }

func (d deployment) tlsSettings() (*tls.Config, error) {
	settings := new(tls.Config)
	if d.TLSCA != "" {
		pem, err := os.ReadFile(d.TLSCA)
		if err != nil {
			return nil, fmt.Errorf("%s-ca: %w", d.tlsFlag, err)
		}
		if settings.RootCAs = x509.NewCertPool(); !settings.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s-ca: %s holds no PEM certificate", d.tlsFlag, d.TLSCA)
		}
	}
	if d.TLSCert != "" {
		pair, err := tls.LoadX509KeyPair(d.TLSCert, d.TLSKey)
		if err != nil {
			return nil, fmt.Errorf("%[1]s-cert and %[1]s-key: %[2]w", d.tlsFlag, err)
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	return settings, nil
}
