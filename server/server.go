// Package server assembles a replica of inventoryd: fill in a Config, call New,
// then Run. Tests of other services will find package servertest shorter.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/stats"

	"github.com/inventoryd/inventoryd/internal/api/access"
	"github.com/inventoryd/inventoryd/internal/api/admission"
	httpapi "github.com/inventoryd/inventoryd/internal/api/http"
	"github.com/inventoryd/inventoryd/internal/api/service"
	"github.com/inventoryd/inventoryd/internal/api/telemetry"
	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/redis/local"
	"github.com/inventoryd/inventoryd/internal/store"
	"github.com/inventoryd/inventoryd/internal/version"
)

// ErrStopNow, as the cause that ends Run's context, skips Config.DrainDelay.
// Calls in flight still finish.
var ErrStopNow = errors.New("stop without waiting for balancers")

// Server is one replica.
type Server struct {
	config Config
	logger *slog.Logger

	tokens       *access.Tokens       // nil without a tokens file
	certificates *access.Certificates // nil without TLS
	metrics      *telemetry.Metrics   // nil without a metrics address
	gauged       *access.Catalogs     // nil without Config.MetricsCatalogs
	trace        stats.Handler        // nil without a tracer

	listener net.Listener
	db       *conn.DB
	store    *store.Store
	health   *health
	service  *service.Service
	grpc     *grpc.Server

	httpListener net.Listener    // nil without an HTTP address
	http         *httpapi.Server // likewise

	// closers undo New, last first.
	closers []func()
}

