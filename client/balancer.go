package client

import (
	"errors"

	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/balancer/base"
	"google.golang.org/grpc/connectivity"
	_ "google.golang.org/grpc/health" // turns on the watching of health
	"google.golang.org/grpc/resolver"
)

// leastBusy names a balancer that gives each call to the healthy replica with the
// fewest out. A catalog has only a few flights, and under round robin or a random
// choice a replica that hangs would soon hold them all.
const leastBusy = "inventoryd_least_busy"

const serviceConfig = `{"loadBalancingConfig": [{"` + leastBusy + `": {}}], "healthCheckConfig": {"serviceName": ""}}`

func init() { balancer.Register(leastBusyBuilder{}) }

type leastBusyBuilder struct{}

func (leastBusyBuilder) Name() string { return leastBusy }

func (leastBusyBuilder) Build(conn balancer.ClientConn, _ balancer.BuildOptions) balancer.Balancer {
	return &replicas{conn: conn, all: resolver.NewAddressMapV2[*replica]()}
}

// fitness ranks replicas. Calls go to the best that there are, even unhealthy ones:
// one that is draining still serves, and one that has lost Redis can say so.
type fitness int

const (
	unreachable fitness = iota
	connecting
	unhealthy
	unasked // connected, with no word on its health
	healthy
)

// replicas is one client's balancer. gRPC calls it from one goroutine at a time.
type replicas struct {
	conn balancer.ClientConn
	all  *resolver.AddressMapV2[*replica]
	// name is set where the addresses come from DNS.
	name    *nameWatch
	usable  int
	lastErr error
}

type replica struct {
	conn    balancer.SubConn
	load    load
	done    func(balancer.DoneInfo) // load.done, bound once
	fitness fitness
	listed  bool // by the resolver's latest answer
	watched bool // for health, on its present connection
}

func (b *replicas) UpdateClientConnState(update balancer.ClientConnState) error {
	addrs := update.ResolverState.Addresses
	if len(addrs) == 0 {
		b.ResolverError(errors.New("the target has no addresses"))
		return balancer.ErrBadResolverState
	}
	b.name = nameWatchOf(update.ResolverState)
	for _, r := range b.all.All() {
		r.listed = false
	}
	for _, addr := range addrs {
		if err := b.list(addr); err != nil {
			return err
		}
	}
	b.publish()
	return nil
}

func (b *replicas) list(addr resolver.Address) (err error) {
	if known, ok := b.all.Get(addr); ok {
		known.listed = true
		return nil
	}
	r := &replica{fitness: connecting, listed: true}
	r.done = r.load.done
	//nolint:staticcheck // only passing several addresses is deprecated
	r.conn, err = b.conn.NewSubConn([]resolver.Address{addr}, balancer.NewSubConnOptions{
		StateListener: func(state balancer.SubConnState) { b.connectionChanged(r, state) },
	})
	if err == nil {
		b.all.Set(addr, r)
		r.conn.Connect()
	}
	return err
}

func (b *replicas) connectionChanged(r *replica, state balancer.SubConnState) {
	r.watched = false
	switch state.ConnectivityState {
	case connectivity.Ready:
		r.fitness = unasked
	case connectivity.Idle:
		// One that was unreachable stays so while it is tried again, so that calls fail at once.
		r.fitness = min(r.fitness, connecting)
		r.conn.Connect()
	case connectivity.TransientFailure:
		r.fitness, b.lastErr = unreachable, state.ConnectionError
	default:
		return
	}
	b.publish()
}

func (b *replicas) watchHealth(r *replica) {
	r.watched = true
	r.conn.RegisterHealthListener(func(state balancer.SubConnState) {
		switch state.ConnectivityState {
		case connectivity.Ready:
			r.fitness = healthy
		case connectivity.TransientFailure:
			r.fitness = unhealthy
		default:
			return
		}
		b.publish()
	})
}

// retire drops the replicas that are no longer listed, once a listed one is as fit.
func (b *replicas) retire() {
	bestListed := connecting
	for _, r := range b.all.All() {
		if r.listed {
			bestListed = max(bestListed, r.fitness)
		}
	}
	for addr, r := range b.all.All() {
		if !r.listed && r.fitness <= bestListed {
			r.conn.Shutdown() // its calls finish first
			b.all.Delete(addr)
		}
	}
}

// publish follows every change.
func (b *replicas) publish() {
	b.retire()
	best, usable := unreachable, 0
	for _, r := range b.all.All() {
		// With one address there is no choice to make, and it may be a proxy's, whose
		// answer would be that of any one replica.
		if r.fitness == unasked && !r.watched && b.all.Len() > 1 {
			b.watchHealth(r)
		}
		best = max(best, r.fitness)
		if r.fitness > unhealthy {
			usable++
		}
	}
	if b.name != nil {
		b.name.note(usable < b.usable, usable == 0)
	}
	b.usable = usable
	b.conn.UpdateState(b.state(best))
}

func (b *replicas) state(best fitness) balancer.State {
	switch best {
	case unreachable:
		return balancer.State{ConnectivityState: connectivity.TransientFailure, Picker: base.NewErrPicker(b.lastErr)}
	case connecting:
		return balancer.State{ConnectivityState: connectivity.Connecting, Picker: base.NewErrPicker(balancer.ErrNoSubConnAvailable)}
	}
	p := new(picker)
	for _, r := range b.all.All() {
		// Health answers come one by one, and the first must not bring its replica every call.
		if r.fitness >= min(best, unasked) {
			p.ready = append(p.ready, r)
		}
	}
	return balancer.State{ConnectivityState: connectivity.Ready, Picker: p}
}

// ResolverError leaves the replicas that are known in use.
func (b *replicas) ResolverError(err error) {
	if b.all.Len() == 0 {
		b.lastErr = err
		b.publish()
	}
}

func (*replicas) UpdateSubConnState(balancer.SubConn, balancer.SubConnState) {}
func (*replicas) ExitIdle()                                                  {}
func (*replicas) Close()                                                     {}
