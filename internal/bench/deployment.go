package bench

import (
	"crypto/rand"
	"errors"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gomodule/redigo/redis"
	"github.com/prometheus/procfs"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

const rivalPackage = "internal/bench/cmd/rival"

// candidate is a server program to measure: inventoryd or a rival.
type candidate struct {
	name    string
	program string
	args    []string
}

// setup is how a deployment differs from one replica with default settings on one
// Redis with appendfsync always.
type setup struct {
	replicas      int // zero means one
	redisReplicas int
	// secured turns on tokens, TLS and metrics.
	secured bool
	// profiled serves pprof, which comes with metrics.
	profiled bool
	// noRewrite keeps Redis from rewriting its AOF.
	noRewrite bool
	proxy     proxy
	// withHTTP serves JSON too, and overHTTP also sends the client's Reserve and Confirm that way.
	// Both take one replica, with no proxy or TLS.
	withHTTP, overHTTP bool
}

// deployment is a running Redis, servers and client. They stop when their scope ends.
type deployment struct {
	redis   *redistest.Server
	servers []*proctest.Replica
	client  *client.Client
	http    httpConn
	metrics string // host:port, if served
}

func startDeployment(s *scope, target candidate, how setup) *deployment {
	dep := &deployment{redis: startRedis(s, how)}
	server := proctest.Server{Program: target.program, Args: append([]string{"--redis", dep.redis.URL()}, target.args...)}
	var options []client.Option
	if how.secured {
		options = secure(s, &server)
	}
	if how.overHTTP || how.withHTTP {
		dep.http = serveHTTP(s, &server)
	}
	if how.overHTTP {
		options = append(options, dep.http.forCheckouts())
	}
	if how.secured || how.profiled {
		dep.metrics = proctest.FreeAddr(s)
		server.Args = append(server.Args, "--metrics-listen", dep.metrics)
	}
	var addrs []string
	for range max(how.replicas, 1) {
		replica := proctest.StartServer(s, server)
		dep.servers, addrs = append(dep.servers, replica), append(addrs, replica.Addr())
	}
	if how.proxy != nil {
		bind := proctest.FreeAddr(s)
		how.proxy(s, bind, addrs).WaitHealthy(bind)
		// A proxy serves each connection on one thread, which would be the bottleneck. Two names for its
		// address make two connections.
		addrs = []string{bind, strings.Replace(bind, "127.0.0.1", "localhost", 1)}
	}
	var err error
	dep.client, err = client.New(addrs, options...)
	s.check(err)
	s.Cleanup(func() { dep.client.Close() })
	return dep
}

func startRedis(s *scope, how setup) *redistest.Server {
	var args []string
	if how.noRewrite {
		args = []string{"--auto-aof-rewrite-percentage", "0"}
	}
	// This ends a rewrite in progress, whose process would outlive a kill and run on
	// into the next candidate's round.
	endRewrite := func(server *redistest.Server) {
		s.Cleanup(func() { _, _ = server.Try("CONFIG", "SET", "appendonly", "no") })
	}
	primary := redistest.Start(s, args...)
	endRewrite(primary)
	for range how.redisReplicas {
		endRewrite(primary.StartReplica(args...))
	}
	return primary
}

// secure gives a server TLS and a token, and returns the options to reach it.
func secure(s *scope, server *proctest.Server) []client.Option {
	authority, token := proctest.NewAuthority(s), rand.Text()
	cert, key := authority.Issue()
	tokens := filepath.Join(s.TempDir(), "tokens")
	s.check(os.WriteFile(tokens, []byte(token+" admin\n"), 0o600))
	server.Args = append(server.Args, "--tokens-file", tokens, "--tls-cert", cert, "--tls-key", key)
	server.Dial = []grpc.DialOption{grpc.WithTransportCredentials(credentials.NewTLS(authority.ClientConfig(nil)))}
	return []client.Option{client.WithToken(token), client.WithTLS(authority.ClientConfig(nil))}
}

// redisInfo returns the fields of INFO, and the bytes that the connections hold at
// the same instant. INFO's own figure for those lags by up to a second.
func redisInfo(s *scope, server *redistest.Server) (fields map[string]string, clientBytes float64) {
	conn, err := redis.DialURL(server.URL())
	s.check(err)
	defer conn.Close()
	s.check(errors.Join(conn.Send("INFO"), conn.Send("CLIENT", "LIST", "TYPE", "normal")))
	replies, err := redis.Strings(conn.Do(""))
	s.check(err)
	fields = map[string]string{}
	for line := range strings.Lines(replies[0]) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		fields[name] = value
	}
	for word := range strings.FieldsSeq(replies[1]) {
		if value, ok := strings.CutPrefix(word, "tot-mem="); ok {
			clientBytes += s.number(value)
		}
	}
	return fields, clientBytes
}

func (s *scope) number(text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	s.check(err)
	return value
}

// usage is what a deployment has consumed so far, in seconds of CPU and in bytes.
type usage struct{ serverCPU, redisCPU, generatorCPU, redisMemory float64 }

func (dep *deployment) usage(s *scope) usage {
	info, clientBytes := redisInfo(s, dep.redis)
	number := func(name string) float64 { return s.number(info[name]) }
	u := usage{
		generatorCPU: processCPU(os.Getpid()),
		redisCPU:     number("used_cpu_user") + number("used_cpu_sys"),
		// Buffers are left out, because they grow with the traffic and not with the data.
		redisMemory: number("used_memory") - clientBytes - number("mem_aof_buffer") - number("mem_total_replication_buffers"),
	}
	for _, server := range dep.servers {
		u.serverCPU += processCPU(server.Pid())
	}
	return u
}

// processCPU is NaN on a system without /proc.
func processCPU(pid int) float64 {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return math.NaN()
	}
	stat, err := process.Stat()
	if err != nil {
		return math.NaN()
	}
	return stat.CPUTime()
}
