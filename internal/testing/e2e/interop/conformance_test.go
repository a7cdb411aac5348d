//go:build interop

package interop_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/inventoryd/inventoryd/internal/testing/e2e/interop/protocol"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// The clients run side by side, each through all the cases in turn.
func TestConformance(t *testing.T) {
	t.Parallel()
	for _, d := range findDrivers(t) {
		t.Run(d.name, func(t *testing.T) {
			t.Parallel()
			s, r := openShop(t, 1), d.start(t)
			for _, c := range []struct {
				name string
				run  func(*trial)
			}{
				{"Results", eachResultHasItsType},
				{"RetryRule", ordersFollowTheRetryRule},
				{"PaymentRetries", paymentsFollowTheRetryRule},
				{"OtherCalls", otherCallsFollowTheRetryRule},
				{"EveryMethod", everyMethodIsRepeatedAsTheProtoSays},
				{"LongCalls", longCallsHaveNoTimeout},
				{"LargeAnswer", theLargestAnswersAreAccepted},
				{"BatchesForm", concurrentCallsShareBatches},
				{"BatchLimits", batchesStayWithinTheLimits},
				{"BatchShards", onlyCatalogsOfOneShardShareABatch},
				{"BatchForAnOlderReplica", paymentsReachAnOlderReplica},
				{"Ledger", theLedgerResumes},
				{"LedgerFromEnd", theLedgerResumesFromItsEnd},
				{"Watch", aWatchResumes},
				{"StreamErrors", streamsEndWithTheirError},
				{"Tokens", tokensAreSent},
				{"TLS", tlsIsVerified},
				{"Addresses", callsSpreadOverTheLivingAddresses},
				{"BadSettings", badSettingsAreRefusedAtOnce},
			} {
				t.Run(c.name, func(t *testing.T) { c.run(newTrial(t, s, r)) })
			}
		})
	}
}

// trial is one case for one client.
type trial struct {
	*testing.T
	shop     *shop
	driver   *running
	settings protocol.Settings
}

// newTrial gives attempts so long that a busy machine causes no retry of its own.
func newTrial(t *testing.T, s *shop, r *running) *trial {
	return &trial{t, s, r, protocol.Settings{Addresses: s.addrs, Token: token, AttemptTimeoutMs: 50_000}}
}

func (t *trial) sub(name string, run func(*trial)) {
	t.Run(name, func(inner *testing.T) { run(newTrial(inner, t.shop, t.driver)) })
}

// catalog makes a new catalog with so many units of the SKU.
func (t *trial) catalog(units int64) string {
	t.Helper()
	name := strings.ToLower(rand.Text())
	t.shop.stock(t, name, units)
	return name
}

// behind puts a proxy between the client and the replica.
func (t *trial) behind(treat treatment) *proxy {
	p := startProxy(t, t.shop.addrs[0], treat)
	t.settings.Addresses = []string{p.addr}
	return p
}

func (t *trial) send(command protocol.Command) job {
	t.Helper()
	command.Client = t.settings
	return t.driver.send(t, command)
}

func (t *trial) steps(steps ...[]protocol.Action) [][]protocol.Result {
	t.Helper()
	_, last := t.send(protocol.Command{Steps: steps}).succeed()
	if len(last.Results) != len(steps) {
		t.Fatalf("%d steps have %d results", len(steps), len(last.Results))
	}
	for i, results := range last.Results {
		if len(results) != len(steps[i]) {
			t.Fatalf("%d actions have %d results", len(steps[i]), len(results))
		}
	}
	return last.Results
}

func (t *trial) do(action protocol.Action) protocol.Result {
	t.Helper()
	return t.steps([]protocol.Action{action})[0][0]
}

// expect compares a result's kind, and those of its other fields that want has.
func (t *trial) expect(got, want protocol.Result) {
	t.Helper()
	if got.Kind != want.Kind || differs(got.ID, want.ID) || differs(got.State, want.State) || differs(got.Outcome, want.Outcome) ||
		differs(got.Available, want.Available) || differs(got.Code, want.Code) || differs(got.Reason, want.Reason) {
		t.Fatalf("got %+v\nwant %+v", got, want)
	}
}

func differs[T comparable](got, want T) bool { return want != *new(T) && got != want }

// expectAll is expect for every result of some steps.
func (t *trial) expectAll(steps [][]protocol.Result, want protocol.Result) {
	t.Helper()
	for _, results := range steps {
		for _, result := range results {
			t.expect(result, want)
		}
	}
}

