//go:build interop

package interop_test

import (
	"context"
	"errors"
	"io"
	"net"
	"path"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

var methods = pb.File_inventory_v1_inventory_proto.Services().ByName("InventoryService").Methods()

// proxy is a gRPC proxy in front of a replica, which treats each call as a test tells it to.
type proxy struct {
	addr   string
	server *grpc.Server

	mu    sync.Mutex
	calls []*call
}

// call is one call that has reached a proxy.
type call struct {
	method  protoreflect.MethodDescriptor
	request proto.Message
	// earlier is how many calls of the same method came before it.
	earlier int
	proxy   *proxy
	client  grpc.ServerStream
	replica *grpc.ClientConn
}

// treatment answers a call. What it returns is the call's status.
type treatment func(*call) error

func startProxy(t testing.TB, target string, treat treatment) *proxy {
	p, replica := &proxy{addr: proctest.FreeAddr(t)}, proctest.Dial(t, []string{target})
	handle := func(_ any, client grpc.ServerStream) error {
		name, _ := grpc.MethodFromServerStream(client)
		c := &call{method: methods.ByName(protoreflect.Name(path.Base(name))), proxy: p, client: client, replica: replica}
		if c.method == nil {
			return status.Error(codes.Unimplemented, "this proxy has no health service")
		}
		c.request = newMessage(c.method.Input())
		if err := client.RecvMsg(c.request); err != nil {
			return err
		}
		p.record(c)
		return treat(c)
	}
	// The proxy takes more than a replica does, so that a test sees a request that is too large.
	p.server = grpc.NewServer(grpc.UnknownServiceHandler(handle), grpc.MaxRecvMsgSize(64<<20),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}))
	listener, err := net.Listen("tcp", p.addr)
	must(t, err)
	go p.server.Serve(listener) //nolint:errcheck // it ends at Stop
	t.Cleanup(p.server.Stop)
	return p
}

func newMessage(descriptor protoreflect.MessageDescriptor) proto.Message {
	kind, err := protoregistry.GlobalTypes.FindMessageByName(descriptor.FullName())
	if err != nil {
		panic(err)
	}
	return kind.New().Interface()
}

func (p *proxy) record(c *call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, other := range p.calls {
		if other.method == c.method {
			c.earlier++
		}
	}
	p.calls = append(p.calls, c)
}

func (p *proxy) seen() []*call {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.calls)
}

// requests returns the requests of one type that a proxy has seen.
func requests[Q proto.Message](p *proxy) (found []Q) {
	for _, c := range p.seen() {
		if request, ok := c.request.(Q); ok {
			found = append(found, request)
		}
	}
	return found
}

// forward sends the call to the replica, and hands each message of the answer to deliver until that fails.
func (c *call) forward(deliver func(proto.Message) error) error {
	ctx, cancel := context.WithCancel(c.client.Context())
	defer cancel()
	for _, value := range metadata.ValueFromIncomingContext(ctx, "authorization") {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", value)
	}
	name, _ := grpc.MethodFromServerStream(c.client)
	stream, err := c.replica.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, name)
	if err != nil {
		return err
	}
	_ = stream.SendMsg(c.request) // RecvMsg has the cause of a failure.
	for err == nil {
		response := newMessage(c.method.Output())
		if err = stream.RecvMsg(response); err == nil {
			err = deliver(response)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// pass is the treatment that changes nothing.
func pass(c *call) error {
	return c.forward(func(m proto.Message) error { return c.client.SendMsg(m) })
}

// edit changes the answers of one type.
func edit[R proto.Message](change func(*call, R)) treatment {
	return func(c *call) error {
		return c.forward(func(m proto.Message) error {
			if response, ok := m.(R); ok {
				change(c, response)
			}
			return c.client.SendMsg(m)
		})
	}
}

// reject answers with an error in the replica's place.
func reject(err error) treatment { return func(*call) error { return err } }

// lose lets the call take effect, and then treats it as if it had not been forwarded.
func lose(then treatment) treatment {
	return func(c *call) error {
		if err := c.forward(func(proto.Message) error { return nil }); err != nil {
			return err
		}
		return then(c)
	}
}

// hang never answers.
func hang(c *call) error {
	<-c.client.Context().Done()
	return c.client.Context().Err()
}

// die closes the proxy's connections and its port, as a killed process does.
func die(c *call) error {
	go c.proxy.server.Stop()
	return hang(c)
}

// empty answers in the replica's place, with OK and a message that has nothing set.
func empty(c *call) error { return c.client.SendMsg(newMessage(c.method.Output())) }

// inTurn gives each call of a method the next treatment, and the last to all that follow.
func inTurn(treatments ...treatment) treatment {
	return func(c *call) error { return treatments[min(c.earlier, len(treatments)-1)](c) }
}
