package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"time"

	"github.com/alecthomas/kong"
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
	tlsFlags
}

// Validate is called by the parser.
func (g *globals) Validate(parsed *kong.Context) error {
	if command := parsed.Selected(); command != nil {
		if restore, ok := reflect.TypeAssert[*restoreCmd](command.Target.Addr()); ok {
			restore.takeArchive(g.Catalog)
		}
	}
	switch {
	case g.Timeout <= 0:
		return errors.New("--timeout must be positive")
	case g.Catalog == nil:
		return nil
	default:
		return inventory.CheckCatalog(*g.Catalog)
	}
}

// console holds a command's flags, clients and output. Results go to out. Everything else goes to
// stderr, so that pipes stay clean.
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

// notef prints a line on stderr, for what is not part of the command's result.
func notef(format string, args ...any) {
	fmt.Fprintln(os.Stderr, display.Safe(fmt.Sprintf(format, args...)))
}

// screenSize returns the size of the terminal, if standard output is one.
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
