// Package http serves the API as JSON over HTTP, and the console beside it. A call runs the very
// handler that gRPC would run, so it passes the same tokens, limits and metrics. The proto's
// descriptors say all that is known here about each method.
package http

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/stats"

	"github.com/inventoryd/inventoryd/internal/api/admission"
)

// idleTimeout is longer than balancers keep an idle connection, so that they are the ones to close it.
const idleTimeout = 11 * time.Minute

// Config is a Server's parts and settings.
type Config struct {
	// API has InventoryService registered.
	API *admission.Registrar
	// Console serves every path that is not the API's, and Health serves /healthz.
	Console, Health http.Handler
	// Trace and TLS may be nil.
	Trace  stats.Handler
	TLS    *tls.Config
	Logger *slog.Logger

	// Hosts are the names that the server answers to, beside localhost and IP addresses. AnyHost lifts that check.
	Hosts   []string
	AnyHost bool

	MaxHeaderBytes int
	HeaderTimeout  time.Duration
	// TransferTimeout is how long a caller may take to send its request, or to take in one message.
	// The default is admission.UploadTimeout.
	TransferTimeout time.Duration
}

// Server is the HTTP server of one replica.
type Server struct {
	config   Config
	web      *http.Server
	methods  map[string]*method // by path
	files    *http.ServeMux
	stopping atomic.Bool
	stopped  context.Context
	stop     context.CancelFunc
}

// NewServer returns a Server.
func NewServer(config Config) *Server {
	config.TransferTimeout = cmp.Or(config.TransferTimeout, admission.UploadTimeout)
	s := &Server{config: config, methods: methodsOf(config.API), files: http.NewServeMux()}
	s.files.Handle("/", config.Console)
	s.files.HandleFunc("/openapi.json", serveOpenAPI)
	s.stopped, s.stop = context.WithCancel(context.Background())
	s.web = &http.Server{
		Handler: s, MaxHeaderBytes: config.MaxHeaderBytes, ReadHeaderTimeout: config.HeaderTimeout,
		ReadTimeout: config.TransferTimeout, WriteTimeout: config.TransferTimeout, IdleTimeout: idleTimeout,
		HTTP2: &http.HTTP2Config{
			MaxReceiveBufferPerStream: admission.UnreadBytes, MaxReadFrameSize: 16 << 10,
			SendPingTimeout: time.Minute, WriteByteTimeout: config.TransferTimeout,
		},
		// Any stranger can cause what is logged here, such as a failed handshake.
		ErrorLog: slog.NewLogLogger(config.Logger.Handler(), slog.LevelDebug),
	}
	return s
}

// Serve serves until the server stops.
func (s *Server) Serve(listener net.Listener) error {
	if s.config.TLS != nil {
		listener = tls.NewListener(listener, s.config.TLS)
	}
	return s.web.Serve(listener)
}

// StopKeepingAlive closes each connection after its next answer. HTTP/1 has no other way to send a
// client elsewhere, and closing an idle connection fails a call that is just setting out on it.
func (s *Server) StopKeepingAlive() { s.stopping.Store(true) }

// GracefulStop closes the port, and waits for the calls in flight or for Stop.
func (s *Server) GracefulStop() { _ = s.web.Shutdown(s.stopped) }

// Stop closes every connection.
func (s *Server) Stop() {
	s.web.Close()
	s.stop()
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	shieldFromOtherSites(w.Header())
	if s.stopping.Load() {
		w.Header().Set("Connection", "close")
	}
	if r.URL.Path == "/healthz" { // A balancer may probe under any name.
		s.config.Health.ServeHTTP(w, r)
		return
	}
	c := &call{w: w, r: r, method: s.methods[r.URL.Path], timeout: s.config.TransferTimeout}
	switch refused := s.check(r, c.method); {
	case refused != nil:
		c.refuse(refused)
	case c.method != nil:
		c.serve(s.config.Trace)
	default:
		s.files.ServeHTTP(w, r)
	}
}
