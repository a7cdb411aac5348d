package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/connectivity"
	_ "google.golang.org/grpc/health" // The import enables client-side health checks.
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"

	"github.com/inventoryd/inventoryd/internal/wire"
)

// These are gRPC service configs.
const (
	balancing           = `"loadBalancingConfig": [{"` + leastBusy + `": {}}]`
	withHealthChecks    = `{` + balancing + `, "healthCheckConfig": {"serviceName": ""}}`
	withoutHealthChecks = `{` + balancing + `}`
)

// channels sends calls to the healthy replicas or, while there are none, to any replica.
//
// gRPC alone would fail those calls with "health check failed". But a replica that is draining
// still serves, and one that has lost Redis can tell the caller so.
type channels struct {
	healthy *grpc.ClientConn
	// fallback has no health checks. It opens no connection until it is first used.
	fallback *grpc.ClientConn
}

func (c *channels) choose(ctx context.Context) *grpc.ClientConn {
	if awaitConnection(ctx, c.healthy) == connectivity.TransientFailure {
		return c.fallback
	}
	return c.healthy
}

// awaitConnection returns a channel's state once it has connected or failed to, or ctx has ended.
func awaitConnection(ctx context.Context, channel *grpc.ClientConn) connectivity.State {
	state := channel.GetState()
	for state == connectivity.Idle || state == connectivity.Connecting {
		channel.Connect()
		if !channel.WaitForStateChange(ctx, state) {
			break
		}
		state = channel.GetState()
	}
	return state
}

func (c *channels) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	return c.choose(ctx).Invoke(ctx, method, request, response, options...)
}

func (c *channels) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	return c.choose(ctx).NewStream(ctx, desc, method, options...)
}

func (c *channels) Close() error { return errors.Join(c.healthy.Close(), c.fallback.Close()) }

func (c *config) connect(addrs []string) (*channels, error) {
	healthy, err := c.newChannel(addrs, withHealthChecks)
	if err != nil {
		return nil, err
	}
	fallback, err := c.newChannel(addrs, withoutHealthChecks)
	if err != nil {
		return nil, errors.Join(err, healthy.Close())
	}
	return &channels{healthy, fallback}, nil
}

func (c *config) newChannel(addrs []string, serviceConfig string) (_ *grpc.ClientConn, err error) {
	switch {
	case len(addrs) == 0 || slices.Contains(addrs, ""):
		return nil, errors.New("an address is missing: give host:port")
	case len(addrs) == 1 && strings.HasPrefix(addrs[0], "http") && strings.Contains(addrs[0], "://"):
		return nil, errors.New("an address is host:port, not an HTTP URL")
	case len(addrs) == 1 && !strings.Contains(addrs[0], ":"):
		// gRPC would try port 443, where inventoryd seldom is.
		return nil, fmt.Errorf("the address %q has no port: give host:port", addrs[0])
	case len(addrs) == 1:
		dns := &dnsBuilder{config: c, serviceConfig: serviceConfig}
		dns.channel, err = c.channelTo(addrs[0], dns, serviceConfig)
		return dns.channel, err
	}
	var state resolver.State
	for _, addr := range addrs {
		if _, _, err := net.SplitHostPort(addr); err != nil {
			return nil, fmt.Errorf("each of several addresses must be host:port: %w", err)
		}
		// ServerName makes TLS verify each replica against its own name.
		state.Addresses = append(state.Addresses, resolver.Address{Addr: addr, ServerName: addr})
	}
	list := manual.NewBuilderWithScheme("replicas")
	list.InitialState(state)
	return c.channelTo("replicas:///"+addrs[0], list, serviceConfig)
}

func (c *config) channelTo(target string, builder resolver.Builder, serviceConfig string) (*grpc.ClientConn, error) {
	options := append(c.dialOptions(), grpc.WithResolvers(builder), grpc.WithDefaultServiceConfig(serviceConfig))
	return grpc.NewClient(target, append(options, c.dial...)...)
}

func (c *config) dialOptions() []grpc.DialOption {
	options := append(wire.DialOptions(),
		grpc.WithTransportCredentials(c.transport),
		// gRPC's own backoff grows to two minutes, which is longer than many a sale.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 5 * time.Second,
		}),
		// Only a ping tells a quiet stream from one whose replica has vanished.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
	)
	if c.token != "" {
		options = append(options, grpc.WithPerRPCCredentials(bearer{"authorization": "Bearer " + c.token}))
	}
	return options
}

type bearer map[string]string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return b, nil
}

func (bearer) RequireTransportSecurity() bool { return false }
