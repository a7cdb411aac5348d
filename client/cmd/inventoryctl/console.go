package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/display"
	"github.com/inventoryd/inventoryd/internal/inventory"
)

// globals are the flags of every command.
type globals struct {
	Addr    []string      `default:"127.0.0.1:50051" env:"INVENTORY_ADDR" placeholder:"HOST:PORT" help:"The server, or several replicas (default 127.0.0.1:50051)."`
	Catalog *string       `short:"c" placeholder:"NAME" help:"The catalog (default \"default\")."`
	JSON    bool          `help:"Print JSON, one object a line."`
	Timeout time.Duration `default:"10s" help:"How long to keep trying when the server stops answering."`
	Token   string        `env:"INVENTORY_TOKEN" placeholder:"TOKEN" help:"A bearer token."`
	TLS     bool          `help:"Use TLS. The other --tls flags imply it."`
	TLSCA   string        `name:"tls-ca" predictor:"file" placeholder:"FILE" help:"Trust these certificates in place of the system's."`
	TLSCert string        `predictor:"file" and:"mtls" placeholder:"FILE" help:"The client's certificate, for mutual TLS."`
	TLSKey  string        `predictor:"file" and:"mtls" placeholder:"FILE" help:"That certificate's key."`
}

// Validate is called by the parser.
func (g *globals) Validate() error {
	switch {
	case g.Timeout <= 0:
		return errors.New("--timeout must be positive")
	case g.Catalog == nil:
		return nil
	default:
		return inventory.CheckCatalog(*g.Catalog)
	}
}

// console is what a command works with. Results go to out; everything else, so
// that pipes stay clean, goes to stderr.
type console struct {
	globals
	out     *bufio.Writer
	clients []*client.Client
}

func newConsole(g globals) *console {
	return &console{globals: g, out: bufio.NewWriter(os.Stdout)}
}

func (s *console) close() error {
	for _, c := range s.clients {
		_ = c.Close() // The command's result does not depend on it.
	}
	return s.out.Flush()
}

func (s *console) catalogName() string {
	if s.Catalog == nil {
		return inventory.DefaultCatalog
	}
	return *s.Catalog
}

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

// unreachable goes by the text, because that is all that gRPC keeps of the cause.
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

// notef tells the person something that is not the command's result.
func notef(format string, args ...any) {
	fmt.Fprintln(os.Stderr, display.Safe(fmt.Sprintf(format, args...)))
}

// screenSize returns the size of the terminal that gets the results, if one does.
func screenSize() (width, height int, ok bool) {
	if !isTerminal(os.Stdout) || os.Getenv("TERM") == "dumb" {
		return 0, 0, false
	}
	width, height, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil || height == 0 {
		return 80, 24, true
	}
	return width, height, true
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// readInput reads a file, or standard input for "-".
func readInput(name string) (data []byte, err error) {
	if name == "-" {
		data, err = io.ReadAll(os.Stdin)
	} else {
		data, err = os.ReadFile(name)
	}
	if err != nil {
		return nil, withExit(exitUsage, err)
	}
	return data, nil
}
