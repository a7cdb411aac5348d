package admission

import (
	"context"
	"slices"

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
	// Calls bounds unary calls, and Streams the streaming ones, so that neither
	// crowds out the other.
	Calls, Streams Limits
}

// Registrar registers services that share some interceptors and limits.
type Registrar struct {
	*Server
	config         Config
	calls, streams *limiter
	expansions     chan struct{} // a semaphore
	handlers       map[string]Handler
}

// NewRegistrar returns a Registrar for a server.
func NewRegistrar(server *Server, config Config) *Registrar {
	return &Registrar{
		Server: server, config: config,
		calls: &limiter{limits: config.Calls}, streams: &limiter{limits: config.Streams},
		expansions: make(chan struct{}, largeExpansions), handlers: map[string]Handler{},
	}
}

// method is what all calls of one RPC share.
type method struct {
	*Registrar
	fullName string
	limiter  *limiter
	request  *schema
}

// RegisterService implements grpc.ServiceRegistrar. gRPC is told that every method
// streams its requests, which looks the same on the wire, because only then is it
// the handler that decides when a request is read.
func (r *Registrar) RegisterService(service *grpc.ServiceDesc, impl any) {
	wrapped := *service
	wrapped.Methods, wrapped.Streams = nil, nil
	for _, desc := range service.Methods {
		handler := r.method(service, desc.MethodName, r.calls).unary(impl, desc.Handler)
		wrapped.Streams = append(wrapped.Streams, grpc.StreamDesc{StreamName: desc.MethodName, Handler: handler, ClientStreams: true})
	}
	for _, desc := range service.Streams {
		desc.Handler, desc.ClientStreams = r.method(service, desc.StreamName, r.streams).stream(desc), true
		wrapped.Streams = append(wrapped.Streams, desc)
	}
	for _, desc := range wrapped.Streams {
		r.handlers["/"+service.ServiceName+"/"+desc.StreamName] = func(stream grpc.ServerStream) error { return desc.Handler(impl, stream) }
	}
	r.Server.RegisterService(&wrapped, impl)
}

// Handler serves one call, through the interceptors and the limits.
type Handler func(stream grpc.ServerStream) error

// Handler returns what gRPC runs for a registered method, so that another transport can run it too.
func (r *Registrar) Handler(fullMethod string) Handler { return r.handlers[fullMethod] }

func (r *Registrar) method(service *grpc.ServiceDesc, name string, l *limiter) *method {
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.ServiceName + "." + name))
	if err != nil {
		panic(err) // generated code registers its own descriptors
	}
	input := found.(protoreflect.MethodDescriptor).Input()
	return &method{Registrar: r, fullName: "/" + service.ServiceName + "/" + name, limiter: l, request: schemas{}.of(input)}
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

// unary chains a method's interceptors once. gRPC's own chain allocates on every call.
func (m *method) unary(impl any, generated grpc.MethodHandler) grpc.StreamHandler {
	handler := func(ctx context.Context, _ any) (any, error) {
		c := ctx.Value(callKey{}).(*call)
		defer c.permit.release()
		return generated(impl, ctx, func(request any) error { return c.receive(ctx, request) }, nil)
	}
	info := &grpc.UnaryServerInfo{Server: impl, FullMethod: m.fullName}
	for _, interceptor := range slices.Backward(m.config.Unary) {
		next := handler
		handler = func(ctx context.Context, request any) (any, error) { return interceptor(ctx, request, info, next) }
	}
	return func(_ any, stream grpc.ServerStream) error {
		response, err := handler(m.newCall(stream), nil)
		if err != nil {
			return err
		}
		return stream.SendMsg(response)
	}
}

func (m *method) stream(desc grpc.StreamDesc) grpc.StreamHandler {
	handler := func(impl any, stream grpc.ServerStream) error {
		wrapped := &admittedStream{stream, m.newCall(stream)}
		wrapped.call.clientStreams = desc.ClientStreams
		defer wrapped.call.permit.release()
		return desc.Handler(impl, wrapped)
	}
	info := &grpc.StreamServerInfo{FullMethod: m.fullName, IsClientStream: desc.ClientStreams, IsServerStream: desc.ServerStreams}
	for _, interceptor := range slices.Backward(m.config.Stream) {
		next := handler
		handler = func(impl any, stream grpc.ServerStream) error { return interceptor(impl, stream, info, next) }
	}
	return handler
}

type admittedStream struct {
	grpc.ServerStream
	call *call
}

func (s *admittedStream) RecvMsg(request any) error { return s.call.receive(s.Context(), request) }
