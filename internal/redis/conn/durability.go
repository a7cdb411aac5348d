package conn

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/gomodule/redigo/redis"
)

// Durability is what must hold before a reply is acknowledged.
type Durability int

const (
	// Strict needs a Redis that syncs every write to its append-only file, and waits for any replicas.
	Strict Durability = iota
	// Replicated waits for the replicas, and always for at least one. It needs neither CONFIG nor ROLE.
	Replicated
	// Relaxed waits for nothing.
	Relaxed
)

const (
	minMajorVersion  = 7
	replicatedRemedy = "For a managed Redis, or any that relies on its replicas, start with:\n  --durability=replicated"
	relaxedRemedy    = "For a trial, or a store that is durable by other means, start with:\n  --durability=relaxed"
)

var errNotPrimary = errors.New("it is a replica, not a primary")

type setting struct{ name, want string }

// syncSettings make Redis sync a write before it answers.
var syncSettings = []setting{{"appendonly", "yes"}, {"appendfsync", "always"}, {"no-appendfsync-on-rewrite", "no"}}

// getSyncSettings is the arguments of CONFIG that read them.
var getSyncSettings = func() redis.Args {
	args := redis.Args{"GET"}
	for _, s := range syncSettings {
		args = append(args, s.name)
	}
	return args
}()

// validate checks that conn leads to a primary whose settings meet the durability.
func (n *node) validate(conn redis.Conn) error {
	// INFO and CONFIG answer even while Redis is loading its data; PING does not.
	if _, err := conn.Do("PING"); err != nil {
		return err
	}
	server, err := parseInfo(conn.Do("INFO"))
	if unlessDenied(err) != nil {
		return err
	}
	if err := n.db.checkKind(server); err != nil {
		return err
	}
	n.noteRun(server["run_id"])
	if n.db.durability == Relaxed {
		return refuse(unsafeEviction(server), "")
	}
	if err := checkInfo(server); err != nil {
		return err
	}
	if n.db.durability == Replicated {
		return refuse(unsafeEviction(server), "")
	}
	if err := checkSettings(conn, server); err != nil {
		return err
	}
	return n.appendOnly.check(conn)
}

func (db *DB) checkKind(server info) error {
	switch {
	case server["redis_mode"] == "sentinel" || server["server_mode"] == "sentinel":
		return misconfiguration("it is a Sentinel: use redis+sentinel://host:port,host:port/NAME")
	case server["cluster_enabled"] == "1" && db.target.mode != modeCluster:
		return misconfiguration("it is part of a Cluster: use redis+cluster://host:port,host:port")
	case server["role"] == "slave":
		return errNotPrimary
	}
	return nil
}

// checkInfo fails unless INFO shows the eviction policy and a supported version.
func checkInfo(server info) error {
	version := server["redis_version"]
	first, _, _ := strings.Cut(version, ".")
	major, err := strconv.Atoi(first)
	if err != nil || server["maxmemory_policy"] == "" {
		return misconfiguration("it will not tell its version and eviction policy. Allow this user the INFO command.\n" + relaxedRemedy)
	}
	if major < minMajorVersion {
		return misconfiguration(fmt.Sprintf("it is version %s. Upgrade to Redis %d or later, or Valkey.\n%s",
			version, minMajorVersion, relaxedRemedy))
	}
	return nil
}

// checkSettings fails unless Redis syncs every write and evicts no keys. The error suggests a
// durability that this Redis does meet.
func checkSettings(conn redis.Conn, server info) error {
	values, err := redis.StringMap(conn.Do("CONFIG", getSyncSettings...))
	if unlessDenied(err) != nil {
		return err
	}
	evicts := unsafeEviction(server)
	remedy := replicatedRemedy
	if server.number("connected_slaves") == 0 {
		remedy = "It lists no replica; with one, --durability=replicated would fit. " + relaxedRemedy
	}
	if len(values) < len(syncSettings) {
		return errors.Join(refuse(evicts, ""),
			misconfiguration("it will not say whether it syncs each write. If it is your own, allow this user CONFIG GET.\n"+remedy))
	}
	if len(evicts) > 0 {
		remedy = "" // No durability accepts eviction.
	}
	return refuse(append(unsafeSync(values), evicts...), remedy)
}

// An unsafeSetting is a setting whose value lets Redis lose a write.
type unsafeSetting struct {
	setting
	got string
}

func unsafeSync(values map[string]string) (unsafe []unsafeSetting) {
	for _, s := range syncSettings {
		if got := values[s.name]; got != s.want {
			unsafe = append(unsafe, unsafeSetting{s, got})
		}
	}
	return unsafe
}

func unsafeEviction(server info) []unsafeSetting {
	// No key has a TTL, so the volatile policies evict none of them.
	policy := server["maxmemory_policy"]
	if policy == "" || policy == "noeviction" || strings.HasPrefix(policy, "volatile-") {
		return nil
	}
	return []unsafeSetting{{setting{"maxmemory-policy", "noeviction"}, policy}}
}

// refuse returns an error that names the unsafe settings and how to fix them, or nil if there are
// none.
func refuse(unsafe []unsafeSetting, remedy string) error {
	if len(unsafe) == 0 {
		return nil
	}
	var found, fixes []string
	for _, f := range unsafe {
		found = append(found, f.name+" is "+f.got)
		fixes = append(fixes, f.name+" "+f.want)
	}
	return misconfiguration(strings.TrimSpace(fmt.Sprintf("it can forget acknowledged sales (%s). Run this on it and on its replicas, "+
		"and put the same in redis.conf or your provider's settings:\n  redis-cli CONFIG SET %s\n%s",
		strings.Join(found, ", "), strings.Join(fixes, " "), remedy)))
}
