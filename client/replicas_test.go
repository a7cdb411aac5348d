package client_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const redisIsDown = "Redis is down"

// counter is a replica that answers GetSold with its own number.
type counter struct {
	inventoryv1.UnimplementedInventoryServiceServer
	number   int64
	addr     string
	server   *grpc.Server
	health   *health.Server
	refusing atomic.Bool
	refused  atomic.Int64
}

func startCounter(t *testing.T, number int64, addr string, options ...grpc.ServerOption) *counter {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		t.Skipf("the test needs more than one loopback address: %v", err)
	}
	c := &counter{number: number, addr: listener.Addr().String(), server: grpc.NewServer(options...), health: health.NewServer()}
	inventoryv1.RegisterInventoryServiceServer(c.server, c)
	healthv1.RegisterHealthServer(c.server, c.health)
	go func() { _ = c.server.Serve(listener) }()
	t.Cleanup(c.server.Stop)
	return c
}

func (c *counter) GetSold(context.Context, *inventoryv1.GetSoldRequest) (*inventoryv1.GetSoldResponse, error) {
	if c.refusing.Load() {
		c.refused.Add(1)
		return nil, status.Error(codes.Unavailable, redisIsDown)
	}
	return &inventoryv1.GetSoldResponse{Sold: c.number}, nil
}

// awaitCallsGoTo waits until thirty calls in a row reach all of some replicas and no other.
func awaitCallsGoTo(t *testing.T, c *client.Client, numbers ...int64) {
	t.Helper()
	want := map[int64]bool{}
	for _, number := range numbers {
		want[number] = true
	}
	proctest.Eventually(t, fmt.Sprint("calls to go to ", numbers), func() bool {
		got := map[int64]bool{}
		for range 30 {
			counts, err := c.Catalog("").GetSold(t.Context(), "sku")
			if err != nil {
				t.Fatal(err)
			}
			got[counts.Sold] = true
		}
		return fmt.Sprint(got) == fmt.Sprint(want)
	})
}

func TestCallsGoToHealthyReplicasWhileThereAreAny(t *testing.T) {
	a, b := startCounter(t, 1, "127.0.0.1:0"), startCounter(t, 2, "127.0.0.1:0")
	c := connect(t, []string{a.addr, b.addr, proctest.FreeAddr(t)})
	awaitCallsGoTo(t, c, 1, 2)
	a.health.Shutdown()
	awaitCallsGoTo(t, c, 2)
	b.health.Shutdown()
	awaitCallsGoTo(t, c, 1, 2)
	if err := c.Ping(t.Context()); err != nil {
		t.Errorf("Ping with no healthy replica: %v", err)
	}
	a.health.Resume()
	awaitCallsGoTo(t, c, 1)
}

func TestAnUnhealthyReplicaExplainsItselfOnTheFirstCall(t *testing.T) {
	var addrs []string
	for number := range int64(2) {
		replica := startCounter(t, number, "127.0.0.1:0")
		replica.health.Shutdown()
		replica.refusing.Store(true)
		addrs = append(addrs, replica.addr)
	}
	_, err := connect(t, addrs, client.WithRetryFor(0)).Catalog("").GetSold(t.Context(), "sku")
	if err == nil || err.Error() != redisIsDown {
		t.Errorf("got %v, want the replica's own message", err)
	}
}

func TestAReplicaThatRefusesFailsNoCall(t *testing.T) {
	t.Parallel()
	a, b := startCounter(t, 1, "127.0.0.1:0"), startCounter(t, 2, "127.0.0.1:0")
	c := connect(t, []string{a.addr, b.addr})
	awaitCallsGoTo(t, c, 1, 2)
	a.refusing.Store(true)
	for a.refused.Load() < 3 {
		if counts, err := c.Catalog("").GetSold(t.Context(), "sku"); counts.GetSold() != 2 {
			t.Fatalf("got %v, %v", counts, err)
		}
	}
	a.refusing.Store(false)
	awaitCallsGoTo(t, c, 1, 2)
}

// A single address may be a proxy, whose answer to a health check is that of any one replica.
func TestASingleAddressIsNotAskedForItsHealth(t *testing.T) {
	var streams atomic.Int64
	proxy := startCounter(t, 1, "127.0.0.1:0", grpc.StreamInterceptor(
		func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			streams.Add(1)
			return handle(server, stream)
		}))
	proxy.health.Shutdown()
	awaitCallsGoTo(t, connect(t, []string{proxy.addr}), 1)
	if n := streams.Load(); n > 0 {
		t.Errorf("the client opened %d health watches", n)
	}
}

func TestTLSVerifiesEachAddressAgainstItsOwnName(t *testing.T) {
	var addrs []string
	roots := x509.NewCertPool()
	for i, host := range []string{"127.0.0.1", "127.0.0.2", "127.0.0.3"} {
		// The third replica presents a certificate for the first one's address.
		certificate := selfSigned(t, net.IPv4(127, 0, 0, byte(1+i%2)))
		roots.AddCert(certificate.Leaf)
		addrs = append(addrs, startCounter(t, int64(i+1), host+":0", grpc.Creds(credentials.NewServerTLSFromCert(certificate))).addr)
	}
	secure := client.WithTLS(&tls.Config{RootCAs: roots})
	awaitCallsGoTo(t, connect(t, addrs, secure), 1, 2)
	err := connect(t, []string{proctest.FreeAddr(t), addrs[2]}, secure).Ping(t.Context())
	if status.Code(err) != codes.Unavailable {
		t.Errorf("Ping of a replica with the certificate of another address: %v", err)
	}
}

func selfSigned(t *testing.T, ip net.IP) *tls.Certificate {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{IPAddresses: []net.IP{ip}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		t.Fatal(err)
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: leaf}
}
