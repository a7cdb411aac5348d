package conn_test

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

func openError(t *testing.T, url string) error {
	t.Helper()
	db, err := conn.Open(t.Context(), config(t, url))
	if err == nil {
		db.Close()
	}
	return err
}

func TestWrongKindOfServerIsNamed(t *testing.T) {
	t.Parallel()
	plain := redistest.Start(t)
	clustered := redistest.Start(t, "--cluster-enabled", "yes", "--cluster-port", redistest.Port(proctest.FreeAddr(t)))
	wantError(t, openError(t, clustered.URL()), "redis+cluster://")
	wantError(t, openError(t, "redis+cluster://"+plain.Addr()), "not part of a Cluster")
	wantError(t, openError(t, "redis+sentinel://"+plain.Addr()+"/name"), "not a Sentinel")
	wantError(t, openError(t, plain.StartReplica().URL()), "replica, not a primary")
}

func TestLoginAndDatabase(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.Do("ACL", "SETUSER", "ann", "on", ">secret@/%", "~*", "+@all")
	at := "@" + server.Addr()
	db := open(t, config(t, "redis://"+url.UserPassword("ann", "secret@/%").String()+at+"/3"))
	wantReply(t, db, "k", "1/0/")
	if server.Info("db3") == "" {
		t.Error("database 3 is empty")
	}

	// Without AUTH, Redis answers "unknown command" and quotes the arguments.
	for _, s := range []*redistest.Server{server, redistest.Start(t, "--rename-command", "AUTH", "")} {
		err := openError(t, "redis://ann:wrong-secret@"+s.Addr())
		if wantError(t, err, "password in the URL were refused"); strings.Contains(err.Error(), "secret") {
			t.Errorf("the error shows the password: %v", err)
		}
	}

	server.Do("ACL", "SETUSER", "ann", "-hincrby")
	if _, err := run(db, "k"); err == nil || errors.Is(err, conn.ErrScript) {
		t.Errorf("a missing permission gave %v, want an error that is not the script's", err)
	}
}

func TestTLSWithAPrivateAuthority(t *testing.T) {
	t.Parallel()
	authority := proctest.NewAuthority(t)
	cert, key := authority.Issue()
	addr := proctest.FreeAddr(t)
	server := redistest.Start(t, "--tls-port", redistest.Port(addr), "--tls-cert-file", cert, "--tls-key-file", key,
		"--tls-ca-cert-file", authority.CertFile)
	trusting := "rediss://" + addr + "?ca=" + url.QueryEscape(authority.CertFile)
	mutual := trusting + "&" + url.Values{"cert": {cert}, "key": {key}}.Encode()

	db := open(t, config(t, mutual))
	wantReply(t, db, "k", "1/0/")
	server.Restart()
	wantReply(t, db, "k", "2/0/")

	wantError(t, openError(t, "rediss://"+addr), "failed to verify certificate", "ca=FILE")
	wantError(t, openError(t, mutual+"&server_name=other.test"), "not other.test")
	wantError(t, openError(t, trusting), addr)
}

// The hot path is measured by what Redis is asked to do, not by a clock.
func TestLoneRedisIsAskedOnlyForTheScriptAndItsSync(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	db := open(t, config(t, server.URL()))
	wantReply(t, db, "k", "1/0/")
	server.Do("CONFIG", "RESETSTAT")
	const calls = 1000
	for range calls {
		if _, err := run(db, "k"); err != nil {
			t.Fatal(err)
		}
	}
	for _, stat := range regexp.MustCompile(`cmdstat_(\S+?):calls=\d{4,}`).FindAllStringSubmatch(server.Text("INFO", "commandstats"), -1) {
		if !slices.Contains([]string{"evalsha", "hincrby", "info", "config|get"}, stat[1]) {
			t.Errorf("%d calls caused %s", calls, stat[0])
		}
	}
	if wait := server.Info("cmdstat_wait"); wait != "" {
		t.Errorf("WAIT was sent: %s", wait)
	}
}

func TestOpenWaitsForLoading(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	// Random values, because Redis serves clients only between kilobytes of the compressed file.
	server.Do("EVAL", `for i = 1, 400 do redis.call('SET', 'key' .. i, redis.sha1hex(i) .. redis.sha1hex(-i)) end`, 0)
	server.Do("SAVE")
	dir := t.TempDir()
	if err := os.Rename(filepath.Join(server.Dir(), "dump.rdb"), filepath.Join(dir, "dump.rdb")); err != nil {
		t.Fatal(err)
	}
	// Loading takes 4 s, which is more than Open grants a Redis that is merely absent.
	addr := proctest.FreeAddr(t)
	proctest.Start(t, proctest.Command(t, redistest.Binary(t), "--bind", "127.0.0.1", "--port", redistest.Port(addr), "--dir", dir,
		"--key-load-delay", "10000", "--loading-process-events-interval-bytes", "1024")).WaitLog("Loading RDB")
	wantReply(t, open(t, relaxed(t, "redis://"+addr)), "k", "1/0/")
}

func TestTLSThroughSentinelAndCluster(t *testing.T) {
	t.Parallel()
	authority := proctest.NewAuthority(t)
	cert, key := authority.Issue()
	secured := func(addr string, more ...string) []string {
		return append(more, "--tls-port", redistest.Port(addr), "--tls-cert-file", cert, "--tls-key-file", key,
			"--tls-ca-cert-file", authority.CertFile, "--tls-auth-clients", "no", "--tls-replication", "yes")
	}
	options := "?ca=" + url.QueryEscape(authority.CertFile)

	primary, sentinel := proctest.FreeAddr(t), proctest.FreeAddr(t)
	redistest.Start(t, secured(primary)...)
	redistest.Start(t, secured(sentinel, "--sentinel")...).Do("SENTINEL", "MONITOR", "shop", "127.0.0.1", redistest.Port(primary), 1)
	wantReply(t, open(t, config(t, "rediss+sentinel://"+sentinel+"/shop"+options)), "k", "1/0/")

	addr := proctest.FreeAddr(t)
	node := redistest.Start(t, secured(addr, "--cluster-enabled", "yes", "--tls-cluster", "yes", "--cluster-announce-hostname", "localhost",
		"--cluster-port", redistest.Port(proctest.FreeAddr(t)))...)
	node.Do("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
	node.WaitUntil("the Cluster to be up", node.ClusterIsUp)
	db := open(t, config(t, "rediss+cluster://"+addr+options))
	wantReply(t, db, "k", "1/0/")
	if shard := db.Shard("k"); shard != "localhost:"+redistest.Port(addr) {
		t.Errorf("the node is reached as %s, not by its announced name", shard)
	}
}
