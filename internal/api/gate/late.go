package gate

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/tap"

	"github.com/inventoryd/inventoryd/internal/api/status"
)

const (
	// slightWait is not worth a second timer.
	slightWait = 10 * time.Millisecond
	// recentCalls is how many of a connection's calls, at least, stand for those that follow.
	recentCalls = 64
	forever     = time.Duration(math.MaxInt64)
)

// lateness is how far one connection is behind, and how patient its callers are. Only
// the goroutine that reads the connection uses it, which is also the one that runs the tap.
type lateness struct {
	// waited is how long the latest bytes lay in a chunk.
	waited time.Duration
	// longest is the longest timeout among the calls that have been counted, and before among the recentCalls before them.
	longest, before time.Duration
	counted         int
	// method is that of the latest call that could be shed.
	method *method
}

func newLateness() lateness { return lateness{longest: forever} }

func (l *lateness) note(timeout time.Duration) {
	if l.counted++; l.counted > recentCalls {
		l.before, l.longest, l.counted = l.longest, 0, 1
	}
	l.longest = max(l.longest, timeout)
}

// tooLateFor reports whether a call's wait and its serving would together take half of its time. The
// longer calls may wait, the less often a caller who was refused comes back, so each gets at least an eighth.
func (l *lateness) tooLateFor(timeout time.Duration) bool {
	return l.waited >= max(slightWait, timeout/8) && l.waited+l.method.serving.usual() >= timeout/2
}

// tooLateForAll reports whether each of the recent calls would be shed if it came now.
func (l *lateness) tooLateForAll() bool { return l.tooLateFor(max(l.longest, l.before)) }

// average is a moving average of how long calls take. Samples that race are lost, which does no harm.
type average struct{ nanos atomic.Int64 }

func (a *average) usual() time.Duration { return time.Duration(a.nanos.Load()) }

func (a *average) note(took time.Duration) { a.nanos.Store(int64(a.usual() + (took-a.usual())/64)) }

// refuseLate sheds a call that waited too long before gRPC read it, and
// takes a shorter wait off the call's deadline. It runs before the call has a
// goroutine or meets an interceptor, which makes a refusal cheaper.
func (s *Server) refuseLate(ctx context.Context, info *tap.Info) (context.Context, error) {
	caller, _ := peer.FromContext(ctx)
	late, m := &caller.Addr.(remoteAddr).conn.late, s.methods[info.FullMethodName]
	deadline, ok := ctx.Deadline()
	if !ok || m == nil || m.config.Late == nil {
		late.note(forever)
		return ctx, nil
	}
	timeout := time.Until(deadline)
	late.note(timeout)
	late.method = m
	switch {
	case late.tooLateFor(timeout):
		m.config.Late(m.fullName, 1)
		return ctx, status.Shed(ctx, m.request.hasRetryMark)
	case late.waited < slightWait:
		return ctx, nil
	}
	ctx, cancel := context.WithDeadline(ctx, deadline.Add(-late.waited))
	_ = cancel // it ends with the call
	return ctx, nil
}
