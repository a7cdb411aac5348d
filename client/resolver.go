package client

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/attributes"
	"google.golang.org/grpc/resolver"
)

const (
	// lookEvery is how soon a replica that was added behind a name gets calls.
	lookEvery = 10 * time.Second
	// leastGap is the time between look-ups while no replica is usable.
	leastGap = 500 * time.Millisecond
)

// dnsBuilder stands in for gRPC's resolver of names, which looks again only after a
// connection is lost, and then at most every 30 seconds.
type dnsBuilder struct{}

func (dnsBuilder) Scheme() string { return "dns" }

func (dnsBuilder) Build(target resolver.Target, conn resolver.ClientConn, options resolver.BuildOptions) (resolver.Resolver, error) {
	name := url.URL{Host: target.Endpoint()}
	if name.Hostname() == "" || net.ParseIP(name.Hostname()) != nil || net.ParseIP(name.Host) != nil {
		return resolver.Get("dns").Build(target, conn, options) // there is nothing to look up
	}
	ctx, stop := context.WithCancel(context.Background())
	w := &nameWatch{
		host: name.Hostname(), port: cmp.Or(name.Port(), "443"), dns: dnsServer(target.URL), conn: conn,
		lost: make(chan struct{}, 1), stop: stop,
	}
	go w.run(ctx)
	return w, nil
}

// dnsServer heeds a target such as dns://10.0.0.2:53/name:50051.
func dnsServer(target url.URL) *net.Resolver {
	if target.Host == "" {
		return net.DefaultResolver
	}
	server := net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), "53"))
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server)
	}}
}

// nameWatch keeps looking one name up, at a pace that the balancer sets.
type nameWatch struct {
	host, port string
	dns        *net.Resolver
	conn       resolver.ClientConn
	stop       context.CancelFunc

	lost     chan struct{}
	stranded atomic.Bool
}

type nameWatchKey struct{}

func nameWatchOf(state resolver.State) *nameWatch {
	w, _ := state.Attributes.Value(nameWatchKey{}).(*nameWatch)
	return w
}

// note tells the watch whether a usable replica has just been lost, and whether none is left.
func (w *nameWatch) note(lost, stranded bool) {
	w.stranded.Store(stranded)
	if lost {
		select {
		case w.lost <- struct{}{}:
		default:
		}
	}
}

func (w *nameWatch) run(ctx context.Context) {
	for w.stranded.Store(true); ctx.Err() == nil; {
		w.look(ctx)
		select {
		case <-ctx.Done():
		case <-time.After(leastGap):
		}
		if !w.stranded.Load() {
			select {
			case <-ctx.Done():
			case <-w.lost:
			case <-time.After(lookEvery):
			}
		}
	}
}

func (w *nameWatch) look(ctx context.Context) {
	hosts, err := w.dns.LookupHost(ctx, w.host)
	if err != nil {
		w.conn.ReportError(err)
		return
	}
	state := resolver.State{Attributes: attributes.New(nameWatchKey{}, w)}
	for _, host := range hosts {
		state.Addresses = append(state.Addresses, resolver.Address{Addr: net.JoinHostPort(host, w.port)})
	}
	_ = w.conn.UpdateState(state) // the next look-up is the cure for any error
}

// ResolveNow is ignored, because gRPC calls it without end for an address that never answers.
func (*nameWatch) ResolveNow(resolver.ResolveNowOptions) {}

func (w *nameWatch) Close() { w.stop() }
