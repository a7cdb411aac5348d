package recovery_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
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
// waits for the test and then loses the answer.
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

// await waits until a process has reached the wire, and returns the rig that it has called.
func (w *tripwire) await(p *proctest.Process) (called *rig) {
	p.WaitUntil("a call of "+w.method, func() bool {
		select {
		case called = <-w.trip:
		default:
		}
		return called != nil
	})
	return called
}

var victims = []string{"inventoryctl", "the replica", "Redis"}

// kill is kill -9. A server is started again.
func (r *rig) kill(victim string, inventoryctl *proctest.Process) {
	switch victim {
	case "inventoryctl":
		inventoryctl.Kill()
	case "the replica":
		r.replica.Restart()
	case "Redis":
		r.redis.Restart()
	}
}

// interrupt runs a command, and kills a process at the wire. It returns once the command has ended,
// which it may do with or without success.
func (w *tripwire) interrupt(r *rig, command, victim string) {
	r.Helper()
	p := r.start(strings.Fields(command)...)
	w.await(p).kill(victim, p)
	close(w.tripped)
	_ = p.Wait()
}

// eachKill runs a test for each point and victim. Outside the soak, the points take turns at killing
// the replica and Redis.
func eachKill(t *testing.T, points []string, test func(t *testing.T, w *tripwire, victim string)) {
	_, soaking := proctest.Soak(t)
	for i, point := range points {
		for j, victim := range victims {
			if soaking || j == 0 || j == 1+i%2 {
				t.Run(victim+" after "+point, func(t *testing.T) {
					t.Parallel()
					test(t, newTripwire(point), victim)
				})
			}
		}
	}
}

// twoParts is enough of fill's orders to need two calls of ReadCopy, and two parts with data.
const twoParts = 1200

// fill makes n orders of a kilobyte each.
func (r *rig) fill(n int) {
	r.stock(client.NewStock{SKU: "print", Quantity: 1e6})
	orders := make([]client.Order, n)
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
		r.fill(twoParts)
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
		snapshot := r.redis.Snapshot()
		r.trade()
		r.fill(twoParts)
		r.run("backup shop.backup -c shop", 0)
		before := r.contents()
		r.redis.LoseData(snapshot)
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

// The wire stops a command only between its calls. This also kills inside them.
func TestSoakKillsAtRandomTimes(t *testing.T) {
	proctest.OnlyInSoak(t)
	seed, _ := proctest.Soak(t)
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	r, other := newRig(t), newRig(t)
	r.openShop()
	r.trade()
	r.fill(10_000)
	want := r.contents()
	runTwice := func(command string, victim *rig) {
		p := r.start(strings.Fields(command)...)
		time.Sleep(time.Duration(random.Int64N(int64(600 * time.Millisecond))))
		victim.kill(victims[random.IntN(len(victims))], p)
		_ = p.Wait()
		r.run(command, 0)
	}
	for range 6 {
		runTwice("backup shop.backup -c shop", r)
		r.redis.LoseData(nil)
		runTwice("restore shop.backup --yes", r)
		runTwice(r.moveTo(other), []*rig{r, other}[random.IntN(2)])
		r.wantFrozen()
		r, other = other, r
	}
	r.wantShopGoesOn(want)
}
