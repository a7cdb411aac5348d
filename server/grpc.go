package server

import (
	"context"
	"log/slog"
	"net"
	"os"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"

	"github.com/inventoryd/inventoryd/internal/api/access"
	"github.com/inventoryd/inventoryd/internal/api/admission"
	"github.com/inventoryd/inventoryd/internal/api/status"
	"github.com/inventoryd/inventoryd/internal/api/telemetry"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/wire"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	// streamWorkers keep their grown stacks between calls. A call waits for its
	// batch on its worker, so there must be about one for each caller, not for each core.
	streamWorkers = 512
	// streamsPerConnection bounds the backlog of one connection. Further calls wait in the client.
	streamsPerConnection = 16_000
	maxHeaderBytes       = 16 << 10
	handshakeTimeout     = 10 * time.Second
)

var (
	// A catalog's half of the bytes is some 45,000 one-line orders. That is less than
	// the store will queue, so a flood of batches is refused before it is decoded.
	callLimits   = admission.Limits{Count: 32_768, Bytes: 2 * admission.MaxRequestMemory}
	streamLimits = admission.Limits{Count: 65_536, Bytes: 384 << 20}
	// Every SDK client watches health. Its requests are all small.
	healthLimits = admission.Limits{Count: 262_144}
)

// newGRPC also returns the API's registrar, whose handlers and limits HTTP shares.
func (s *Server) newGRPC() (*grpc.Server, *admission.Registrar) {
	options := []grpc.ServerOption{
		grpc.NumStreamWorkers(streamWorkers),
		grpc.MaxConcurrentStreams(streamsPerConnection),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.ConnectionTimeout(handshakeTimeout),
		// Pings free what a vanished client held. Clients may ping as often as gRPC lets them.
		// There is no MaxConnectionAge, because gRPC stops pinging a connection that has reached it.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute, Timeout: 20 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	}
	if s.certificates != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(s.certificates.Config("h2"))))
	}
	if s.trace != nil {
		options = append(options, grpc.StatsHandler(s.trace))
	}
	server := admission.NewServer(options...)

	// Health needs no token, and has limits of its own so that overload does not fail it.
	health := admission.Config{Calls: healthLimits, Streams: healthLimits}
	healthv1.RegisterHealthServer(admission.NewRegistrar(server, health), s.health)
	api := admission.NewRegistrar(server, s.apiConfig())
	inventoryv1.RegisterInventoryServiceServer(api, s.service)
	reflection.Register(api)
	return server.Server, api
}

// apiConfig lists the interceptors. Those that observe come first, so that they
// see the calls that the later ones refuse.
func (s *Server) apiConfig() admission.Config {
	c := admission.Config{Calls: callLimits, Streams: streamLimits}
	use := func(unary grpc.UnaryServerInterceptor, stream grpc.StreamServerInterceptor) {
		c.Unary, c.Stream = append(c.Unary, unary), append(c.Stream, stream)
	}
	if s.metrics != nil {
		use(s.metrics.RPC.UnaryServerInterceptor(), s.metrics.RPC.StreamServerInterceptor())
	}
	// This interceptor builds its fields even for a line that is then dropped.
	if s.logger.Enabled(context.Background(), slog.LevelDebug) {
		use(logEveryCall(s.logger))
	}
	failures := telemetry.NewFailures(s.logger, s.metrics)
	use(failures.Unary, failures.Stream)
	use(recoverPanics(s.logger))
	if s.tokens != nil {
		use(s.tokens.Unary(), s.tokens.Stream())
		c.CheckCatalog = access.CheckCatalog
	}
	use(nameReplica(s.listener.Addr().(*net.TCPAddr)))
	return c
}

func logEveryCall(logger *slog.Logger) (grpc.UnaryServerInterceptor, grpc.StreamServerInterceptor) {
	adapter := logging.LoggerFunc(func(ctx context.Context, level logging.Level, message string, fields ...any) {
		logger.Log(ctx, slog.Level(level), message, fields...)
	})
	options := []logging.Option{
		logging.WithLogOnEvents(logging.FinishCall),
		logging.WithLevels(func(codes.Code) logging.Level { return logging.LevelDebug }),
	}
	return logging.UnaryServerInterceptor(adapter, options...), logging.StreamServerInterceptor(adapter, options...)
}

func recoverPanics(logger *slog.Logger) (grpc.UnaryServerInterceptor, grpc.StreamServerInterceptor) {
	sometimes := &rate.Sometimes{Interval: 10 * time.Second}
	option := recovery.WithRecoveryHandler(func(cause any) error {
		sometimes.Do(func() { logger.Error("a handler panicked", "cause", cause, "stack", string(debug.Stack())) })
		return status.Of(inventory.Errorf(inventory.ReasonInternal, "the server has a fault, which is in its log; the call may have taken effect"))
	})
	return recovery.UnaryServerInterceptor(option), recovery.StreamServerInterceptor(option)
}

// nameReplica tells a caller who asks which replica served it through a balancer.
func nameReplica(addr *net.TCPAddr) (grpc.UnaryServerInterceptor, grpc.StreamServerInterceptor) {
	name := addr.String()
	if host, err := os.Hostname(); err == nil && addr.IP.IsUnspecified() {
		name = net.JoinHostPort(host, strconv.Itoa(addr.Port))
	}
	trailer := metadata.Pairs(wire.ReplicaTrailer, name)
	answer := func(ctx context.Context) {
		if metadata.ValueFromIncomingContext(ctx, wire.WantReplicaHeader) != nil {
			_ = grpc.SetTrailer(ctx, trailer) // it fails only if the caller has gone
		}
	}
	unary := func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		answer(ctx)
		return handler(ctx, request)
	}
	return unary, func(impl any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		answer(stream.Context())
		return handler(impl, stream)
	}
}
