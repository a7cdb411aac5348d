package client

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/resolver"

	"github.com/inventoryd/inventoryd/internal/batch"
)

// lookupInterval is the shortest time between two lookups of a name.
const lookupInterval = 500 * time.Millisecond

// dnsBuilder uses gRPC's DNS resolver, but starts a new one for each lookup.
//
// Left running, that resolver waits 30 seconds between lookups, and only a process-wide setting
// shortens the wait. A client whose replicas had all been replaced would reach none for that long.
type dnsBuilder struct{}

func (dnsBuilder) Scheme() string { return "dns" }

func (dnsBuilder) Build(target resolver.Target, conn resolver.ClientConn, options resolver.BuildOptions) (resolver.Resolver, error) {
	// A service config from DNS could add a retry policy that resends deletes.
	options.DisableServiceConfig = true
	ctx, stop := context.WithCancel(context.Background())
	r := &dnsResolver{target: target, conn: conn, options: options, requested: make(chan struct{}, 1), stop: stop}
	go r.run(ctx)
	return r, nil
}

type dnsResolver struct {
	target    resolver.Target
	conn      resolver.ClientConn
	options   resolver.BuildOptions
	requested chan struct{}
	stop      context.CancelFunc
}

// ResolveNow is called by gRPC whenever a connection ends or cannot be made. Replicas end each
// connection at a maximum age, which is how a replica that was added behind the name is found.
func (r *dnsResolver) ResolveNow(resolver.ResolveNowOptions) {
	select {
	case r.requested <- struct{}{}:
	default:
	}
}

func (r *dnsResolver) Close() { r.stop() }

func (r *dnsResolver) run(ctx context.Context) {
	for ctx.Err() == nil {
		if err := r.lookUp(ctx); err != nil {
			r.conn.ReportError(err) // The addresses that are already known stay in use.
			r.ResolveNow(resolver.ResolveNowOptions{})
		}
		_ = batch.Pause(ctx, lookupInterval)
		select {
		case <-r.requested:
		case <-ctx.Done():
		}
	}
}

func (r *dnsResolver) lookUp(ctx context.Context) error {
	ctx, finish := context.WithCancelCause(ctx)
	defer finish(nil)
	dns, err := resolver.Get("dns").Build(r.target, lookup{r.conn, finish}, r.options)
	if err != nil {
		return err
	}
	defer dns.Close()
	<-ctx.Done()
	if err := context.Cause(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// lookup receives one answer from gRPC's resolver, and passes it on if it has any addresses.
type lookup struct {
	resolver.ClientConn
	finish func(error)
}

func (l lookup) ReportError(err error) { l.finish(err) }

func (l lookup) UpdateState(state resolver.State) error {
	if len(state.Addresses) == 0 {
		l.finish(errors.New("no such host"))
		return nil
	}
	if len(state.Addresses) == 1 {
		// A single address may be a proxy, which would pass on the health of any one replica.
		state.ServiceConfig = l.ParseServiceConfig(withoutHealthChecks)
	}
	l.finish(l.ClientConn.UpdateState(state))
	return nil
}
