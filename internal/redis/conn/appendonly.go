package conn

import (
	"errors"
	"strconv"
	"strings"
	"sync"

	"github.com/gomodule/redigo/redis"
)

var errFirstRewrite = errors.New("it is rewriting its append-only file, and a crash could empty it until that is done; selling resumes by itself")

// appendOnly tells whether a primary's append-only file is really in use.
//
// The file is not in use during its first rewrite, which follows CONFIG SET appendonly yes or a
// replica's full sync. Writes then go to a file that a restart ignores. INFO shows that rewrite
// just like an ordinary one, during which selling must go on. So a rewrite counts as ordinary only
// if nothing that starts a first rewrite has happened since the file was last in use, or if
// WAITAOF confirms a write. Redis 7.0 has no WAITAOF.
type appendOnly struct {
	scratchKey func() string

	mu       sync.Mutex
	inUseAt  history // when the file was last known to be in use
	ordinary string  // the number of a rewrite in that run of Redis that is known to be ordinary
}

// A history holds values from INFO that change with every event that can start a first rewrite.
type history struct {
	run        string
	promotion  string // empty if it has never been a replica
	configSets string
	statResets string // These reset configSets.
}

func historyOf(server info) history {
	return history{
		run:        server["run_id"],
		promotion:  strings.Trim(server["master_replid2"], "0"),
		configSets: server.parts("cmdstat_config|set")["calls"],
		statResets: server.parts("cmdstat_config|resetstat")["calls"],
	}
}

// rewriteOf returns the number of the rewrite that is running, or "". One that is
// only scheduled has none yet.
func rewriteOf(persistence info) (number string, rewriting bool) {
	if persistence["aof_rewrite_in_progress"] == "1" {
		return persistence["aof_rewrites"], true
	}
	return "", persistence["aof_rewrite_scheduled"] == "1"
}

// recheck is the cheap form of check, for each round trip. It uses the INFO persistence that the
// round trip already has, and seldom needs to ask for more.
func (a *appendOnly) recheck(conn redis.Conn, persistence info) error {
	number, rewriting := rewriteOf(persistence)
	if persistence["aof_enabled"] == "1" && (!rewriting || a.isOrdinary(number)) {
		return nil
	}
	return a.check(conn)
}

func (a *appendOnly) isOrdinary(rewrite string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return rewrite != "" && rewrite == a.ordinary
}

func (a *appendOnly) check(conn redis.Conn) error {
	server, err := parseInfo(conn.Do("INFO", "server", "persistence", "replication", "commandstats"))
	if err != nil {
		return err
	}
	if server["aof_enabled"] != "1" {
		return errors.New("its append-only file has just been turned off")
	}
	now := historyOf(server)
	number, rewriting := rewriteOf(server)
	if rewriting && !a.knownOrdinary(now, number) {
		if err := a.awaitSync(conn); err != nil {
			return err
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.inUseAt, a.ordinary = now, number
	return nil
}

// knownOrdinary reports whether the history proves that a rewrite is not a first one.
func (a *appendOnly) knownOrdinary(now history, rewrite string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	asStarted := now == history{run: now.run}
	sameRewrite := now.run == a.inUseAt.run && now.statResets == a.inUseAt.statResets && rewrite != "" && rewrite == a.ordinary
	return asStarted || sameRewrite || now == a.inUseAt
}

// awaitSync checks with WAITAOF that a write reaches the file. It first writes and deletes a key,
// because WAITAOF covers only its own connection's writes.
func (a *appendOnly) awaitSync(conn redis.Conn) error {
	key := a.scratchKey()
	send(conn, "HSET", key, "", "")
	send(conn, "DEL", key)
	synced, err := redis.Ints(conn.Do("WAITAOF", 1, 0, waitStep.Milliseconds()))
	if unlessDenied(err) != nil {
		return err
	}
	if err != nil || synced[0] == 0 {
		return errFirstRewrite
	}
	return nil
}

// scratchKey returns a key that belongs to n, unless n has no slot.
func (n *node) scratchKey() (key string) {
	for i := range 8 * slotCount {
		key = "inventory:scratch:" + strconv.Itoa(i)
		if owner, _ := n.db.topology.owner(key); owner == n {
			break
		}
	}
	return key
}
