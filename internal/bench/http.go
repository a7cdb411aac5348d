package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// httpConn lets the generated stub call a server with JSON over HTTP. Each caller keeps an HTTP/1.1 connection.
type httpConn struct {
	transport *http.Transport
	addr      string
}

// serveHTTP gives a server an HTTP address.
func serveHTTP(s *scope, server *proctest.Server) httpConn {
	conn := httpConn{&http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}, proctest.FreeAddr(s)}
	server.Args = append(server.Args, "--http-listen", conn.addr)
	s.Cleanup(conn.transport.CloseIdleConnections)
	return conn
}

// forCheckouts sends a client's orders and payments over HTTP. Setting up and checking the sale stay with gRPC.
func (c httpConn) forCheckouts() client.Option {
	return client.WithDialOptions(grpc.WithChainUnaryInterceptor(func(
		ctx context.Context, method string, request, response any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
	) error {
		if method != pb.InventoryService_Reserve_FullMethodName && method != pb.InventoryService_Confirm_FullMethodName {
			return invoke(ctx, method, request, response, conn, options...)
		}
		return c.Invoke(ctx, method, request, response)
	}))
}

// post returns the body of a successful answer.
func (c httpConn) post(ctx context.Context, method string, request proto.Message) (io.ReadCloser, error) {
	body, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(request)
	if err != nil {
		return nil, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+c.addr+method, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	post.Header.Set("Content-Type", "application/json")
	answer, err := c.transport.RoundTrip(post)
	if err != nil {
		return nil, err
	}
	if answer.StatusCode == http.StatusOK {
		return answer.Body, nil
	}
	var failure status.Status
	if err := readJSON(answer.Body, &failure); err != nil {
		return nil, fmt.Errorf("%s: %w", answer.Status, err)
	}
	return nil, grpcstatus.ErrorProto(&failure)
}

func readJSON(body io.ReadCloser, into proto.Message) error {
	defer body.Close()
	text, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	return protojson.Unmarshal(text, into)
}

func (c httpConn) Invoke(ctx context.Context, method string, request, response any, _ ...grpc.CallOption) error {
	body, err := c.post(ctx, method, request.(proto.Message))
	if err != nil {
		return err
	}
	return readJSON(body, response.(proto.Message))
}

func (c httpConn) NewStream(ctx context.Context, _ *grpc.StreamDesc, method string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	return &httpStream{open: func(request proto.Message) (io.ReadCloser, error) { return c.post(ctx, method, request) }}, nil
}

// httpStream has those methods of a stream that the generated stub calls. Its connection is
// released at the end of the answer, or when its context is cancelled.
type httpStream struct {
	grpc.ClientStream
	open  func(request proto.Message) (io.ReadCloser, error)
	lines *json.Decoder
}

func (s *httpStream) SendMsg(request any) error {
	body, err := s.open(request.(proto.Message))
	s.lines = json.NewDecoder(body)
	return err
}

func (*httpStream) CloseSend() error { return nil }

func (s *httpStream) RecvMsg(response any) error {
	var line struct{ Result, Error json.RawMessage }
	if err := s.lines.Decode(&line); err != nil {
		return err
	}
	if line.Error != nil {
		return fmt.Errorf("the stream ended with %s", line.Error)
	}
	return protojson.Unmarshal(line.Result, response.(proto.Message))
}
