package gate

import (
	"context"
	"math"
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
	// shedding is set from a refusal until the connection has caught up.
	shedding bool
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

// tooLateFor lets a burst wait for half of its time. A backlog that outlasts that will not clear
// by itself, and keeping it so long would only leave every call too little time for Redis.
func (l *lateness) tooLateFor(timeout time.Duration) bool {
	l.shedding = l.waited >= slightWait && (l.shedding || l.waited >= timeout/2)
	return l.shedding && l.waited >= timeout/8
}

// tooLateForAll reports whether each of the recent calls would be shed if it came now.
func (l *lateness) tooLateForAll() bool { return l.tooLateFor(max(l.longest, l.before)) }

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
