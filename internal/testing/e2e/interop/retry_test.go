//go:build interop

package interop_test

import (
	"cmp"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/inventoryd/inventoryd/internal/testing/e2e/interop/protocol"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// broken is an error of the network or a proxy.
func broken(code codes.Code) treatment { return reject(status.Error(code, "the proxy broke the call")) }

func notAppliedStatus(domain string, code codes.Code, reason pb.ErrorReason) *status.Status {
	s, err := status.New(code, "nothing was done").WithDetails(&errdetails.ErrorInfo{
		Domain: domain, Reason: reason.String(), Metadata: map[string]string{wire.OutcomeKey: wire.NotApplied},
	})
	if err != nil {
		panic(err)
	}
	return s
}

// notApplied is an error as a replica sends it.
func notApplied(code codes.Code, reason pb.ErrorReason) treatment {
	return reject(notAppliedStatus(wire.ErrorDomain, code, reason).Err())
}

// withDetails answers with a code, and with details that need not agree with it.
func withDetails(code codes.Code, details []byte) treatment {
	return func(c *call) error {
		c.client.SetTrailer(metadata.Pairs("grpc-status-details-bin", string(details)))
		return status.Error(code, "the proxy changed the code")
	}
}

// entryFails answers a batch of one with that entry's error.
func entryFails(e *pb.Error) treatment {
	return func(c *call) error {
		return c.client.SendMsg(&pb.BatchReserveResponse{Results: []*pb.BatchReserveResult{{Result: &pb.BatchReserveResult_Error{Error: e}}}})
	}
}

func ordersFollowTheRetryRule(t *trial) {
	const overload, full = pb.ErrorReason_ERROR_REASON_OVERLOADED, pb.ErrorReason_ERROR_REASON_STORE_FULL
	const reused = pb.ErrorReason_ERROR_REASON_ID_REUSED
	lost, overloaded := lose(broken(codes.Unavailable)), notApplied(codes.ResourceExhausted, overload)
	details, err := proto.Marshal(notAppliedStatus(wire.ErrorDomain, codes.ResourceExhausted, overload).Proto())
	must(t, err)
	unknown := protocol.Result{Kind: protocol.Unknown, ID: "order"}
	for _, c := range []struct {
		name     string
		attempts []treatment
		want     protocol.Result
		sells    int64
		marked   bool // whether the last attempt has is_retry
		// impatience shortens one of the client's times.
		impatience protocol.Settings
	}{
		{name: "unavailable", attempts: []treatment{lost, pass}, want: sold, sells: 1, marked: true},
		{name: "internal", attempts: []treatment{lose(broken(codes.Internal)), pass}, want: sold, sells: 1, marked: true},
		{name: "unknown", attempts: []treatment{lose(broken(codes.Unknown)), pass}, want: sold, sells: 1, marked: true},
		{name: "cancelled", attempts: []treatment{lose(broken(codes.Canceled)), pass}, want: sold, sells: 1, marked: true},
		{name: "no answer", attempts: []treatment{lose(hang), pass}, want: sold, sells: 1, marked: true, impatience: protocol.Settings{AttemptTimeoutMs: 1000}},
		{name: "changed code", attempts: []treatment{lose(withDetails(codes.Unavailable, details)), pass}, want: sold, sells: 1, marked: true},
		{name: "garbled details", attempts: []treatment{lose(withDetails(codes.Unavailable, []byte{0xff})), pass}, want: sold, sells: 1, marked: true},
		{
			name: "details of another service", want: sold, sells: 1, marked: true,
			attempts: []treatment{lose(reject(notAppliedStatus("proxy.example", codes.Unavailable, overload).Err())), pass},
		},
		{name: "overload", attempts: []treatment{overloaded, overloaded, pass}, want: sold, sells: 1},
		{name: "doubt lasts", attempts: []treatment{lost, overloaded, pass}, want: sold, sells: 1, marked: true},
		{
			name: "overloaded entry", want: sold, sells: 1,
			attempts: []treatment{entryFails(&pb.Error{Code: int32(codes.ResourceExhausted), Reason: overload, NotApplied: true}), pass},
		},
		{
			name: "entry in doubt", want: sold, sells: 1, marked: true,
			attempts: []treatment{lose(entryFails(&pb.Error{Code: int32(codes.Unavailable), Reason: pb.ErrorReason_ERROR_REASON_STORE_UNAVAILABLE})), pass},
		},
		{name: "endless overload", attempts: []treatment{overloaded}, want: failed(codes.ResourceExhausted, overload), impatience: protocol.Settings{RetryForMs: 200}},
		{name: "endless loss", attempts: []treatment{lost}, want: unknown, sells: 1, marked: true, impatience: protocol.Settings{RetryForMs: 200}},
		{name: "death", attempts: []treatment{lose(die)}, want: unknown, sells: 1, impatience: protocol.Settings{RetryForMs: 200}},
		{name: "full", attempts: []treatment{notApplied(codes.ResourceExhausted, full), pass}, want: failed(codes.ResourceExhausted, full)},
		{name: "full after a loss", attempts: []treatment{lost, notApplied(codes.ResourceExhausted, full), pass}, want: unknown, sells: 1, marked: true},
		{
			name: "conclusive after a loss", want: failed(codes.AlreadyExists, reused), marked: true,
			attempts: []treatment{broken(codes.Unavailable), notApplied(codes.AlreadyExists, reused), pass},
		},
		{name: "a code proves nothing", attempts: []treatment{lose(broken(codes.NotFound)), pass}, want: unknown, sells: 1},
		{name: "no results", attempts: []treatment{lose(empty)}, want: unknown, sells: 1},
		{name: "empty result", attempts: []treatment{edit(func(_ *call, r *pb.BatchReserveResponse) { r.Results[0].Result = nil })}, want: unknown, sells: 1},
	} {
		t.sub(c.name, func(t *trial) {
			catalog, p := t.catalog(10), t.behind(inTurn(c.attempts...))
			t.settings.AttemptTimeoutMs = cmp.Or(c.impatience.AttemptTimeoutMs, t.settings.AttemptTimeoutMs)
			t.settings.RetryForMs = c.impatience.RetryForMs
			t.expect(t.do(buy(catalog, "order")), c.want)
			t.expectSold(catalog, c.sells)
			sent := requests[*pb.BatchReserveRequest](p)
			if last := sent[len(sent)-1].GetRequests()[0]; last.GetIsRetry() != c.marked {
				t.Errorf("attempt %d was %v", len(sent), last)
			}
		})
	}
	t.sub("the caller's own retry", func(t *trial) {
		p := t.behind(notApplied(codes.ResourceExhausted, full))
		t.expect(t.do(buy("shop", "order", func(o *protocol.Order) { o.IsRetry = true })), unknown)
		if first := requests[*pb.BatchReserveRequest](p)[0].GetRequests()[0]; !first.GetIsRetry() {
			t.Errorf("the order was sent as %v", first)
		}
	})
}

func paymentsFollowTheRetryRule(t *trial) {
	lost, unknown := lose(broken(codes.Unavailable)), protocol.Result{Kind: protocol.Unknown, ID: "order"}
	for _, c := range []struct {
		name     string
		attempts []treatment
		want     protocol.Result
	}{
		{"lost", []treatment{lost, notApplied(codes.ResourceExhausted, pb.ErrorReason_ERROR_REASON_OVERLOADED), pass}, sold},
		{"frozen after a loss", []treatment{lost, notApplied(codes.DataLoss, pb.ErrorReason_ERROR_REASON_CATALOG_FROZEN)}, unknown},
		{"no results", []treatment{lose(empty)}, unknown},
	} {
		t.sub(c.name, func(t *trial) {
			catalog := t.catalog(1)
			t.expect(t.do(buy(catalog, "order", onHold)), held)
			t.behind(inTurn(c.attempts...))
			t.expect(t.do(pay(catalog, "order")), c.want)
			t.expectSold(catalog, 1)
		})
	}
}

func otherCallsFollowTheRetryRule(t *trial) {
	catalog, p := t.catalog(10), t.behind(inTurn(lose(broken(codes.Unavailable)), pass))
	var adjusted pb.AdjustStockResponse
	result := t.do(rpc(&pb.AdjustStockRequest{Catalog: catalog, Sku: sku, RequestId: "delivery", Delta: 5}))
	t.expect(result, ok)
	if must(t, proto.Unmarshal(result.Response, &adjusted)); adjusted.GetStock().GetTotal() != 15 || !adjusted.GetReplayed() {
		t.Errorf("a repeated adjustment got %v", &adjusted)
	}
	t.expect(t.do(rpc(&pb.GetSoldRequest{Catalog: catalog, Sku: sku})), ok)
	t.expect(t.do(rpc(&pb.DeleteStockRequest{Catalog: catalog, Sku: sku})), unknown)
	if sent := len(requests[*pb.DeleteStockRequest](p)); sent != 1 {
		t.Errorf("a call that is not safe to repeat was sent %d times", sent)
	}
	t.expect(t.do(rpc(&pb.GetSoldRequest{Catalog: catalog, Sku: sku})), failed(codes.NotFound, pb.ErrorReason_ERROR_REASON_SKU_NOT_FOUND))

	// A read changes nothing, so it is never in doubt.
	t.behind(broken(codes.Unavailable))
	t.settings.RetryForMs = 100
	t.expect(t.do(rpc(&pb.GetSoldRequest{Catalog: catalog, Sku: sku})), failed(codes.Unavailable, 0))
}
