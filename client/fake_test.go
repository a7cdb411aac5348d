package client_test

import (
	"context"
	"errors"
	"net"
	"testing"

	"go.uber.org/goleak"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/wire"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fake is a server whose answers the test supplies one by one, for sequences of events that a real
// server cannot produce on demand.
type fake struct {
	t     *testing.T
	addr  string
	calls chan *fakeCall
}

type fakeCall struct {
	t      *testing.T
	stream grpc.ServerStream
	done   chan error
}

func startFake(t *testing.T, options ...grpc.ServerOption) *fake {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	f := &fake{t: t, addr: listener.Addr().String(), calls: make(chan *fakeCall, 100)}
	server := grpc.NewServer(append(options, grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		call := &fakeCall{t: t, stream: stream, done: make(chan error, 1)}
		f.calls <- call
		select {
		case err := <-call.done:
			return err
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
	}))...)
	healthv1.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return f
}

func connect(t testing.TB, addrs []string, options ...client.Option) *client.Client {
	c, err := client.New(addrs, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func (f *fake) catalog(options ...client.Option) *client.Catalog {
	return connect(f.t, []string{f.addr}, options...).Catalog("shop")
}

// next waits for a call and reads its request.
func (f *fake) next(request proto.Message) *fakeCall {
	f.t.Helper()
	call := <-f.calls
	if err := call.stream.RecvMsg(request); err != nil {
		f.t.Fatal(err)
	}
	return call
}

func (f *fake) nextBatch() (*fakeCall, []*inventoryv1.ReserveRequest) {
	f.t.Helper()
	var batch inventoryv1.BatchReserveRequest
	return f.next(&batch), batch.GetRequests()
}

// sell answers the next batch with a reservation for each entry, and returns the entries.
func (f *fake) sell() []*inventoryv1.ReserveRequest {
	f.t.Helper()
	call, requests := f.nextBatch()
	call.sell(requests)
	return requests
}

func (f *fake) wantNoMoreCalls() {
	f.t.Helper()
	if n := len(f.calls); n > 0 {
		f.t.Errorf("%d more calls arrived", n)
	}
}

func (c *fakeCall) send(response proto.Message) {
	c.t.Helper()
	if err := c.stream.SendMsg(response); err != nil {
		c.t.Fatal(err)
	}
}

func (c *fakeCall) answer(response proto.Message) {
	c.t.Helper()
	c.send(response)
	c.done <- nil
}

func (c *fakeCall) results(results ...*inventoryv1.BatchReserveResult) {
	c.t.Helper()
	c.answer(&inventoryv1.BatchReserveResponse{Results: results})
}

func (c *fakeCall) sell(requests []*inventoryv1.ReserveRequest) {
	c.t.Helper()
	var results []*inventoryv1.BatchReserveResult
	for _, request := range requests {
		results = append(results, sold(request))
	}
	c.results(results...)
}

// sellUnlessCancelled is sell for a call that may have timed out on a busy machine.
func (c *fakeCall) sellUnlessCancelled() {
	var batch inventoryv1.BatchReserveRequest
	var response inventoryv1.BatchReserveResponse
	err := c.stream.RecvMsg(&batch)
	for _, request := range batch.GetRequests() {
		response.Results = append(response.Results, sold(request))
	}
	c.done <- errors.Join(err, c.stream.SendMsg(&response))
}

// fail answers as a server does to a first attempt or, with no reason, as a proxy does.
func (c *fakeCall) fail(code codes.Code, reason inventoryv1.ErrorReason) {
	c.failWith(code, reason, code != codes.Unavailable)
}

func (c *fakeCall) failWith(code codes.Code, reason inventoryv1.ErrorReason, notApplied bool) {
	s, outcome := status.New(code, "it failed"), wire.OutcomeUnknown
	if notApplied {
		outcome = wire.NotApplied
	}
	if reason != noReason {
		s, _ = s.WithDetails(&errdetails.ErrorInfo{Domain: wire.ErrorDomain, Reason: reason.String(), Metadata: map[string]string{wire.OutcomeKey: outcome}})
	}
	c.done <- s.Err()
}

const (
	noReason   = inventoryv1.ErrorReason_ERROR_REASON_UNSPECIFIED
	overloaded = inventoryv1.ErrorReason_ERROR_REASON_OVERLOADED
)

func answered(response *inventoryv1.ReserveResponse) *inventoryv1.BatchReserveResult {
	return &inventoryv1.BatchReserveResult{Result: &inventoryv1.BatchReserveResult_Response{Response: response}}
}

func sold(request *inventoryv1.ReserveRequest) *inventoryv1.BatchReserveResult {
	return answered(&inventoryv1.ReserveResponse{
		Outcome:     inventoryv1.Outcome_OUTCOME_RESERVED,
		Reservation: &client.Reservation{ReservationId: request.GetReservationId(), Items: request.GetItems()},
	})
}

func failed(code codes.Code, reason inventoryv1.ErrorReason) *inventoryv1.BatchReserveResult {
	return &inventoryv1.BatchReserveResult{Result: &inventoryv1.BatchReserveResult_Error{
		Error: &inventoryv1.Error{Code: int32(code), Reason: reason, Message: "it failed", NotApplied: code != codes.Unavailable},
	}}
}

func order(id string) client.Order {
	return client.Order{ID: id, Items: []client.Item{{SKU: "sneaker", Quantity: 1}}}
}

// async runs a call while the test plays the server.
func async[T any](call func() T) <-chan T {
	done := make(chan T, 1)
	go func() { done <- call() }()
	return done
}

func reserveAsync(ctx context.Context, catalog *client.Catalog, o client.Order) <-chan error {
	return async(func() error {
		_, err := catalog.Reserve(ctx, o)
		return err
	})
}
