package client

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/attributes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"

	"github.com/inventoryd/inventoryd/internal/batch"
)

const (
	// A name is looked up every lookupInterval, and every urgentInterval while no replica is usable.
	lookupInterval = 10 * time.Second
	urgentInterval = 500 * time.Millisecond
	// probeTimeout is how long the replicas in a new answer have to show that they are healthy.
	probeTimeout = 2 * time.Second
)

// dnsBuilder uses gRPC's DNS resolver, but starts a new one for each lookup.
//
// Left running, that resolver waits 30 seconds between lookups, and only a process-wide setting
// shortens the wait. A client whose replicas had all been replaced would reach none for that long.
type dnsBuilder struct {
	config        *config
	serviceConfig string
	channel       *grpc.ClientConn // the one that it resolves for
}

func (*dnsBuilder) Scheme() string { return "dns" }

func (b *dnsBuilder) Build(target resolver.Target, conn resolver.ClientConn, options resolver.BuildOptions) (resolver.Resolver, error) {
	// A service config from DNS could add a retry policy that resends deletes.
	options.DisableServiceConfig = true
	ctx, stop := context.WithCancel(context.Background())
	r := &dnsResolver{dnsBuilder: b, target: target, conn: conn, options: options, stop: stop}
	go r.run(ctx)
	return r, nil
}

type dnsResolver struct {
	*dnsBuilder
	target  resolver.Target
	conn    resolver.ClientConn
	options resolver.BuildOptions
	stop    context.CancelFunc

	// accepted is the last answer that was taken as it was. inUse may add the addresses of a later one.
	accepted, inUse []string
	lastFailure     atomic.Pointer[time.Time]
	requested       atomic.Bool
}

// ResolveNow is called by gRPC whenever a connection ends or cannot be made. Only the first of a
// series asks for a lookup, because an address that never answers fails every second.
func (r *dnsResolver) ResolveNow(resolver.ResolveNowOptions) {
	if last := r.lastFailure.Swap(new(time.Now())); last == nil || time.Since(*last) > lookupInterval {
		r.requested.Store(true)
	}
}

func (r *dnsResolver) Close() { r.stop() }

func (r *dnsResolver) run(ctx context.Context) {
	for due := time.Now(); ctx.Err() == nil; _ = batch.Pause(ctx, urgentInterval) {
		if !r.requested.Swap(false) && time.Now().Before(due) && r.channel.GetState() == connectivity.Ready {
			continue
		}
		due = time.Now().Add(lookupInterval)
		if listed, err := r.lookUp(ctx); err != nil {
			r.conn.ReportError(err) // The addresses that are already known stay in use.
		} else {
			r.use(r.choose(ctx, listed))
		}
	}
}

// choose keeps the addresses that are no longer listed until a listed one is healthy, in case the answer is wrong.
func (r *dnsResolver) choose(ctx context.Context, listed []string) []string {
	both := slices.Compact(slices.Sorted(slices.Values(slices.Concat(listed, r.accepted))))
	if len(both) > len(listed) && !r.anyIsHealthy(ctx, listed) {
		return both
	}
	r.accepted = listed
	return listed
}

// anyIsHealthy tries some addresses on a channel of their own.
func (r *dnsResolver) anyIsHealthy(ctx context.Context, addrs []string) bool {
	list := manual.NewBuilderWithScheme(r.Scheme())
	list.InitialState(stateOf(addrs))
	probe, err := r.config.channelTo(r.target.String(), list, withHealthChecks)
	if err != nil {
		return false
	}
	defer probe.Close()
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return awaitConnection(ctx, probe) == connectivity.Ready
}

// unchecked is the attribute of an address that is not asked for its health.
type unchecked struct{}

func (r *dnsResolver) use(addrs []string) {
	if !slices.Equal(addrs, r.inUse) {
		r.inUse = addrs
		r.lastFailure.Store(nil)
	}
	state := stateOf(addrs)
	state.ServiceConfig = r.conn.ParseServiceConfig(r.serviceConfig)
	if len(addrs) == 1 {
		// A single address may be a proxy, which would pass on the health of any one replica. gRPC starts
		// health checks only as it connects, so the attribute makes it connect again once there are others.
		state.ServiceConfig = r.conn.ParseServiceConfig(withoutHealthChecks)
		state.Addresses[0].Attributes = attributes.New(unchecked{}, true)
	}
	_ = r.conn.UpdateState(state) // A channel that rejects it is not ready, which causes another lookup.
}

func stateOf(addrs []string) (state resolver.State) {
	for _, addr := range addrs {
		state.Addresses = append(state.Addresses, resolver.Address{Addr: addr})
	}
	return state
}

// lookUp returns the name's addresses, sorted.
func (r *dnsResolver) lookUp(ctx context.Context) ([]string, error) {
	l := lookup{r.conn, make(chan []string, 1), make(chan error, 1)}
	dns, err := resolver.Get("dns").Build(r.target, l, r.options)
	if err != nil {
		return nil, err
	}
	defer dns.Close()
	select {
	case addrs := <-l.found:
		return addrs, nil
	case err := <-l.failed:
		return nil, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// lookup receives one answer from gRPC's resolver.
type lookup struct {
	resolver.ClientConn
	found  chan []string
	failed chan error
}

func (l lookup) ReportError(err error) {
	select {
	case l.failed <- err:
	default:
	}
}

func (l lookup) UpdateState(state resolver.State) error {
	var addrs []string
	for _, address := range state.Addresses {
		addrs = append(addrs, address.Addr)
	}
	slices.Sort(addrs)
	if len(addrs) == 0 {
		l.ReportError(errors.New("no such host"))
	} else {
		l.found <- slices.Compact(addrs) // After a success, the resolver waits to be asked again.
	}
	return nil
}
