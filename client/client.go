// Package client is the Go SDK for inventoryd.
//
// Make one [Client] for a process and share it. Concurrent calls of [Catalog.Reserve] and
// [Catalog.Confirm] are sent together in batches. There is no timer: a single call is sent at
// once, and calls that arrive meanwhile share the next batch.
//
// A call that is safe to retry is retried with the same id until it has an answer. Every error is
// one of three types. A [*RefusalError] means that the sale refused the cart, an
// [*UnknownOutcomeError] means that the call may have taken effect, and an [*Error] means that it
// did not.
package client

import (
	"context"
	"crypto/tls"
	"errors"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/internal/inventory"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// Client is a connection to one or more replicas. It is safe for concurrent use.
type Client struct {
	config
	conn *channels
	api  inventoryv1.InventoryServiceClient
	// lifetime is cancelled by Close. Batches are sent with it, because they belong to no single
	// caller.
	lifetime context.Context
	close    context.CancelFunc
	catalogs sync.Map // by name; each value is a weak.Pointer[Catalog]
	shards   sync.Map // by name; each value is a *batchers
	// everyCatalog holds the batchers that all catalogs share, once a replica has said that there is
	// only one shard.
	everyCatalog atomic.Pointer[batchers]
}

type config struct {
	token          string
	transport      credentials.TransportCredentials
	dial           []grpc.DialOption
	attemptTimeout time.Duration
	retryFor       time.Duration
}

// Option is a setting for [New].
type Option func(*config)

// WithToken sends a bearer token with every call. Without [WithTLS] it travels
// in the clear.
func WithToken(token string) Option {
	return func(c *config) { c.token = token }
}

// WithTLS encrypts the connections. A nil config trusts the system's roots; one
// with a certificate gives mutual TLS.
func WithTLS(settings *tls.Config) Option {
	return func(c *config) { c.transport = credentials.NewTLS(settings) }
}

// WithDialOptions adds gRPC options, such as interceptors, after the SDK's own.
func WithDialOptions(options ...grpc.DialOption) Option {
	return func(c *config) { c.dial = append(c.dial, options...) }
}

// WithAttemptTimeout sets how long a replica has to answer before the call is
// sent again. The default is 5 seconds.
func WithAttemptTimeout(d time.Duration) Option {
	return func(c *config) { c.attemptTimeout = d }
}

// WithRetryFor sets how long a call or a stream is retried after its first failure, unless its
// context ends sooner. The default is 30 seconds, and zero turns retries off.
func WithRetryFor(d time.Duration) Option {
	return func(c *config) { c.retryFor = d }
}

// New returns a client that spreads its calls over the healthy replicas at addrs, each a
// host:port. A single address may be any gRPC target. If it is a DNS name, the client uses every
// replica behind it, including those added later. New does not wait for a connection.
func New(addrs []string, options ...Option) (*Client, error) {
	c := &Client{config: config{
		transport:      insecure.NewCredentials(),
		attemptTimeout: 5 * time.Second,
		retryFor:       30 * time.Second,
	}}
	for _, option := range options {
		option(&c.config)
	}
	switch {
	case c.attemptTimeout <= 0:
		return nil, errors.New("the attempt timeout must be positive")
	case strings.ContainsFunc(c.token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, errors.New("the token must be printable ASCII with no spaces or line ends")
	}
	var err error
	if c.conn, err = c.connect(addrs); err != nil {
		return nil, err
	}
	c.api = inventoryv1.NewInventoryServiceClient(c.conn)
	c.lifetime, c.close = context.WithCancel(context.Background())
	return c, nil
}

// Close ends the connections. A call that is under way fails, with an unknown
// outcome if it was sent.
func (c *Client) Close() error {
	c.close()
	return c.conn.Close()
}

// Ping returns nil if any replica can be reached, healthy or not, and fails at
// once if none can. It is for programs that would rather stop than wait.
func (c *Client) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.attemptTimeout)
	defer cancel()
	_, err := grpc_health_v1.NewHealthClient(c.conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
	if code := status.Code(err); code == codes.Unavailable || code == codes.DeadlineExceeded || code == codes.Canceled {
		return fromStatus(err)
	}
	return nil
}

// Catalog is a handle on one catalog. It is safe for concurrent use.
type Catalog struct {
	client *Client
	name   string
	// A catalog uses its own batchers until an answer names its shard, and then that shard's shared
	// ones. This keeps a catalog on a dead shard from delaying catalogs on other shards.
	own    func() *batchers
	shared atomic.Pointer[batchers]
	// mayShare is false for an invalid name, which could make a whole batch fail.
	mayShare bool
	offers   offerFeeds
}

// Catalog returns the handle on a catalog, which need not exist yet. The empty name means
// "default". The call is cheap, so there is no need to keep the handle.
func (c *Client) Catalog(name string) *Catalog {
	known, _ := c.catalogs.Load(name)
	if pointer, ok := known.(weak.Pointer[Catalog]); ok {
		if catalog := pointer.Value(); catalog != nil {
			return catalog
		}
	}
	catalog := &Catalog{client: c, name: name, own: sync.OnceValue(c.newBatchers), mayShare: inventory.CheckCatalog(name) == nil}
	// The table holds weak pointers, so that it does not grow in a process that keeps using new
	// catalogs. If two handles are made at the same instant, they only batch separately.
	pointer := weak.Make(catalog)
	c.catalogs.Store(name, pointer)
	runtime.AddCleanup(catalog, func(name string) { c.catalogs.CompareAndDelete(name, pointer) }, name)
	return catalog
}

// Name returns the name that the handle was made with.
func (c *Catalog) Name() string { return c.name }
