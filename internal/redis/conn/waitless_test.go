package conn_test

import (
	"testing"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

func wantRefusalOfWait(t *testing.T, err error) {
	t.Helper()
	wantError(t, err, "refuses WAIT", "+wait", "rename-command", "\n  --durability=relaxed")
}

func TestReplicasWithoutWaitAreRefusedAtStart(t *testing.T) {
	t.Parallel()
	denied := func(url string, primary *redistest.Server) string {
		primary.Do("ACL", "SETUSER", "managed", "+config", "-wait")
		return url
	}
	for name, start := range map[string]func(t *testing.T) string{
		"denied": func(t *testing.T) string {
			primary := redistest.Start(t)
			primary.StartReplica()
			return denied(primary.URL(), primary)
		},
		"renamed": func(t *testing.T) string {
			primary := redistest.Start(t, "--rename-command", "WAIT", "")
			primary.Do("ACL", "SETUSER", "managed", "+config")
			redistest.Start(t, "--replicaof", "127.0.0.1", redistest.Port(primary.Addr()))
			primary.WaitUntil("a replica", func() bool { return primary.OnlineReplicas() == 1 })
			return primary.URL()
		},
		"sentinel": func(t *testing.T) string {
			group := redistest.StartGroup(t, redistest.Binary(t), 1)
			return denied(group.URL(), group.Members[0].Server)
		},
		"one shard of a cluster": func(t *testing.T) string {
			cluster := redistest.StartCluster(t, redistest.Binary(t), 0, 1)
			cluster.Shards[0][0].Do("ACL", "SETUSER", "managed", "+config")
			return denied(cluster.URL(), cluster.Shards[1][0])
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := start(t)
			wantRefusalOfWait(t, openError(t, redistest.Managed(url)))
			_, err := conn.Open(t.Context(), replicated(t, url))
			wantRefusalOfWait(t, err)
			wantReply(t, open(t, relaxed(t, redistest.Managed(url))), "k", "1/0/")
		})
	}
}

func TestWaitThatIsMissedLaterFailsHealthAndRunsNothing(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	allow := func(rule string) { primary.Do("ACL", "SETUSER", "managed", "+config", rule) }
	allow("-wait")
	db := open(t, config(t, redistest.Managed(primary.URL())))
	wantReply(t, db, "k", "1/0/") // A lone Redis needs no WAIT.

	wantStopped := func() {
		t.Helper()
		_, err := run(db, "refused")
		if wantRefusalOfWait(t, err); primary.Do("EXISTS", "refused") != int64(0) {
			t.Error("a call that could not be acknowledged was run")
		}
	}
	awaitHealth := func(healthy bool) {
		t.Helper()
		proctest.Eventually(t, "health to change", func() bool { return db.Health() == nil == healthy })
	}
	replica := primary.StartReplica()
	awaitHealth(false)
	wantRefusalOfWait(t, db.Health())
	wantStopped()

	allow("+wait")
	awaitHealth(true)
	wantStored(t, replica, "k", succeed(t, db, "k"))

	// The call that meets the refusal first has run, but the next has not.
	allow("-wait")
	_, err := run(db, "k")
	wantRefusalOfWait(t, err)
	wantStopped()
	awaitHealth(false)
}
