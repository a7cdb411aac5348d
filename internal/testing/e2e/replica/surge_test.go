package replica_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc"

	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	surgeConnections = 8
	// streamsPerConnection is the replica's limit, at which a library makes calls wait.
	streamsPerConnection = 16_000
	// meanBackoff is how long a refused caller pauses. With a much shorter pause, 45,000 callers
	// would exhaust the replica's CPU, and Redis would not be the limit.
	meanBackoff = time.Second
)

// surge is unary callers with a deadline. They write the frames
// themselves, so that one core can offer a replica several times its peak.
type surge struct {
	// callers, if set, call again at once after a sale, and back off after a refusal. Otherwise calls are due at rate.
	callers  int
	rate     float64
	deadline time.Duration
	// The calls that are due in the first half only fill the queues.
	length time.Duration
}

type surgeResult struct {
	// inTime is the sales of a second that were answered by their deadline.
	inTime float64
	// unanswered is the share of all sales that were not.
	unanswered float64
}

func (s surge) run(t *testing.T, addr string) surgeResult {
	api, catalog := proctest.API(t, addr), strings.ToLower(rand.Text()[:8])
	crowd.Stock(t, api, catalog, 1e12)
	var lines []*line
	for range surgeConnections {
		lines = append(lines, &line{surge: s, conn: dialRaw(t, addr, 64<<10), open: map[uint32]time.Duration{}, ended: make(chan struct{}, 1)})
	}
	var sending sync.WaitGroup
	for _, l := range lines {
		l.start = time.Now()
		go l.listen()
		sending.Go(func() { l.send(catalog) })
	}
	sending.Wait()
	var answered, measured float64
	for _, l := range lines {
		proctest.Eventually(t, "every call to end", func() bool {
			l.mu.Lock()
			defer l.mu.Unlock()
			return len(l.open) == 0
		})
		answered, measured = answered+l.answered, measured+l.measured
	}
	counts, err := api.GetSold(t.Context(), &pb.GetSoldRequest{Catalog: catalog, Sku: crowd.SKU})
	must(t, err)
	return surgeResult{inTime: measured / (s.length / 2).Seconds(), unanswered: 1 - answered/float64(counts.Sold)}
}

// line is one connection of a surge.
type line struct {
	surge
	conn  *rawConn
	start time.Time
	ended chan struct{}

	mu                 sync.Mutex
	scheduled          int
	backingOff         int
	open               map[uint32]time.Duration // when each call was due, by stream
	answered, measured float64                  // in time; and of those, due in the second half
}

func (l *line) send(catalog string) {
	blank := rand.Text()[:12] + "00000000"
	request, _ := crowd.Order(catalog, blank).MarshalVT()
	request = append(announce(len(request)), request...)
	serial := request[bytes.Index(request, []byte(blank))+12:][:0]
	agent := hpack.HeaderField{Name: "user-agent", Value: "grpc-go/" + grpc.Version}
	for sent, tick := 0, time.Tick(2*time.Millisecond); time.Since(l.start) < l.length; {
		for ; l.begin(sent); sent++ {
			// A library sends what is left of the deadline, which differs from call to call.
			timeout := hpack.HeaderField{Name: "grpc-timeout", Value: strconv.Itoa(int(l.deadline.Microseconds())-sent%200) + "u"}
			headers := l.conn.headerBlock(pb.InventoryService_Reserve_FullMethodName, agent, timeout)
			_ = strconv.AppendInt(serial, int64(10_000_000+sent), 10) // in place
			l.conn.begin(sent, headers, request, true)
		}
		if l.conn.out.Flush() != nil {
			return
		}
		select {
		case <-l.ended:
		case <-tick:
		}
	}
}

// begin reports whether the nth call can be sent now. It passes over those whose
// deadline came while they waited for the connection.
func (l *line) begin(n int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Since(l.start)
	// Callers arrive over one back-off, since all of them in one instant would exhaust the CPU.
	due, most := now, int(float64(l.callers/surgeConnections)*min(1, now.Seconds()/meanBackoff.Seconds()))
	if l.callers == 0 {
		perSecond := l.rate / surgeConnections
		l.scheduled = max(l.scheduled, int((now-l.deadline).Seconds()*perSecond))
		due, most = time.Duration(float64(l.scheduled)/perSecond*float64(time.Second)), streamsPerConnection
	}
	if due > now || now >= l.length || len(l.open)+l.backingOff >= most {
		return false
	}
	l.open[streamOf(n)] = due
	l.scheduled++
	return true
}