func (t *trial) expectSold(catalog string, units int64) {
	t.Helper()
	if counts := t.shop.counts(t, catalog); counts.GetSold() != units || counts.GetHeld() != 0 {
		t.Errorf("%d units should be sold, and GetSold says %v", units, counts)
	}
}

var (
	ok      = protocol.Result{Kind: protocol.OK}
	held    = protocol.Result{Kind: protocol.OK, State: int32(pb.State_STATE_HELD)}
	sold    = protocol.Result{Kind: protocol.OK, State: int32(pb.State_STATE_SOLD)}
	unknown = protocol.Result{Kind: protocol.Unknown}
	invalid = failed(codes.InvalidArgument, pb.ErrorReason_ERROR_REASON_INVALID_ARGUMENT)
)

func failed(code codes.Code, reason pb.ErrorReason) protocol.Result {
	return protocol.Result{Kind: protocol.Failed, Code: uint32(code), Reason: int32(reason)}
}

// buy sells one unit at once, unless the changes say otherwise.
func buy(catalog, id string, changes ...func(*protocol.Order)) protocol.Action {
	order := &protocol.Order{Catalog: catalog, ID: id, Items: []protocol.Item{{SKU: sku, Quantity: 1}}}
	for _, change := range changes {
		change(order)
	}
	return protocol.Action{Reserve: order}
}

func onHold(o *protocol.Order) { o.HoldMs = 600_000 }

func pay(catalog, id string) protocol.Action {
	return protocol.Action{Confirm: &protocol.Payment{Catalog: catalog, ID: id}}
}

// rpc calls the method that the request is named after.
func rpc(request proto.Message) protocol.Action {
	data, err := proto.Marshal(request)
	if err != nil {
		panic(err)
	}
	return protocol.Action{Call: &protocol.Call{Method: strings.TrimSuffix(string(proto.MessageName(request).Name()), "Request"), Request: data}}
}

func eachResultHasItsType(t *trial) {
	catalog := t.catalog(5)
	_, err := t.shop.api.Release(t.Context(), &pb.ReleaseRequest{Catalog: catalog, ReservationId: "ended"})
	must(t, err)
	results := t.steps(
		[]protocol.Action{buy(catalog, "ünï 1", onHold, func(o *protocol.Order) { o.Buyer, o.Metadata = "ada", map[string]string{"price": "9 €"} })},
		[]protocol.Action{buy(catalog, ""), buy(catalog, "")},
		[]protocol.Action{
			pay(catalog, "ünï 1"),
			buy(catalog, "greedy", func(o *protocol.Order) { o.Items[0].Quantity = 1e12 }),
			buy(catalog, "ended"),
			buy(catalog, "typo", func(o *protocol.Order) { o.Items[0].SKU = "sneakr" }),
			buy("No Such Name", "1"),
			buy(catalog, "", func(o *protocol.Order) { o.IsRetry = true }), // A new id would sell a second time.
			pay(catalog, "ended"),
			pay(catalog, "never"),
		},
	)
	t.expect(results[0][0], protocol.Result{Kind: protocol.OK, ID: "ünï 1", State: held.State})
	t.expectAll(results[1:2], sold)
	wrongState := failed(codes.FailedPrecondition, pb.ErrorReason_ERROR_REASON_WRONG_STATE)
	wrongState.State = int32(pb.State_STATE_RELEASED)
	for i, want := range []protocol.Result{
		sold,
		{Kind: protocol.Refused, ID: "greedy", Outcome: int32(pb.Outcome_OUTCOME_SOLD_OUT), Available: 2},
		{Kind: protocol.Refused, ID: "ended", Outcome: int32(pb.Outcome_OUTCOME_ENDED)},
		failed(codes.NotFound, pb.ErrorReason_ERROR_REASON_SKU_NOT_FOUND),
		invalid,
		invalid,
		wrongState,
		failed(codes.NotFound, pb.ErrorReason_ERROR_REASON_RESERVATION_NOT_FOUND),
	} {
		t.expect(results[2][i], want)
	}
	t.expectSold(catalog, 3)
	stored, err := t.shop.api.GetReservation(t.Context(), &pb.GetReservationRequest{Catalog: catalog, ReservationId: "ünï 1"})
	if r := stored.GetReservation(); r.GetBuyerId() != "ada" || r.GetMetadata()["price"] != "9 €" {
		t.Errorf("the order was stored as %v (%v)", r, err)
	}
}
