package gate

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// accept returns both ends of a connection to a server.
func accept(t *testing.T, s *Server) (caller net.Conn, own *conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	caller, err = net.Dial("tcp", listener.Addr().String())
	must(t, err)
	bare, err := listener.Accept()
	must(t, err)
	wrapped, _, err := transport{insecure.NewCredentials(), s}.ServerHandshake(bare)
	must(t, err)
	t.Cleanup(func() {
		caller.Close()
		wrapped.Close()
	})
	return caller, wrapped.RemoteAddr().(remoteAddr).conn
}

func TestABacklogComesThroughWholeAndInOrder(t *testing.T) {
	s := NewServer(insecure.NewCredentials())
	caller, own := accept(t, s)
	sent := make([]byte, 3*maxChunks*chunkBytes+1)
	rand.Read(sent)
	go func() {
		_, _ = caller.Write(sent)
		caller.Close()
	}()
	var got []byte
	for piece := make([]byte, 1000); ; {
		n, err := own.Read(piece)
		if got = append(got, piece[:n]...); err != nil || s.chunks.Load() > maxChunks {
			break
		}
	}
	if !bytes.Equal(got, sent) || s.chunks.Load() != 0 {
		t.Errorf("got %d of %d bytes, and %d chunks are left", len(got), len(sent), s.chunks.Load())
	}
}

func TestACallThatWaitedToBeReadLosesThatTime(t *testing.T) {
	const wait = 100 * time.Millisecond
	s, refused := NewServer(insecure.NewCredentials()), 0
	pb.RegisterInventoryServiceServer(New(s, Config{Late: func(_ string, calls int) { refused += calls }}), pb.UnimplementedInventoryServiceServer{})
	healthv1.RegisterHealthServer(New(s, Config{}), health.NewServer())
	caller, own := accept(t, s)
	_, err := caller.Write(make([]byte, 100))
	must(t, err)
	for _, pause := range []time.Duration{0, 0, wait} { // the first read finds the backlog, and the second notes the time
		time.Sleep(pause)
		_, err := io.ReadFull(own, make([]byte, 10))
		must(t, err)
	}
	arrive := func(method string, timeout time.Duration) (time.Duration, codes.Code) {
		ctx, cancel := context.WithTimeout(peer.NewContext(t.Context(), &peer.Peer{Addr: own.RemoteAddr()}), timeout)
		defer cancel()
		ctx, err := s.refuseLate(ctx, &tap.Info{FullMethodName: method})
		deadline, _ := ctx.Deadline()
		return time.Until(deadline), status.Code(err)
	}

	if left, code := arrive(pb.InventoryService_Confirm_FullMethodName, time.Hour); code != codes.OK || left > time.Hour-wait {
		t.Errorf("a patient call got %v, with %v left", code, left)
	}
	for method, want := range map[string]codes.Code{
		pb.InventoryService_Confirm_FullMethodName: codes.ResourceExhausted,
		pb.InventoryService_Reserve_FullMethodName: codes.Unavailable, // it may be a retry
		healthv1.Health_Check_FullMethodName:       codes.OK,
	} {
		if _, code := arrive(method, 2*wait); code != want {
			t.Errorf("%s: got %v, want %v", method, code, want)
		}
	}
	if own.Close(); refused != 2 || s.chunks.Load() != 0 {
		t.Errorf("%d refusals were reported, and %d chunks are left", refused, s.chunks.Load())
	}
}

func TestOnePatientCallKeepsTheDoorOpen(t *testing.T) {
	late := newLateness()
	late.waited, late.method = time.Second, new(method)
	callsUntilShut := func() (calls int) {
		for ; !late.tooLateForAll() && calls < 10*recentCalls; calls++ {
			late.note(time.Second)
		}
		return calls
	}
	for range 3 {
		if calls := callsUntilShut(); calls < recentCalls || calls > 2*recentCalls+1 {
			t.Errorf("the door shut after %d calls", calls)
		}
		late.note(3 * time.Second)
	}
	callsUntilShut()
	if late.waited = time.Second / 3; late.tooLateForAll() {
		t.Error("the door stays shut for calls that have time left")
	}
}

func TestACallMayWaitLessWhereServingTakesLonger(t *testing.T) {
	const ms = time.Millisecond
	for serving, longest := range map[time.Duration]time.Duration{0: 500 * ms, 100 * ms: 400 * ms, 300 * ms: 200 * ms, 900 * ms: 125 * ms} {
		late := lateness{method: new(method)}
		for range 1000 {
			late.method.serving.note(serving)
		}
		for waited, want := range map[time.Duration]bool{longest - ms: false, longest + ms: true} {
			if late.waited = waited; late.tooLateFor(time.Second) != want {
				t.Errorf("where serving takes %v, want shedding after %v to be %v", serving, waited, want)
			}
		}
	}
}
