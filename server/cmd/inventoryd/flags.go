package main

import (
	"fmt"
	"log/slog"
	"math"
	"os"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"github.com/inventoryd/inventoryd/internal/version"
	"github.com/inventoryd/inventoryd/server"
)

const description = `Serves stock for flash sales over gRPC, and over HTTP with --http-listen.

With no flags it listens on loopback and keeps its data in ./inventory-data, in a
private Redis. For more than one replica, give each the same --redis.`

type flags struct {
	Listen     string   `default:"${listen}" placeholder:"HOST:PORT" help:"Address for gRPC. The default is ${listen}"`
	HTTPListen string   `name:"http-listen" placeholder:"HOST:PORT" help:"Address for the console and for JSON over HTTP, under the same tokens and TLS. Off by default"`
	HTTPHosts  []string `name:"http-hosts" placeholder:"NAME" help:"The host names that it answers to, beside localhost and IP addresses. With tokens or TLS, the default is any"`

	Redis       string   `group:"Storage" placeholder:"URL" help:"redis://, rediss://, redis+sentinel://HOST:PORT,HOST:PORT/NAME or redis+cluster://HOST:PORT,HOST:PORT. Put a URL with a password in the variable"`
	DataDir     string   `group:"Storage" placeholder:"DIR" help:"Without --redis, the folder of a private, durable Redis. The default is ./${data_dir}"`
	RedisMemory byteSize `group:"Storage" placeholder:"SIZE" help:"How much memory the private Redis may fill, as in 2GiB. The default is 40% of the machine's or the container's"`
	InMemory    bool     `group:"Storage" help:"For trials and tests: needs no Redis and keeps nothing"`
	Durability  string   `group:"Storage" default:"strict" enum:"strict,replicated,relaxed" help:"strict, for your own Redis, waits for its disk and any replicas; replicated, for a managed one, for at least one replica; relaxed for nothing"`

	TokensFile     string `group:"Access" placeholder:"FILE" help:"Require a bearer token. Each line is TOKEN counts|read|reserve|staff|admin[+METHOD] [CATALOG,PREFIX*] [name=NAME]"`
	TLSCert        string `group:"Access" name:"tls-cert" placeholder:"FILE" help:"Serve TLS with this PEM certificate chain"`
	TLSKey         string `group:"Access" name:"tls-key" placeholder:"FILE" help:"The certificate's PEM key"`
	TLSClientCA    string `group:"Access" name:"tls-client-ca" placeholder:"FILE" help:"Require a client certificate signed by one of these authorities"`
	AllowAnonymous bool   `group:"Access" help:"Listen beyond loopback with neither tokens nor a client CA"`

	MetricsListen   string        `group:"Operation" placeholder:"HOST:PORT" help:"Address for /metrics, /healthz and /debug/pprof/, with no access control. Off by default"`
	MetricsCatalogs []string      `group:"Operation" placeholder:"CATALOG" help:"Catalogs that get gauges of available, held and sold units, as in shop,org7.*"`
	DrainDelay      time.Duration `group:"Operation" default:"5s" help:"After SIGTERM, how long to fail health checks and still serve. Ctrl-C skips it"`
	DrainTimeout    time.Duration `group:"Operation" default:"${drain_timeout}" help:"How long to wait for calls in flight after that"`
	LogLevel        slog.Level    `group:"Operation" default:"info" help:"debug, info, warn or error. debug logs every call"`
	LogFormat       string        `group:"Operation" default:"text" enum:"text,json" help:"text or json"`

	CheckHealth bool             `env:"-" help:"Exit with 0 if the server that these settings describe is healthy, else with 1."`
	Version     kong.VersionFlag `env:"-" help:"Print the version."`
}

type byteSize int64

func (b *byteSize) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	if err != nil || bytes == 0 || bytes > math.MaxInt64 {
		return fmt.Errorf("%q is not a size such as 2GiB", text)
	}
	*b = byteSize(bytes)
	return nil
}

func parseFlags(args []string) (*flags, error) {
	f := &flags{}
	parser := kong.Must(f, kong.Name("inventoryd"), kong.Description(description), kong.DefaultEnvars("INVENTORY"), kong.Vars{
		"version":       "inventoryd " + version.String(),
		"listen":        server.DefaultListen,
		"data_dir":      server.DefaultDataDir,
		"drain_timeout": server.DefaultDrainTimeout.String(),
	})
	parsed, err := parser.Parse(args)
	if err != nil {
		return nil, err
	}
	// An empty value is what an unset shell variable leaves. Taken for no value, it
	// would give each replica a stock of its own, or let everyone in.
	for _, flag := range parsed.Flags() {
		if flag.Set && parsed.FlagValue(flag) == "" {
			return nil, fmt.Errorf("--%s (%s) is empty: give it a value or leave it out", flag.Name, flag.Envs[0])
		}
	}
	return f, nil
}

func (f *flags) config() server.Config {
	options := &slog.HandlerOptions{Level: f.LogLevel}
	var handler slog.Handler = slog.NewTextHandler(os.Stderr, options)
	if f.LogFormat == "json" {
		handler = slog.NewJSONHandler(os.Stderr, options)
	}
	return server.Config{
		Listen:          f.Listen,
		HTTPListen:      f.HTTPListen,
		HTTPHosts:       f.HTTPHosts,
		MetricsListen:   f.MetricsListen,
		MetricsCatalogs: f.MetricsCatalogs,
		Redis:           f.Redis,
		DataDir:         f.DataDir,
		RedisMemory:     int64(f.RedisMemory),
		InMemory:        f.InMemory,
		Durability:      server.Durability(f.Durability),
		TokensFile:      f.TokensFile,
		TLSCert:         f.TLSCert,
		TLSKey:          f.TLSKey,
		TLSClientCA:     f.TLSClientCA,
		AllowAnonymous:  f.AllowAnonymous,
		DrainDelay:      f.DrainDelay,
		DrainTimeout:    f.DrainTimeout,
		Logger:          slog.New(handler),
	}
}
