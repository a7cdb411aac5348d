//go:build interop

package interop_test

import (
	"fmt"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"

	"github.com/inventoryd/inventoryd/internal/testing/e2e/interop/protocol"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// oneByOne returns steps of one sale each.
func oneByOne(catalog string, n int) (steps [][]protocol.Action) {
	for i := range n {
		steps = append(steps, []protocol.Action{buy(catalog, fmt.Sprint(i))})
	}
	return steps
}

func tokensAreSent(t *trial) {
	other := t.catalog(10)
	for _, wrong := range []string{"", "a-token-that-nobody-has"} {
		t.settings.Token = wrong
		t.expect(t.do(buy(other, "order")), failed(codes.Unauthenticated, pb.ErrorReason_ERROR_REASON_UNAUTHENTICATED))
	}

	// Orders that the token may not make share batches with those that it may.
	t.shop.stock(t, "mine", plenty)
	t.settings.Token = narrowToken
	holds, payments := checkouts("order-", 100, other, "mine")
	for _, results := range t.steps([]protocol.Action{buy("mine", "first")}, holds, payments)[1:] {
		for i := 0; i < len(results); i += 2 {
			t.expect(results[i], failed(codes.PermissionDenied, pb.ErrorReason_ERROR_REASON_PERMISSION_DENIED))
			t.expect(results[i+1], ok)
		}
	}
}

func tlsIsVerified(t *trial) {
	authority, catalog := proctest.NewAuthority(t), t.catalog(plenty)
	cert, key := authority.Issue()
	replica := proctest.StartServer(t, proctest.Server{
		Program: proctest.Binary(t, proctest.Inventoryd),
		Args:    []string{"--redis", t.shop.redis.URL(), "--tls-cert", cert, "--tls-key", key, "--tls-client-ca", authority.CertFile},
		Dial:    []grpc.DialOption{grpc.WithTransportCredentials(credentials.NewTLS(authority.ClientConfig(authority)))},
	})
	// The certificate is for 127.0.0.1 and localhost.
	byName := strings.Replace(replica.Addr(), "127.0.0.1", "localhost", 1)
	t.settings = protocol.Settings{Addresses: []string{replica.Addr(), byName}, CAFile: authority.CertFile, CertFile: cert, KeyFile: key}
	t.expectAll(t.steps(oneByOne(catalog, 4)...), sold)

	t.settings.CAFile, t.settings.RetryForMs = proctest.NewAuthority(t).CertFile, 100
	t.expect(t.do(rpc(&pb.GetSoldRequest{Catalog: catalog, Sku: sku})), protocol.Result{Kind: protocol.Failed})
}

func callsSpreadOverTheLivingAddresses(t *trial) {
	const orders = 120
	// These answer by themselves, so that even on a busy machine several calls fit in a failing replica's rest.
	sell := func(c *call) error {
		won := &pb.ReserveResponse{Outcome: pb.Outcome_OUTCOME_RESERVED, Reservation: &pb.Reservation{State: pb.State_STATE_SOLD}}
		return c.client.SendMsg(&pb.BatchReserveResponse{Results: []*pb.BatchReserveResult{{Result: &pb.BatchReserveResult_Response{Response: won}}}})
	}
	first, second := startProxy(t, t.shop.addrs[0], sell), startProxy(t, t.shop.addrs[0], sell)
	failing := startProxy(t, t.shop.addrs[0], broken(codes.Unavailable))
	t.settings.Addresses = []string{proctest.FreeAddr(t), first.addr, failing.addr, second.addr}
	t.expectAll(t.steps(oneByOne("shop", orders)...), sold)
	if a, b, bad := len(first.seen()), len(second.seen()), len(failing.seen()); min(a, b) <= bad {
		t.Errorf("two good replicas got %d and %d calls, and a failing one %d", a, b, bad)
	}

	// With nobody listening, a client may be unsure whether it sent the order, but it must give up.
	t.settings.Addresses, t.settings.RetryForMs = t.settings.Addresses[:1], 100
	if result := t.do(buy("shop", "unheard")); result.Kind != protocol.Failed && result.Kind != protocol.Unknown {
		t.Errorf("with no server: %+v", result)
	}
}

func badSettingsAreRefusedAtOnce(t *trial) {
	for _, settings := range []protocol.Settings{
		{Addresses: []string{}},
		{Addresses: []string{"127.0.0.1"}},
		{Addresses: []string{"http://" + t.shop.addrs[0]}},
		{Addresses: t.shop.addrs, Token: token + "\n"},
	} {
		t.settings = settings
		if _, last := t.send(protocol.Command{Steps: oneByOne("shop", 1)}).end(); last.Error == nil || strings.Contains(last.Error.Message, token) {
			t.Errorf("%+v gave %+v and the error %+v", settings, last.Results, last.Error)
		}
	}
}
