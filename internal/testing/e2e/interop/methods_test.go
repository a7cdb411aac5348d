//go:build interop

package interop_test

import (
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/inventoryd/inventoryd/internal/testing/e2e/interop/protocol"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func (t *trial) needGenericCalls() {
	if t.driver.name == "go" {
		t.Skip("the Go SDK has a method for each RPC, with tests of its own")
	}
}

func everyMethodIsRepeatedAsTheProtoSays(t *trial) {
	t.needGenericCalls()
	p := t.behind(inTurn(broken(codes.Unavailable), empty))
	var actions []protocol.Action
	var wants []protocol.Result
	for i := range methods.Len() {
		method, want := methods.Get(i), ok
		if method.IsStreamingServer() {
			continue
		}
		if method.Options().(*descriptorpb.MethodOptions).GetIdempotencyLevel() == descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN {
			want = unknown
		}
		request := newMessage(method.Input())
		if batch, isBatch := request.(*pb.BatchReserveRequest); isBatch {
			batch.Requests = []*pb.ReserveRequest{{ReservationId: "order"}}
		}
		actions, wants = append(actions, rpc(request)), append(wants, want)
	}
	for i, result := range t.steps(actions)[0] {
		if result.Kind != wants[i].Kind {
			t.Errorf("after one lost answer, %s gave %+v", actions[i].Call.Method, result)
		}
	}
	if sent := requests[*pb.ReserveRequest](p); len(sent) != 2 || sent[0].GetIsRetry() || !sent[1].GetIsRetry() {
		t.Errorf("Reserve was sent as %v", sent)
	}
	if sent := requests[*pb.BatchReserveRequest](p); len(sent) != 2 || !sent[1].GetRequests()[0].GetIsRetry() {
		t.Errorf("BatchReserve was sent as %v", sent)
	}
	for _, c := range p.seen() {
		marked := len(metadata.ValueFromIncomingContext(c.client.Context(), "grpc-previous-rpc-attempts")) > 0
		if c.method.Name() == "BatchConfirm" && marked != (c.earlier > 0) {
			t.Errorf("attempt %d of BatchConfirm was marked as a retry: %t", c.earlier+1, marked)
		}
	}
}

func longCallsHaveNoTimeout(t *trial) {
	t.needGenericCalls()
	t.behind(slowly(300*time.Millisecond, empty))
	t.settings.AttemptTimeoutMs, t.settings.RetryForMs = 100, 1
	actions := []protocol.Action{
		rpc(&pb.AuditRequest{}), rpc(&pb.DeleteCatalogRequest{}), rpc(&pb.ListCatalogsRequest{}), rpc(&pb.SetRulesRequest{Prefix: new("")}),
		rpc(&pb.ReadCopyRequest{}), rpc(&pb.WriteCopyRequest{}), rpc(&pb.FinishRestoreRequest{}),
	}
	for i, result := range t.steps(actions)[0] {
		if result.Kind != protocol.OK {
			t.Errorf("a slow %s gave %+v", actions[i].Call.Method, result)
		}
	}
}

// An answer to ReadCopy may have 64 MiB. This one is only larger than any other, because the driver prints it.
func theLargestAnswersAreAccepted(t *trial) {
	t.needGenericCalls()
	t.behind(func(c *call) error { return c.client.SendMsg(&pb.ReadCopyResponse{Cursor: strings.Repeat("x", 9<<20)}) })
	t.expect(t.do(rpc(&pb.ReadCopyRequest{})), ok)
}
