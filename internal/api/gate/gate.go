package gate

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// Config says what a call passes on its way to a handler.
type Config struct {
	// Unary and Stream run first, in order. The request is unread then, and nil.
	Unary  []grpc.UnaryServerInterceptor
	Stream []grpc.StreamServerInterceptor
	// CheckCatalog, if set, may refuse a request for the catalog that it names.
	CheckCatalog func(ctx context.Context, catalog string) error
	// Late, if set, lets the gate refuse calls that have waited too long to be read,
	// and is told of them. The interceptors never see those.
	Late func(method string, calls int)
	// Calls bounds unary calls, and Streams the streaming ones, so that neither
	// crowds out the other.
	Calls, Streams Limits
}

// Gate registers services on a Server, behind itself.
type Gate struct {
	*Server
	config         Config
	calls, streams *pool
}

// New returns a Gate with limits of its own.
func New(server *Server, config Config) *Gate {
	return &Gate{Server: server, config: config, calls: &pool{limits: config.Calls}, streams: &pool{limits: config.Streams}}
}

// method is what all calls of one RPC share.
type method struct {
	*Gate
	fullName string
	pool     *pool
	request  *shape
	// serving is the time of its unary calls that succeed.
	serving average
}

// RegisterService implements grpc.ServiceRegistrar. gRPC is told that every method
// streams its requests, which looks the same on the wire, because only then is it
// the handler that decides when a request is read.
func (g *Gate) RegisterService(service *grpc.ServiceDesc, impl any) {
	gated := *service
	gated.Methods, gated.Streams = nil, nil
	for _, desc := range service.Methods {
		handler := g.method(service, desc.MethodName, g.calls).unary(impl, desc.Handler)
		gated.Streams = append(gated.Streams, grpc.StreamDesc{StreamName: desc.MethodName, Handler: handler, ClientStreams: true})
	}
	for _, desc := range service.Streams {
		desc.Handler, desc.ClientStreams = g.method(service, desc.StreamName, g.streams).stream(desc), true
		gated.Streams = append(gated.Streams, desc)
	}
	g.Server.RegisterService(&gated, impl)
}

func (g *Gate) method(service *grpc.ServiceDesc, name string, p *pool) *method {
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.ServiceName + "." + name))
	if err != nil {
		panic(err) // generated code registers its own descriptors
	}
	m := &method{Gate: g, fullName: "/" + service.ServiceName + "/" + name, pool: p, request: shapes{}.of(found.(protoreflect.MethodDescriptor).Input())}
	g.methods[m.fullName] = m
	return m
}

// callKey finds a unary call in the context that has been through the interceptors.
type callKey struct{}

// Value makes a call its own context, which saves allocating one.
func (c *call) Value(key any) any {
	if key == (callKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// unary links a method's chain once, where gRPC's own chain allocates on every call.
func (m *method) unary(impl any, generated grpc.MethodHandler) grpc.StreamHandler {
	handler := func(ctx context.Context, _ any) (any, error) {
		c := ctx.Value(callKey{}).(*call)
		defer c.ticket.leave()
		return generated(impl, ctx, func(request any) error { return c.receive(ctx, request) }, nil)
	}
	info := &grpc.UnaryServerInfo{Server: impl, FullMethod: m.fullName}
	for _, interceptor := range slices.Backward(m.config.Unary) {
		next := handler
		handler = func(ctx context.Context, request any) (any, error) { return interceptor(ctx, request, info, next) }
	}
	return func(_ any, stream grpc.ServerStream) error {
		began := time.Now()
		response, err := handler(m.newCall(stream), nil)
		if err != nil {
			return err
		}
		m.serving.note(time.Since(began))
		return stream.SendMsg(response)
	}
}

func (m *method) stream(desc grpc.StreamDesc) grpc.StreamHandler {
	handler := func(impl any, stream grpc.ServerStream) error {
		gated := &gatedStream{stream, m.newCall(stream)}
		gated.call.many = desc.ClientStreams
		defer gated.call.ticket.leave()
		return desc.Handler(impl, gated)
	}
	info := &grpc.StreamServerInfo{FullMethod: m.fullName, IsClientStream: desc.ClientStreams, IsServerStream: desc.ServerStreams}
	for _, interceptor := range slices.Backward(m.config.Stream) {
		next := handler
		handler = func(impl any, stream grpc.ServerStream) error { return interceptor(impl, stream, info, next) }
	}
	return handler
}

type gatedStream struct {
	grpc.ServerStream
	call *call
}

func (s *gatedStream) RecvMsg(request any) error { return s.call.receive(s.Context(), request) }
