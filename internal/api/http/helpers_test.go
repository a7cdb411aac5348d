package http_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/inventoryd/inventoryd/internal/api/access"
	"github.com/inventoryd/inventoryd/internal/api/admission"
	httpapi "github.com/inventoryd/inventoryd/internal/api/http"
	"github.com/inventoryd/inventoryd/internal/api/status"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const prefix = "/inventory.v1.InventoryService/"

// stub is a service whose calls show what reached them, and end when a test says so.
type stub struct {
	pb.UnimplementedInventoryServiceServer
	orders  atomic.Int64
	entered chan struct{}
	updates chan *pb.WatchStockResponse // Closing it fails the stream.
	ended   chan error
}

func (s *stub) Reserve(_ context.Context, request *pb.ReserveRequest) (*pb.ReserveResponse, error) {
	s.orders.Add(1)
	return &pb.ReserveResponse{Reservation: &pb.Reservation{Items: request.GetItems(), Metadata: request.GetMetadata()}}, nil
}

func (s *stub) BatchReserve(context.Context, *pb.BatchReserveRequest) (*pb.BatchReserveResponse, error) {
	return &pb.BatchReserveResponse{}, nil
}

func (s *stub) AddRows(context.Context, *pb.AddRowsRequest) (*pb.AddRowsResponse, error) {
	return &pb.AddRowsResponse{}, nil
}

func (s *stub) SetRules(_ context.Context, request *pb.SetRulesRequest) (*pb.SetRulesResponse, error) {
	return &pb.SetRulesResponse{Stock: &pb.Stock{Sku: strings.Join(request.GetUpdateMask().GetPaths(), " ")}}, nil
}

func (s *stub) Confirm(ctx context.Context, _ *pb.ConfirmRequest) (*pb.ConfirmResponse, error) {
	s.entered <- struct{}{}
	<-ctx.Done()
	s.ended <- ctx.Err()
	return nil, status.Of(ctx.Err())
}

func (s *stub) WatchStock(_ *pb.WatchStockRequest, stream grpc.ServerStreamingServer[pb.WatchStockResponse]) error {
	for update := range s.updates {
		if err := stream.Send(update); err != nil {
			return err
		}
	}
	return status.Of(inventory.ErrDraining)
}

// WatchSeats sends for as long as it can.
func (s *stub) WatchSeats(_ *pb.WatchSeatsRequest, stream grpc.ServerStreamingServer[pb.WatchSeatsResponse]) (err error) {
	for update := (&pb.WatchSeatsResponse{Rows: []*pb.RowMap{{Free: make([]byte, 1<<20)}}}); err == nil; {
		err = stream.Send(update)
	}
	s.ended <- err
	return err
}

type fixture struct {
	*stub
	t         *testing.T
	addr, url string
	client    *http.Client
	grpc      pb.InventoryServiceClient
}

// start serves a stub, which may have two calls in progress on a catalog.
func start(t *testing.T, config httpapi.Config) *fixture {
	f := &fixture{t: t, stub: &stub{entered: make(chan struct{}, 8), updates: make(chan *pb.WatchStockResponse, 8), ended: make(chan error, 8)}}
	limits := admission.Limits{Count: 4, Bytes: 2 * admission.MaxRequestMemory}
	config.API = admission.NewRegistrar(admission.NewServer(), admission.Config{Calls: limits, Streams: limits})
	pb.RegisterInventoryServiceServer(config.API, f.stub)
	config.Logger = slog.New(slog.DiscardHandler)
	config.Console = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "console") })
	server, web, rpc := httpapi.NewServer(config), listen(t), listen(t)
	go server.Serve(web)     //nolint:errcheck // It ends at Stop.
	go config.API.Serve(rpc) //nolint:errcheck // So does this.
	t.Cleanup(server.Stop)
	t.Cleanup(config.API.Stop)
	f.addr, f.grpc, f.client = web.Addr().String(), proctest.API(t, rpc.Addr().String()), &http.Client{Transport: &http.Transport{}}
	f.url = "http://" + f.addr
	return f
}

// onBothProtocols runs a test on HTTP/1.1, and on HTTP/2 with TLS.
func onBothProtocols(t *testing.T, config httpapi.Config, test func(t *testing.T, f *fixture)) {
	t.Parallel()
	t.Run("HTTP1", func(t *testing.T) { test(t, start(t, config)) })
	t.Run("HTTP2", func(t *testing.T) {
		authority := proctest.NewAuthority(t)
		cert, key := authority.Issue()
		certificates, err := access.LoadCertificates(cert, key, "")
		must(t, err)
		config.TLS = certificates.Config("h2")
		f, only2 := start(t, config), &http.Protocols{}
		only2.SetHTTP2(true)
		f.url, f.client.Transport = "https://"+f.addr, &http.Transport{Protocols: only2, TLSClientConfig: &tls.Config{RootCAs: authority.ClientConfig(nil).RootCAs}}
		test(t, f)
	})
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	return listener
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// reply is a response whose body is closed with the test.
type reply struct {
	status int
	header http.Header
	*bufio.Reader
}

// send makes a request. The headers are pairs, and replace the usual ones.
func (f *fixture) send(verb, path string, body io.Reader, headers ...string) reply {
	f.t.Helper()
	request, err := http.NewRequestWithContext(proctest.Context(f.t), verb, f.url+path, body)
	must(f.t, err)
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := f.client.Do(request)
	must(f.t, err)
	f.t.Cleanup(func() { response.Body.Close() })
	return reply{response.StatusCode, response.Header, bufio.NewReader(response.Body)}
}

func (f *fixture) post(method, body string, headers ...string) reply {
	f.t.Helper()
	return f.send(http.MethodPost, prefix+method, strings.NewReader(body), headers...)
}

// line returns the next line, with no spaces between its values.
func (r reply) line() string {
	line, _ := r.ReadString('\n')
	return strings.ReplaceAll(line, `, "`, `,"`)
}

// wantFailure checks an error as a caller with nothing but a JSON parser would.
func (r reply) wantFailure(t *testing.T, httpStatus int, reason, outcome, message string) {
	t.Helper()
	var failure struct {
		Message string
		Details []struct {
			Reason   string
			Metadata struct{ Outcome string }
		}
	}
	line := r.line()
	if json.Unmarshal([]byte(line), &failure) != nil || r.status != httpStatus || len(failure.Details) != 1 || len(line) > 1000 ||
		failure.Details[0].Reason != "ERROR_REASON_"+reason || failure.Details[0].Metadata.Outcome != outcome || !strings.Contains(failure.Message, message) {
		t.Errorf("got %d %.1000s, want %d, %s, %s and %q", r.status, line, httpStatus, reason, outcome, message)
	}
}

// dial opens a connection and writes the start of a request.
func (f *fixture) dial(text string) net.Conn {
	conn, err := net.Dial("tcp", f.addr)
	must(f.t, err)
	f.t.Cleanup(func() { conn.Close() })
	must(f.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = io.WriteString(conn, text)
	must(f.t, err)
	return conn
}

func head(method string, length int) string {
	return fmt.Sprintf("POST %s%s HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n", prefix, method, length)
}