// listen counts the answers. Only one that succeeded has a body.
func (l *line) listen() {
	l.conn.SetReuseFrames()
	for sold := map[uint32]bool{}; ; {
		frame, err := l.conn.ReadFrame()
		if err != nil {
			return
		}
		switch h := frame.Header(); {
		case h.Type == http2.FrameData:
			sold[h.StreamID] = true
			l.answer(h.StreamID)
		case h.Type == http2.FrameRSTStream, h.Type == http2.FrameHeaders && h.Flags.Has(http2.FlagHeadersEndStream):
			l.end(h.StreamID, sold[h.StreamID])
			delete(sold, h.StreamID)
		}
	}
}

func (l *line) answer(stream uint32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if due := l.open[stream]; time.Since(l.start) < due+l.deadline {
		if l.answered++; due >= l.length/2 {
			l.measured++
		}
	}
}

func (l *line) end(stream uint32, sold bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, wasOpen := l.open[stream]
	if delete(l.open, stream); !wasOpen || l.callers == 0 {
		return
	}
	if !sold {
		l.backingOff++
		time.AfterFunc(meanBackoff/2+mathrand.N(meanBackoff), func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.backingOff--
		})
		return
	}
	select {
	case l.ended <- struct{}{}:
	default:
	}
}

// slowed returns a URL at which each of a Redis's answers takes 300 ms.
// That limits a replica's round trips in a way that busy cores do not change.
func slowed(t *testing.T, redis *redistest.Server) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			replica, err := listener.Accept()
			if err != nil {
				return
			}
			go delayAnswers(replica, redis.Addr(), 300*time.Millisecond)
		}
	}()
	return "redis://" + listener.Addr().String()
}

func delayAnswers(replica net.Conn, addr string, delay time.Duration) {
	defer replica.Close()
	redis, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	var due atomic.Int64
	go func() {
		defer redis.Close()
		relay(replica, redis, func() { due.Store(time.Now().Add(delay).UnixNano()) })
	}()
	relay(redis, replica, func() { time.Sleep(time.Until(time.Unix(0, due.Load()))) })
}

func relay(from, to net.Conn, beforeEachWrite func()) {
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		beforeEachWrite()
		_, _ = to.Write(buffer[:n]) // the other direction meets the error
	}
}

// pin keeps a process to some cores.
func pin(t *testing.T, cores string, pid int) {
	must(t, exec.Command("taskset", "--all-tasks", "--pid", "--cpu-list", cores, strconv.Itoa(pid)).Run())
}

// The replica has a core to itself, or else the callers' flood would take its CPU and not only its time.
func TestSoakFloodWhenRedisIsTheLimit(t *testing.T) {
	proctest.OnlyInSoak(t)
	if runtime.GOOS != "linux" || runtime.NumCPU() < 2 {
		t.Skip("it needs taskset and two cores")
	}
	t.Setenv("GOMAXPROCS", "1")
	t.Cleanup(func() { pin(t, fmt.Sprint("0-", runtime.NumCPU()-1), os.Getpid()) })
	pin(t, "1", os.Getpid())
	const rounds, leastInTime, mostLate = 5, 0.7, 0.05 // of the peak, and of the sales
	const length = 3600 * time.Millisecond             // a whole number of slow round trips in each half
	for _, c := range []struct {
		name      string
		callers   int
		timesPeak float64
	}{
		{"three times the peak", 0, 3},
		{"45,000 callers", 45_000, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			redis := redistest.Start(t, "--auto-aof-rewrite-percentage", "0")
			atPeak := surge{callers: 8000, deadline: time.Minute, length: length} // They fill both round trips.
			replica := proctest.StartReplica(t, "--redis", slowed(t, redis))
			pin(t, "0", replica.Pid())
			pin(t, "1", redis.Pid())
			var inTime, unanswered []float64
			for range rounds {
				peak := atPeak.run(t, replica.Addr()).inTime
				got := surge{callers: c.callers, rate: c.timesPeak * peak, deadline: time.Second, length: length}.run(t, replica.Addr())
				t.Logf("of a peak of %.0f/s, %.0f%% were answered in time; %.1f%% of the sales were not; %d MiB",
					peak, 100*got.inTime/peak, 100*got.unanswered, peakMiB(t, replica))
				inTime, unanswered = append(inTime, got.inTime/peak), append(unanswered, got.unanswered)
			}
			if peakMiB(t, replica) >= 1024 {
				t.Error("want under 1 GiB")
			}
			if proctest.Median(inTime) < leastInTime || proctest.Median(unanswered) > mostLate {
				t.Errorf("want medians of at least %.0f%% in time, and at most %.0f%% of the sales not", 100*leastInTime, 100*mostLate)
			}
		})
	}
}
