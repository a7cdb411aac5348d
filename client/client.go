// Package client is the Go SDK for inventoryd.
//
// Make one [Client] for a process and share it. Concurrent calls of
// [Catalog.Reserve] and [Catalog.Confirm] are folded into batches with no timer,
// so a lone call leaves at once and a crowd shares its round trips.
//
// A call that is safe to repeat is repeated, with the same id, until it has an
// answer. Every error is one of three types: a [*RefusalError] is the sale's
// answer to a cart, an [*UnknownOutcomeError] means that the call may have taken
// effect, and an [*Error] means that it has not.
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
	// open ends at Close. Batches fly under it, since they belong to no one caller.
	open     context.Context
	close    context.CancelFunc
	catalogs sync.Map // name to weak.Pointer[Catalog]
	shards   sync.Map // name to *folders
	// everyCatalog has the folders of the only shard, once a replica has said that there is just one.
	everyCatalog atomic.Pointer[folders]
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

// WithRetryFor sets for how long after its first failure a call or a stream is
// tried again, if its context lasts. The default is 30 seconds; zero means never.
func WithRetryFor(d time.Duration) Option {
	return func(c *config) { c.retryFor = d }
}

// New returns a client that spreads its calls over the healthy replicas at addrs,
// each a host:port. A single address may be any gRPC target, and stands for every
// replica that its name resolves to, now or later. New does not wait for a connection.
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
	c.open, c.close = context.WithCancel(context.Background())
	return c, nil
}

// Close ends the connections. A call that is under way fails, with an unknown
// outcome if it was sent.
func (c *Client) Close() error {
	c.close()
	return c.conn.Close()
}

// API returns the plain stub on the same connections, with no folding and no retries.
func (c *Client) API() inventoryv1.InventoryServiceClient { return c.api }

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
	// A catalog folds by itself until it is known to be on a shard, and then with that shard's others.
	// So one on a dead shard holds up none that could be served.
	own      func() *folders
	shared   atomic.Pointer[folders]
	mayShare bool // unless its name could make a whole batch fail
	offers   offerFeeds
}

// Catalog returns the handle on a catalog, which need not exist yet. The empty
// name means "default". It is cheap, and all callers share batches.
func (c *Client) Catalog(name string) *Catalog {
	known, _ := c.catalogs.Load(name)
	if pointer, ok := known.(weak.Pointer[Catalog]); ok {
		if catalog := pointer.Value(); catalog != nil {
			return catalog
		}
	}
	catalog := &Catalog{client: c, name: name, own: sync.OnceValue(c.newFolders), mayShare: inventory.CheckCatalog(name) == nil}
	// The table is weak so that a process that meets ever new catalogs does not
	// grow. Two handles made at the same instant merely fold apart.
	pointer := weak.Make(catalog)
	c.catalogs.Store(name, pointer)
	runtime.AddCleanup(catalog, func(name string) { c.catalogs.CompareAndDelete(name, pointer) }, name)
	return catalog
}

// Name returns the name that the handle was made with.
func (c *Catalog) Name() string { return c.name }
