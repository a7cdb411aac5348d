package bench

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// serveHTTP gives a server an HTTP address, and returns the option that sends the timed calls there.
// Each caller keeps an HTTP/1.1 connection. Setting up and checking the sale stay with gRPC.
func serveHTTP(s *scope, server *proctest.Server) client.Option {
	addr := proctest.FreeAddr(s)
	server.Args = append(server.Args, "--http-listen", addr)
	transport := &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}
	s.Cleanup(transport.CloseIdleConnections)
	return client.WithDialOptions(grpc.WithChainUnaryInterceptor(func(
		ctx context.Context, method string, request, response any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
	) error {
		if method != pb.InventoryService_Reserve_FullMethodName && method != pb.InventoryService_Confirm_FullMethodName {
			return invoke(ctx, method, request, response, conn, options...)
		}
		return postJSON(ctx, transport, "http://"+addr+method, request.(proto.Message), response.(proto.Message))
	}))
}

func postJSON(ctx context.Context, transport *http.Transport, url string, request, response proto.Message) error {
	body, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(request)
	if err != nil {
		return err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	post.Header.Set("Content-Type", "application/json")
	answer, err := transport.RoundTrip(post)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if body, err = io.ReadAll(answer.Body); err != nil {
		return err
	}
	if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", answer.Status, body)
	}
	return protojson.Unmarshal(body, response)
}
