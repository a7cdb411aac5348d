package proctest

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"

	"github.com/inventoryd/inventoryd/internal/wire"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// Replica is a server process. Kill, Terminate, Logs and Pid are those of its
// latest start.
type Replica struct {
	*Process
	server Server
	addr   string
	dir    string
}

// Server describes a program that takes --listen and serves gRPC health.
type Server struct {
	Program string // a path, as Binary returns it
	Args    []string
	Env     []string
	Dial    []grpc.DialOption // for the health check of a server with TLS
}

// StartReplica starts inventoryd on a free loopback port and waits until it is
// healthy. Unless args say otherwise, it waits for no balancer when it stops.
func StartReplica(t TB, args ...string) *Replica {
	t.Helper()
	return StartServer(t, Server{Program: Binary(t, Inventoryd), Args: args})
}

// StartReplicas starts n replicas with the same arguments.
func StartReplicas(t TB, n int, args ...string) (replicas []*Replica, addrs []string) {
	t.Helper()
	for range n {
		replica := StartReplica(t, args...)
		replicas, addrs = append(replicas, replica), append(addrs, replica.Addr())
	}
	return replicas, addrs
}

// StartServer is StartReplica for any program, environment or credentials.
func StartServer(t TB, server Server) *Replica {
	t.Helper()
	r := &Replica{server: server, addr: FreeAddr(t), dir: t.TempDir()}
	r.start(t)
	return r
}

// Addr returns the replica's host and port.
func (r *Replica) Addr() string { return r.addr }

// Restart kills the replica if it still runs, and starts it again with the same
// address, folder and arguments.
func (r *Replica) Restart() {
	r.t.Helper()
	r.Kill()
	r.start(r.t)
}

func (r *Replica) start(t TB) {
	t.Helper()
	cmd := Command(t, r.server.Program, append([]string{"--listen", r.addr}, r.server.Args...)...)
	cmd.Dir = r.dir
	cmd.Env = append(append(cmd.Env, "INVENTORY_DRAIN_DELAY=0s"), r.server.Env...)
	r.Process = Start(t, cmd)
	r.WaitHealthy(r.addr, r.server.Dial...)
}

// WaitHealthy waits until the process answers SERVING on an address.
func (p *Process) WaitHealthy(addr string, options ...grpc.DialOption) {
	p.t.Helper()
	conn := Dial(p.t, []string{addr}, options...)
	defer conn.Close()
	p.WaitUntil("health on "+addr, func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		answer, _ := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
		return answer.GetStatus() == grpc_health_v1.HealthCheckResponse_SERVING
	})
}

// API returns a plain client that calls the addresses in turn.
func API(t TB, addrs ...string) inventoryv1.InventoryServiceClient {
	t.Helper()
	return inventoryv1.NewInventoryServiceClient(Dial(t, addrs))
}

// Dial returns a round-robin connection that finds a restarted replica at once.
// It is plaintext unless an option says otherwise, and closes with the test.
func Dial(t TB, addrs []string, options ...grpc.DialOption) *grpc.ClientConn {
	t.Helper()
	var state resolver.State
	for _, addr := range addrs {
		state.Addresses = append(state.Addresses, resolver.Address{Addr: addr})
	}
	replicas := manual.NewBuilderWithScheme("replicas")
	replicas.InitialState(state)
	defaults := append(wire.DialOptions(),
		grpc.WithResolvers(replicas),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"round_robin": {}}]}`),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 10 * time.Millisecond, Multiplier: 1.5, MaxDelay: 50 * time.Millisecond},
			MinConnectTimeout: waitLimit,
		}),
	)
	conn, err := grpc.NewClient("replicas:///localhost", append(defaults, options...)...)
	if err != nil {
		t.Fatalf("dial %v: %v", addrs, err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

// Raw makes a call send and receive *[]byte as it is, with no protobuf codec.
func Raw() grpc.CallOption { return grpc.ForceCodec(rawCodec{}) }

type rawCodec struct{}

func (rawCodec) Name() string { return "proto" }

func (rawCodec) Marshal(message any) ([]byte, error) { return *message.(*[]byte), nil }

func (rawCodec) Unmarshal(data []byte, message any) error {
	*message.(*[]byte) = data
	return nil
}
