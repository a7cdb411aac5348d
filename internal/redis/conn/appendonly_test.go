package conn_test

import (
	"testing"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

// slowToRewrite starts a Redis whose rewrites take about two seconds.
func slowToRewrite(t *testing.T, binary string, args ...string) *redistest.Server {
	server := redistest.StartBinary(t, binary, append(args, "--rdb-key-save-delay", "100000")...)
	server.Do("EVAL", `for i = 1, 20 do redis.call('SET', 'filler' .. i, i) end`, 0)
	return server
}

// endlessRewrite starts a rewrite that outlasts the test.
func endlessRewrite(t *testing.T, server *redistest.Server) {
	server.Do("EVAL", `for i = 1, 3000 do redis.call('SET', 'filler' .. i, i) end`, 0)
	server.Do("BGREWRITEAOF")
	t.Cleanup(func() { server.Do("CONFIG", "SET", "appendonly", "no") }) // It ends the fork.
}

// wantKept crashes Redis as soon as a call is acknowledged.
func wantKept(t *testing.T, server *redistest.Server, db *conn.DB) {
	t.Helper()
	runs := succeed(t, db, "k")
	server.Do("CONFIG", "REWRITE")
	server.RestartAsConfigured()
	wantStored(t, server, "k", runs)
}

func TestStartWaitsOutTheFirstRewrite(t *testing.T) {
	onUsualAndModern(t, func(t *testing.T, binary string) {
		server := slowToRewrite(t, binary, "--appendonly", "no")
		runRemedy(server, openError(t, server.URL()))
		wantKept(t, server, open(t, config(t, server.URL())))
	})
}

func TestFirstRewriteBetweenTwoChecksIsCaught(t *testing.T) {
	onUsualAndModern(t, func(t *testing.T, binary string) {
		server := slowToRewrite(t, binary)
		db := open(t, config(t, server.URL()))
		wantReply(t, db, "k", "1/0/")
		server.Do("CONFIG", "SET", "appendonly", "no")
		server.Do("CONFIG", "SET", "appendonly", "yes")
		wantKept(t, server, db)
	})
}

func TestReplicaPromotedJustAfterAFullSync(t *testing.T) {
	onUsualAndModern(t, func(t *testing.T, binary string) {
		primary := redistest.StartBinary(t, binary)
		primary.Do("EVAL", `for i = 1, 20 do redis.call('SET', 'filler' .. i, i) end`, 0)
		successor := redistest.StartBinary(t, binary, "--rdb-key-save-delay", "100000")
		db := open(t, config(t, successor.URL()))
		successor.Do("REPLICAOF", "127.0.0.1", redistest.Port(primary.Addr()))
		proctest.Eventually(t, "the full sync", func() bool { return successor.Info("master_link_status") == "up" })
		successor.Do("REPLICAOF", "NO", "ONE")
		wantKept(t, successor, db)
	})
}

func TestOrdinaryRewriteStopsNothing(t *testing.T) {
	onUsualAndModern(t, func(t *testing.T, binary string) {
		server := slowToRewrite(t, binary)
		server.Do("CONFIG", "SET", "maxmemory", "1gb")
		db := open(t, config(t, server.URL()))
		endlessRewrite(t, server)
		wantReply(t, db, "k", "1/0/")
		server.Do("CONFIG", "SET", "maxmemory", "2gb")
		server.Do("CLIENT", "KILL", "TYPE", "normal")
		succeed(t, db, "k")
	})
}

func TestStartInAnOrdinaryRewrite(t *testing.T) {
	onUsualAndModern(t, func(t *testing.T, binary string) {
		server := slowToRewrite(t, binary)
		if _, err := server.Try("WAITAOF", 0, 0, 0); err == nil {
			server.Do("CONFIG", "SET", "maxmemory", "1gb") // Now only WAITAOF can tell.
		}
		endlessRewrite(t, server)
		wantReply(t, open(t, config(t, server.URL())), "k", "1/0/")
	})
}