// New checks the settings, reaches Redis and takes the addresses. The context
// bounds only that. Run must follow, since it is what releases them.
func New(ctx context.Context, config Config) (*Server, error) {
	config.Listen = cmp.Or(config.Listen, DefaultListen)
	config.DrainTimeout = cmp.Or(config.DrainTimeout, DefaultDrainTimeout)
	s := &Server{config: config, logger: cmp.Or(config.Logger, slog.New(slog.DiscardHandler)), health: newHealth()}
	if err := s.open(ctx); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// Addr returns the host and port of the gRPC listener.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Run serves until ctx ends, then drains and releases everything.
func (s *Server) Run(ctx context.Context) error {
	defer s.close()
	var background sync.WaitGroup
	defer background.Wait()
	alive, stop := context.WithCancel(context.Background())
	defer stop()
	background.Go(func() { s.health.follow(alive, s.db.Health, s.logger) })
	s.reloadAccess(alive, &background)
	if s.gauged != nil {
		background.Go(func() { s.gaugeUnits(alive) })
	}

	if s.config.InMemory {
		s.logger.Warn("running in memory: everything is lost when the server stops")
	}
	served := make(chan error, 2)
	background.Go(func() { served <- s.grpc.Serve(s.listener) })
	s.logger.Info("serving", "address", s.Addr(), "version", version.String(), "durability", s.config.durability(),
		"tokens", s.tokens != nil, "tls", s.certificates != nil)
	if s.http != nil {
		background.Go(func() { served <- s.http.Serve(s.httpListener) })
		s.logger.Info("serving HTTP", "console", s.HTTPURL()+"/")
	}
	select {
	case err := <-served:
		s.cutOff()
		return err
	case <-ctx.Done():
		s.drain(context.Cause(ctx))
		return nil
	}
}

func (s *Server) open(ctx context.Context) error {
	addr, httpAddr, err := s.config.check()
	if err != nil {
		return err
	}
	if err := s.loadAccess(addr, httpAddr); err != nil {
		return err
	}
	if err := s.serveMetrics(); err != nil {
		return err
	}
	if err := s.openRedis(ctx); err != nil {
		return err
	}
	// The port opens last, because a balancer with no health checks takes an open port for a ready replica.
	if s.listener, err = net.ListenTCP("tcp", addr); err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	s.onClose(func() { s.listener.Close() })
	if err := s.listenHTTP(httpAddr); err != nil {
		return err
	}

	storeConfig, serviceConfig := store.Config{Logger: s.logger}, service.Config{}
	if s.metrics != nil {
		storeConfig.Observer, serviceConfig.Outcomes = s.metrics, s.metrics.Outcomes
	}
	if s.tokens != nil {
		serviceConfig.Allows, serviceConfig.Actor = access.Allows, access.Actor
		serviceConfig.IsStaff, serviceConfig.IsAdmin = access.IsStaff, access.IsAdmin
	}
	s.store = store.New(s.db, storeConfig)
	s.onClose(s.store.Close)
	s.service = service.New(s.store, serviceConfig)
	if s.config.Tracer != nil {
		s.trace = telemetry.Trace(s.config.Tracer, s.config.Propagator)
	}
	var api *admission.Registrar
	s.grpc, api = s.newGRPC()
	if s.httpListener != nil {
		s.http = s.newHTTP(api)
	}
	s.health.set(true)
	return nil
}

func (s *Server) openRedis(ctx context.Context) (err error) {
	config := conn.Config{URL: s.config.Redis, Durability: durabilities[s.config.durability()], Logger: s.logger}
	if config.URL == "" {
		var own *local.Server
		if s.config.InMemory {
			own, err = local.InMemory()
		} else {
			own, err = local.Private(ctx, local.Config{Dir: cmp.Or(s.config.DataDir, DefaultDataDir), Memory: s.config.RedisMemory, Logger: s.logger})
		}
		if err != nil {
			return err
		}
		s.onClose(func() { own.Close() })
		config.URL, config.Guard = own.URL(), own.Guard
	}
	s.db, err = conn.Open(ctx, config)
	if err == nil {
		s.onClose(func() { s.db.Close() })
	}
	return err
}

func (s *Server) serveMetrics() (err error) {
	if s.config.MetricsListen == "" {
		return nil
	}
	if patterns := s.config.MetricsCatalogs; len(patterns) > 0 {
		if s.gauged, err = access.ParseCatalogs(patterns); err != nil {
			return fmt.Errorf("--metrics-catalogs: %w", err)
		}
	}
	listener, err := net.Listen("tcp", s.config.MetricsListen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --metrics-listen", err)
	}
	s.metrics = telemetry.NewMetrics(s.health.serving)
	mux := s.metrics.Mux()
	mux.Handle("GET /healthz", s.health)
	web := &http.Server{
		Handler: mux, ReadHeaderTimeout: handshakeTimeout, IdleTimeout: 5 * time.Minute,
		ErrorLog: slog.NewLogLogger(s.logger.Handler(), slog.LevelWarn),
	}
	go web.Serve(listener) //nolint:errcheck // it retries what is temporary, and ends at Close
	s.onClose(func() { web.Close() })
	s.logger.Info("serving metrics", "address", listener.Addr().String())
	return nil
}

// drain stops in the order that fails no call: balancers stop sending calls, streams
// move to other replicas, and the calls in flight finish.
func (s *Server) drain(cause error) {
	delay := s.config.DrainDelay
	if errors.Is(cause, ErrStopNow) {
		delay = 0
	}
	s.logger.Info("draining", "delay", delay.String())
	s.health.Shutdown()
	if s.http != nil {
		s.http.StopKeepingAlive()
	}
	time.Sleep(delay)

	s.service.Drain()
	s.health.endWatches()
	deadline := time.AfterFunc(s.config.DrainTimeout, func() {
		s.logger.Warn("cutting off the calls that outlasted --drain-timeout")
		s.cutOff()
	})
	defer deadline.Stop()
	var stopping sync.WaitGroup
	stopping.Go(s.grpc.GracefulStop)
	if s.http != nil {
		stopping.Go(s.http.GracefulStop)
	}
	stopping.Wait()
}

func (s *Server) cutOff() {
	if s.http != nil {
		s.http.Stop()
	}
	s.grpc.Stop()
}

func (s *Server) onClose(closer func()) { s.closers = append(s.closers, closer) }

func (s *Server) close() {
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}
