package telemetry

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc/filters"
	"go.opentelemetry.io/contrib/propagators/autoprop"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/stats"

	"github.com/inventoryd/inventoryd/internal/version"
)

// TracerFromEnv returns a provider that exports over OTLP, or nil if the standard
// OTEL_ variables do not ask for traces. As the specification says, a value that is
// not understood is logged and ignored. It sets OpenTelemetry's process-wide
// propagator, error handler and logger.
func TracerFromEnv(ctx context.Context, logger *slog.Logger) *sdktrace.TracerProvider {
	env := settings{logger}
	if !env.wantTraces() {
		return nil
	}
	// While the SDK is being set up, what it reports is about its variables.
	otel.SetLogger(logr.FromSlogHandler(logger.Handler()))
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { logger.Warn("ignoring a tracing setting", "error", err) }))
	defer otel.SetErrorHandler(warnOfLosses(logger))

	exporter, err := env.exporter(ctx)
	if err != nil {
		logger.Warn("running without traces", "error", err)
		return nil
	}
	identity, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "inventoryd"), attribute.String("service.version", version.String())),
		resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		otel.Handle(err) // the rest of the identity is whole
	}
	otel.SetTextMapPropagator(env.propagator())
	return sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(identity))
}

func warnOfLosses(logger *slog.Logger) otel.ErrorHandlerFunc {
	sometimes := &rate.Sometimes{Interval: logEvery}
	return func(err error) { sometimes.Do(func() { logger.Warn("traces are being lost", "error", err) }) }
}

// settings reads the variables that the SDK leaves to its user.
type settings struct{ logger *slog.Logger }

// choices returns the known values of a variable, in lower case, and warns of the others.
func (s settings) choices(variable string, known ...string) (values []string) {
	for value := range strings.SplitSeq(strings.ToLower(os.Getenv(variable)), ",") {
		if value = strings.TrimSpace(value); slices.Contains(known, value) {
			values = append(values, value)
		} else if value != "" {
			s.logger.Warn("ignoring a tracing setting", "variable", variable, "value", value, "known", strings.Join(known, ", "))
		}
	}
	return values
}

func (s settings) wantTraces() bool {
	if slices.Contains(s.choices("OTEL_SDK_DISABLED", "true", "false"), "true") {
		return false
	}
	if exporters := s.choices("OTEL_TRACES_EXPORTER", "otlp", "none"); len(exporters) > 0 {
		return slices.Contains(exporters, "otlp")
	}
	return os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") != "" || os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT") != ""
}

func (s settings) exporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	protocols := append(
		s.choices("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/protobuf", "grpc"),
		s.choices("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf", "grpc")...)
	if len(protocols) > 0 && protocols[0] == "grpc" {
		return otlptracegrpc.New(ctx)
	}
	return otlptracehttp.New(ctx)
}

func (s settings) propagator() propagation.TextMapPropagator {
	names := s.choices("OTEL_PROPAGATORS", "tracecontext", "baggage", "b3", "b3multi", "jaeger", "xray", "ottrace", "none")
	if len(names) == 0 {
		names = []string{"tracecontext", "baggage"}
	}
	propagator, err := autoprop.TextMapPropagator(names...)
	if err != nil {
		otel.Handle(err)
	}
	return propagator
}

// Trace returns the handler that gives every call but a health check a span, in its
// caller's trace. A nil propagator means W3C's.
func Trace(provider trace.TracerProvider, propagator propagation.TextMapPropagator) stats.Handler {
	if propagator == nil {
		propagator = propagation.TraceContext{}
	}
	return otelgrpc.NewServerHandler(
		otelgrpc.WithTracerProvider(provider),
		otelgrpc.WithPropagators(propagator),
		otelgrpc.WithFilter(filters.Not(filters.HealthCheck())),
	)
}
