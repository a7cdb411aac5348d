package gate

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/internal/testing/deploytest"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// echo answers with a header of the call, which it has right only while both ends' tables agree.
type echo struct {
	pb.UnimplementedInventoryServiceServer
	served atomic.Int64
}

func (e *echo) Confirm(ctx context.Context, request *pb.ConfirmRequest) (*pb.ConfirmResponse, error) {
	e.served.Add(1)
	own := strings.Join(metadata.ValueFromIncomingContext(ctx, "own"), "")
	return &pb.ConfirmResponse{Reservation: &pb.Reservation{ReservationId: request.GetReservationId(), BuyerId: own}}, nil
}

// fickle is a door that is late for half of its reads, and whose bytes come and go in pieces of any size.
type fickle struct {
	*door
	reads, writes *rand.Rand
}

func (f fickle) Read(p []byte) (int, error) {
	f.late.waited = slightWait * time.Duration(f.reads.IntN(2))
	return f.door.Read(p[:min(len(p), resetBytes+f.reads.IntN(100))])
}

func (f fickle) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n, err := f.door.Write(rest[:1+f.writes.IntN(min(len(rest), 100))])
		if err != nil {
			return 0, err
		}
		rest = rest[n:]
	}
	return len(p), nil
}

type fickleListener struct {
	net.Listener
	refused *atomic.Int64
}

func (l fickleListener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	counter := &Gate{config: Config{Late: func(_ string, calls int) { l.refused.Add(int64(calls)) }}}
	return fickle{newDoor(accepted, &lateness{method: &method{Gate: counter}}), rand.New(rand.NewPCG(1, 1)), rand.New(rand.NewPCG(1, 2))}, err
}

func TestTheDoorRefusesSomeCallsAndHarmsNoOthers(t *testing.T) {
	t.Run("directly", func(t *testing.T) { testDoor(t, func(addr string) string { return addr }) })
	// Envoy would resend a call that was merely reset, and so more would be reported than callers hear of.
	t.Run("through Envoy", func(t *testing.T) {
		deploytest.NeedEnvoy(t)
		testDoor(t, func(addr string) string {
			bind := proctest.FreeAddr(t)
			const checks = "(?s)      health_checks:.*healthy_threshold: 1\n"
			unchecked := regexp.MustCompile(checks).FindString(deploytest.Shipped(t, "deploy/envoy.yaml"))
			deploytest.StartEnvoy(t, bind, []string{addr}, unchecked, "").WaitUntil("Envoy to listen", func() bool {
				probe, err := net.Dial("tcp", bind)
				return err == nil && probe.Close() == nil
			})
			return bind
		})
	})
}

func testDoor(t *testing.T, front func(addr string) string) {
	const callers, callsEach = 20, 100
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var reported, refused atomic.Int64
	server, service := grpc.NewServer(), new(echo)
	pb.RegisterInventoryServiceServer(server, service)
	go server.Serve(fickleListener{listener, &reported}) //nolint:errcheck // it ends at Stop
	defer server.Stop()

	api := proctest.API(t, front(listener.Addr().String()))
	var all sync.WaitGroup
	for caller := range callers {
		all.Go(func() {
			for call := range callsEach {
				id, own := strings.Repeat("x", call*call%500), fmt.Sprint(caller, "-", call/3)
				if call == caller { // headers that take two frames
					own += strings.Repeat("~", 17_000)
				}
				got, err := api.Confirm(metadata.AppendToOutgoingContext(t.Context(), "own", own), &pb.ConfirmRequest{ReservationId: id})
				switch {
				case status.Code(err) == codes.Unavailable && wire.Reason(err) == pb.ErrorReason_ERROR_REASON_OVERLOADED:
					refused.Add(1)
				case err != nil || got.GetReservation().GetBuyerId() != own || got.GetReservation().GetReservationId() != id:
					t.Errorf("call %.10s got the header %.10q, and %v", own, got.GetReservation().GetBuyerId(), err)
					return
				}
			}
		})
	}
	all.Wait()
	const calls = callers * callsEach
	if n := refused.Load(); n < calls/10 || n > calls*9/10 || reported.Load() != n || service.served.Load() != calls-n {
		t.Errorf("of %d calls %d were refused, %d reported as refused and %d served", calls, n, reported.Load(), service.served.Load())
	}
}
