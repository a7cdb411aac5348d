package recovery_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

// tripwire stands between inventoryctl and the replicas. Once, when a replica has done a call, it
// runs a function and loses the answer.
type tripwire struct {
	method string
	// skip is how many calls of the method go through first.
	skip    atomic.Int64
	trip    chan *rig
	tripped chan struct{}
}

// newTripwire takes a method, or a method and the number of its call, as in "WriteCopy#2".
func newTripwire(point string) *tripwire {
	w := &tripwire{trip: make(chan *rig), tripped: make(chan struct{})}
	method, nth, _ := strings.Cut(point, "#")
	if w.method = method; nth != "" {
		w.skip.Store(int64(nth[0] - '1'))
	}
	return w
}

// before returns an address that leads to the rig's replica.
func (w *tripwire) before(r *rig) string {
	conn := proctest.Dial(r, []string{r.replica.Addr()})
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, in grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(in)
		answers, err := forward(in, conn, method)
		if err == nil && path.Base(method) == w.method && w.skip.Add(-1) == -1 {
			w.trip <- r
			<-w.tripped
			return status.Error(codes.Unavailable, "the connection broke")
		}
		for _, answer := range answers {
			_ = in.SendMsg(answer) // The caller may have been killed.
		}
		return err
	}))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(r)
	go func() { _ = server.Serve(listener) }()
	r.Cleanup(server.Stop)
	return listener.Addr().String()
}

// forward makes a call that has one request. An empty message keeps the fields that it does not know.
func forward(in grpc.ServerStream, conn *grpc.ClientConn, method string) (answers []*emptypb.Empty, _ error) {
	request := new(emptypb.Empty)
	if err := in.RecvMsg(request); err != nil {
		return nil, err
	}
	out, err := conn.NewStream(in.Context(), &grpc.StreamDesc{ServerStreams: true}, method)
	if err != nil {
		return nil, err
	}
	_ = out.SendMsg(request) // RecvMsg reports any error.
	for {
		answer := new(emptypb.Empty)
		if err := out.RecvMsg(answer); errors.Is(err, io.EOF) {
			return answers, nil
		} else if err != nil {
			return answers, err
		}
		answers = append(answers, answer)
	}
}

// interrupt runs a command, and kills a process at the wire. It returns once the command has ended,
// which it may do with or without success.
func (w *tripwire) interrupt(r *rig, command, victim string) {
	r.Helper()
	p := r.start(strings.Fields(command)...)
	var called *rig
	p.WaitUntil("a call of "+w.method, func() bool {
		select {
		case called = <-w.trip:
		default:
		}
		return called != nil
	})
	switch victim {
	case "inventoryctl":
		p.Kill()
	case "the replica":
		called.replica.Restart()
	case "Redis":
		called.redis.Restart()
	}
	close(w.tripped)
	_ = p.Wait()
}

// eachKill runs a test for each point and victim. Outside the soak, the points take turns at killing
// the replica and Redis.
func eachKill(t *testing.T, points []string, test func(t *testing.T, w *tripwire, victim string)) {
	_, soaking := proctest.Soak(t)
	for i, point := range points {
		for j, victim := range []string{"inventoryctl", "the replica", "Redis"} {
			if soaking || j == 0 || j == 1+i%2 {
				t.Run(victim+" after "+point, func(t *testing.T) {
					t.Parallel()
					test(t, newTripwire(point), victim)
				})
			}
		}
	}
}

// fill makes the catalog too large for one call of ReadCopy or WriteCopy.
func (r *rig) fill() {
	r.stock(client.NewStock{SKU: "print", Quantity: 1e6})
	orders := make([]client.Order, 1500)
	for i := range orders {
		orders[i] = client.Order{ID: fmt.Sprint("print-", i), Items: items("print", 1), Metadata: map[string]string{"text": strings.Repeat(client.NewID(), 50)}}
	}
	for _, result := range r.shop.BatchReserve(r.Context(), orders) {
		r.check(result.Err)
	}
}

func TestKilledBackupIsMendedByRunningItAgain(t *testing.T) {
	t.Parallel()
	eachKill(t, []string{"ReadCopy#1", "ReadCopy#2"}, func(t *testing.T, w *tripwire, victim string) {
		r := newRig(t)
		r.openShop()
		r.run("backup shop.backup -c shop", 0)
		r.trade()
		r.fill()
		command := "backup shop.backup -c shop --addr " + w.before(r)
		w.interrupt(r, command, victim)
		r.run("restore shop.backup", 0, "nothing to restore")

		r.run(command, 0)
		if files := must(os.ReadDir(r.dir))(t); len(files) != 1 {
			t.Errorf("the folder has %v", files)
		}
		before := r.contents()
		r.run("delete-catalog -c shop --force --yes", 0)
		r.run("restore shop.backup --yes", 0)
		r.wantShopGoesOn(before)
	})
}

func TestKilledRestoreIsMendedByRunningItAgain(t *testing.T) {
	t.Parallel()
	eachKill(t, []string{"WriteCopy#1", "WriteCopy#2", "PrepareRestore", "FinishRestore"}, func(t *testing.T, w *tripwire, victim string) {
		r := newRig(t)
		r.openShop()
		snapshot := r.snapshot()
		r.trade()
		r.fill()
		r.run("backup shop.backup -c shop", 0)
		before := r.contents()
		r.loseData(snapshot)
		r.awaitFreeze()

		command := "restore shop.backup --yes --addr " + w.before(r)
		if w.interrupt(r, command, victim); !r.info().GetFrozen() {
			r.wantContents(before)
		}
		r.run(command, 0)
		r.wantShopGoesOn(before)
	})
}

func TestKilledMoveIsMendedByRunningItAgain(t *testing.T) {
	t.Parallel()
	eachKill(t, []string{"ReadCopy#2", "WriteCopy#1", "SealCatalog", "PrepareRestore", "FinishRestore"}, func(t *testing.T, w *tripwire, victim string) {
		from, to := newRig(t), newRig(t)
		s := startSale(2, 10*time.Millisecond, from, to)
		command := fmt.Sprintf("move -c shop --addr %s --to %s", w.before(from), w.before(to))
		w.interrupt(from, command, victim)
		if there := must(to.shop.CheckCursor(t.Context(), ""))(t); there.GetExists() && !there.GetCatalog().GetFrozen() {
			from.wantFrozen()
		}

		from.run(command, 0, "It is selling")
		from.wantFrozen()
		s.goesOn(t)
		to.wantSold("mug", s.end())
		to.wantAuditPasses()
	})
}
