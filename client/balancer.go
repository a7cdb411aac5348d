package client

import (
	"cmp"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/balancer/base"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// leastBusy names a policy that gives each call to the replica with the fewest in flight.
//
// gRPC's least_request compares only a few random picks, and so now and then chooses a replica that
// hangs. At a thousand batches a second, that replica would soon hold every caller.
const leastBusy = "inventoryd_least_busy"

// refusalCountsFor is how long a refused call still counts as in flight. A replica that refuses
// at once would otherwise look the least busy.
const refusalCountsFor = 250 * time.Millisecond

func init() { balancer.Register(leastBusyBuilder{}) }

type leastBusyBuilder struct{}

func (leastBusyBuilder) Name() string { return leastBusy }

// Build leaves connections and health checks to gRPC's base balancer.
func (leastBusyBuilder) Build(conn balancer.ClientConn, options balancer.BuildOptions) balancer.Balancer {
	return base.NewBalancerBuilder(leastBusy, &pickerBuilder{}, base.Config{HealthCheck: true}).Build(conn, options)
}

type replica struct {
	conn       balancer.SubConn
	inFlight   atomic.Int64
	lastAnswer atomic.Int64 // in Unix nanoseconds
}

func (r *replica) done(info balancer.DoneInfo) {
	switch status.Code(info.Err) {
	case codes.Unavailable, codes.ResourceExhausted:
		time.AfterFunc(refusalCountsFor, func() { r.inFlight.Add(-1) })
		return
	case codes.OK:
		r.lastAnswer.Store(time.Now().UnixNano())
	default:
	}
	r.inFlight.Add(-1)
}

// isBetterThan prefers, of two that are equally busy, the one that answered last, since the other may hang.
func (r *replica) isBetterThan(other *replica) bool {
	own, others := r.inFlight.Load(), other.inFlight.Load()
	return own < others || own == others && own > 0 && r.lastAnswer.Load() > other.lastAnswer.Load()
}

// pickerBuilder carries each replica's counts over from one picker to the next.
type pickerBuilder struct{ known map[balancer.SubConn]*replica }

func (b *pickerBuilder) Build(info base.PickerBuildInfo) balancer.Picker {
	p, known := &picker{}, map[balancer.SubConn]*replica{}
	for conn := range info.ReadySCs {
		known[conn] = cmp.Or(b.known[conn], &replica{conn: conn})
		p.ready = append(p.ready, known[conn])
	}
	b.known = known
	if len(known) == 0 {
		return base.NewErrPicker(balancer.ErrNoSubConnAvailable)
	}
	return p
}

type picker struct {
	ready []*replica
	turn  atomic.Uint64 // Idle replicas take turns.
}

func (p *picker) Pick(balancer.PickInfo) (balancer.PickResult, error) {
	var best *replica
	turn, n := p.turn.Add(1), uint64(len(p.ready))
	for i := range n {
		if r := p.ready[(turn+i)%n]; best == nil || r.isBetterThan(best) {
			best = r
		}
	}
	best.inFlight.Add(1)
	return balancer.PickResult{SubConn: best.conn, Done: best.done}, nil
}
