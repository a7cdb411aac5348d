package server

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"slices"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
)

// Defaults for the fields of Config that are left empty.
const (
	DefaultListen       = "127.0.0.1:50051"
	DefaultDataDir      = "inventory-data"
	DefaultDrainTimeout = 10 * time.Second
)

// minRedisMemory is a little more than an empty Redis takes.
const minRedisMemory = 4 << 20

// Durability says what must hold before a change is acknowledged.
type Durability string

const (
	// Strict is for a Redis of your own. It must sync every write, and any replicas are waited for.
	Strict Durability = "strict"
	// Replicated is for a managed Redis. Every write waits for at least one replica.
	Replicated Durability = "replicated"
	// Relaxed is for trials, and for stores that are durable by other means. It waits for nothing.
	Relaxed Durability = "relaxed"
)

var durabilities = map[Durability]conn.Durability{Strict: conn.Strict, Replicated: conn.Replicated, Relaxed: conn.Relaxed}

// Config is a server's settings. Most are inventoryd's flags by another name, and
// errors call them by the flag's.
type Config struct {
	// Listen is the gRPC address. Port 0 picks a free port; see Server.Addr.
	Listen string
	// HTTPListen, if set, is the address for JSON over HTTP and the console; see Server.HTTPURL.
	HTTPListen string
	// HTTPHosts are the names by which HTTPListen may be called, beside localhost and IP addresses.
	// If there are none, a server with tokens or TLS answers to any name.
	HTTPHosts []string
	// MetricsListen, if set, is the address for Prometheus, pprof and /healthz.
	MetricsListen string
	// MetricsCatalogs are the catalogs that get gauges of their units: names, and prefixes such as org7.*.
	MetricsCatalogs []string

	// Redis, DataDir and InMemory each choose where the data lives: in the Redis at
	// a URL, in a private Redis in a folder, or nowhere. At most one may be set.
	Redis    string
	DataDir  string
	InMemory bool
	// RedisMemory is how many bytes the private Redis may fill. The default is 40% of
	// the machine's memory, or of the container's.
	RedisMemory int64
	// Durability defaults to Strict. InMemory is always Relaxed.
	Durability Durability

	// TokensFile, if set, makes every call but a health check need a bearer token.
	TokensFile string
	// TLSCert and TLSKey turn on TLS, and TLSClientCA makes it mutual.
	TLSCert, TLSKey, TLSClientCA string
	// AllowAnonymous lets a server with neither tokens nor a client CA listen beyond loopback.
	AllowAnonymous bool

	// DrainDelay is how long a stopping server goes on serving while it fails
	// health checks, so that balancers can notice.
	DrainDelay time.Duration
	// DrainTimeout is how long it then waits for the calls in flight.
	DrainTimeout time.Duration

	// Logger may be nil. At the debug level it gets a line for every call.
	Logger *slog.Logger
	// Tracer, if set, gets a span for every call.
	Tracer trace.TracerProvider
	// Propagator finds the caller's trace in a call's metadata. The default is W3C's.
	Propagator propagation.TextMapPropagator
}

// check returns the addresses to listen on, if the settings make sense together. That for HTTP may be nil.
func (c *Config) check() (addr, httpAddr *net.TCPAddr, err error) {
	if err = c.checkSettings(); err == nil {
		addr, err = c.resolve("--listen", c.Listen)
	}
	if err == nil && c.HTTPListen != "" {
		httpAddr, err = c.resolve("--http-listen", c.HTTPListen)
	}
	return addr, httpAddr, err
}

func (c *Config) resolve(flag, listen string) (*net.TCPAddr, error) {
	addr, err := net.ResolveTCPAddr("tcp", listen)
	if err != nil {
		return nil, fmt.Errorf("%s must be HOST:PORT: %w", flag, err)
	}
	if beyondLoopback(addr) && !c.authenticates() && !c.AllowAnonymous {
		return nil, fmt.Errorf("%s is not a loopback address, so anyone who reaches it could take or delete stock; "+
			"give --tokens-file or --tls-client-ca, or --allow-anonymous on a network that you trust", listen)
	}
	return addr, nil
}

func beyondLoopback(addr *net.TCPAddr) bool { return addr != nil && !addr.IP.IsLoopback() }

var hostName = regexp.MustCompile(`^[\w.-]+$`)

func (c *Config) checkSettings() error {
	_, knownDurability := durabilities[cmp.Or(c.Durability, Strict)]
	switch {
	case c.InMemory && (c.Redis != "" || c.DataDir != ""), c.Redis != "" && c.DataDir != "":
		return errors.New("give only one of --redis, --data-dir and --in-memory")
	case c.RedisMemory != 0 && (c.InMemory || c.Redis != ""):
		return errors.New("--redis-memory is for the private Redis: leave it out with --redis or --in-memory")
	case c.RedisMemory != 0 && c.RedisMemory < minRedisMemory:
		return errors.New("--redis-memory must be at least 4MiB; give it with its unit, as in 2GiB")
	case !knownDurability:
		return fmt.Errorf("--durability must be strict, replicated or relaxed, not %q", c.Durability)
	case c.Durability == Replicated && c.Redis == "":
		return errors.New("--durability=replicated needs --redis: inventoryd's own store has no replica")
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case c.TLSClientCA != "" && c.TLSCert == "":
		return errors.New("--tls-client-ca needs --tls-cert and --tls-key")
	case c.AllowAnonymous && c.authenticates():
		return errors.New("--allow-anonymous contradicts --tokens-file and --tls-client-ca; give one or the other")
	case len(c.MetricsCatalogs) > 0 && c.MetricsListen == "":
		return errors.New("--metrics-catalogs needs --metrics-listen")
	case len(c.HTTPHosts) > 0 && c.HTTPListen == "":
		return errors.New("--http-hosts needs --http-listen")
	case slices.ContainsFunc(c.HTTPHosts, func(name string) bool { return !hostName.MatchString(name) }):
		return errors.New("--http-hosts takes names such as stock.example.com, with no scheme, port or wildcard")
	case c.DrainDelay < 0 || c.DrainTimeout < 0:
		return errors.New("--drain-delay and --drain-timeout must not be negative")
	}
	return nil
}

func (c *Config) authenticates() bool { return c.TokensFile != "" || c.TLSClientCA != "" }

func (c *Config) durability() Durability {
	if c.InMemory {
		return Relaxed
	}
	return cmp.Or(c.Durability, Strict)
}
