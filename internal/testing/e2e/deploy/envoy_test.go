package deploy_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/testing/deploytest"
	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const callsAtOnce = 20_000

func TestEnvoyTakesTheFileAsItIsWithNoWarning(t *testing.T) {
	t.Parallel()
	deploytest.NeedEnvoy(t)
	program, err := deploytest.FindEnvoy()
	must(t, err)
	out, err := proctest.Command(t, program, "--mode", "validate", "--log-level", "warn", "-c", deploytest.Edited(t, envoy.file)).CombinedOutput()
	if err != nil || strings.Contains(string(out), "[warning]") {
		t.Errorf("%s (%v)", out, err)
	}
}

// The stubs hold every call until all have arrived, and then answer in one burst.
// Meanwhile some callers give up, which Envoy could take for a flood of resets.
func TestEnvoyCarriesACrowdAtOnceOnOneConnection(t *testing.T) {
	t.Parallel()
	const impatient = 3000
	release := make(chan struct{})
	replicas := startStubs(t, func(ctx context.Context, _ *stubs) error {
		select {
		case <-release:
		case <-ctx.Done():
		}
		return nil
	})
	conn := envoy.dial(t, replicas.addrs)
	calls, failed := errgroup.WithContext(t.Context())
	for range callsAtOnce {
		calls.Go(func() error { return invoke(t.Context(), conn, reservePath) })
	}
	await := func(n int) {
		proctest.Eventually(t, "all calls to arrive", func() bool { return replicas.seen(reservePath).all >= n || failed.Err() != nil })
	}
	await(callsAtOnce)

	var leaving sync.WaitGroup
	ctx, leave := context.WithCancel(t.Context())
	for range impatient {
		leaving.Go(func() { _ = invoke(ctx, conn, reservePath) }) // it is cancelled
	}
	await(callsAtOnce + impatient)
	leave()
	leaving.Wait()

	close(release)
	must(t, calls.Wait())
	if got := replicas.seen(reservePath); got.all != callsAtOnce+impatient {
		t.Errorf("the calls arrived as %+v", got)
	}
}

func TestACrowdOnOneConnectionToEnvoyBuysExactlyTheStock(t *testing.T) {
	t.Parallel()
	buyers := proctest.Sized(t, int64(callsAtOnce/10), callsAtOnce)
	stock := buyers / 2
	addr, _ := deploy(t, envoy)
	api := proctest.API(t, addr)
	crowd.Stock(t, api, "", stock)
	var wins atomic.Int64
	var calls errgroup.Group
	for i := range buyers {
		calls.Go(func() error {
			won, err := crowd.Plain(api)(t.Context(), fmt.Sprint(i))
			if won {
				wins.Add(1)
			}
			return err
		})
	}
	must(t, calls.Wait())
	if counts, err := api.GetSold(t.Context(), &pb.GetSoldRequest{Sku: crowd.SKU}); wins.Load() != stock || counts.GetSold() != stock {
		t.Errorf("buyers won %d, and GetSold says %v (%v)", wins.Load(), counts, err)
	}
}

func TestEnvoyResendsTheLargestBatch(t *testing.T) {
	t.Parallel()
	const path = pb.InventoryService_BatchReserve_FullMethodName
	dying, replica := startStubs(t, crash), proctest.StartReplica(t, "--redis", redistest.Start(t).URL())
	direct := proctest.API(t, replica.Addr())
	crowd.Stock(t, direct, "", inventory.MaxBatchRequests)
	api := proctest.API(t, envoy.before(t, []string{dying.addrs[0], replica.Addr()}))

	// A field that the server does not know brings the batch to the very limit.
	batch := fullBatch()
	const tagAndLength = 2 + 4
	padding := make([]byte, wire.MaxRequestBytes-proto.Size(batch)-tagAndLength)
	batch.ProtoReflect().SetUnknown(protowire.AppendBytes(protowire.AppendTag(nil, 1000, protowire.BytesType), padding))
	proctest.Eventually(t, "the batch to go to the dying replica first", func() bool {
		response, err := api.BatchReserve(t.Context(), batch)
		wantAllReserved(t, response, err)
		return dying.seen(path).all > 0
	})
	if counts, err := direct.GetSold(t.Context(), &pb.GetSoldRequest{Sku: crowd.SKU}); counts.GetSold() != inventory.MaxBatchRequests {
		t.Errorf("got %v (%v)", counts, err)
	}
}

func TestTokensAndTLSPassThroughEnvoy(t *testing.T) {
	t.Parallel()
	const admin, reader = "the-token-of-an-admin", "the-token-of-a-reader"
	tokens := filepath.Join(t.TempDir(), "tokens")
	must(t, os.WriteFile(tokens, []byte(admin+" admin\n"+reader+" read\n"), 0o600))
	authority := proctest.NewAuthority(t)
	cert, key := authority.Issue()
	replica := proctest.StartServer(t, proctest.Server{
		Program: proctest.Binary(t, proctest.Inventoryd),
		Args:    []string{"--in-memory", "--tokens-file", tokens, "--tls-cert", cert, "--tls-key", key, "--tls-client-ca", authority.CertFile},
		Dial:    []grpc.DialOption{grpc.WithTransportCredentials(credentials.NewTLS(authority.ClientConfig(authority)))},
	})
	secured := envoy.with("#tls ", "", "inventoryd.internal", "localhost",
		"/etc/envoy/tls/cert.pem", cert, "/etc/envoy/tls/key.pem", key, "/etc/envoy/tls/ca.pem", authority.CertFile)
	trust := grpc.WithTransportCredentials(credentials.NewTLS(authority.ClientConfig(nil)))
	api := pb.NewInventoryServiceClient(proctest.Dial(t, []string{secured.before(t, []string{replica.Addr()}, trust)}, trust))

	as := func(token string) context.Context {
		return metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token)
	}
	_, err := api.InitStock(as(admin), &pb.InitStockRequest{Sku: crowd.SKU, Quantity: new(int64(inventory.MaxBatchRequests))})
	must(t, err)
	for token, want := range map[string]pb.ErrorReason{
		"unknown": pb.ErrorReason_ERROR_REASON_UNAUTHENTICATED,
		reader:    pb.ErrorReason_ERROR_REASON_PERMISSION_DENIED,
	} {
		// The replica answers before it has read a batch this large.
		if _, err := api.BatchReserve(as(token), fullBatch()); wire.Reason(err) != want {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	response, err := api.BatchReserve(as(admin), fullBatch())
	wantAllReserved(t, response, err)
}
