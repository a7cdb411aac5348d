package conn_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

func TestOneSentinelLeadsToTheOthers(t *testing.T) {
	t.Parallel()
	group := redistest.StartGroup(t, redistest.Binary(t), 2)
	first := group.Sentinels[0]
	wantError(t, openError(t, "redis+sentinel://"+first.Addr()+"/typo"), `no primary named "typo"`)
	wantError(t, openError(t, first.URL()), "it is a Sentinel")

	db := open(t, config(t, "redis+sentinel://localhost:"+redistest.Port(first.Addr())+"/"+redistest.GroupName))
	wantReply(t, db, "k", "1/1/")
	first.Freeze()
	old := group.Primary()
	old.Kill()
	runs := succeed(t, db, "k")
	for _, survivor := range group.Others(old) {
		wantStored(t, survivor.Server, "k", runs)
	}
}

func TestNewConnectionNeedsAMajorityOfSentinels(t *testing.T) {
	t.Parallel()
	group := redistest.StartGroup(t, redistest.Binary(t), 1)
	running := open(t, config(t, group.URL()))
	wantReply(t, running, "k", "1/1/")
	group.Sentinels[0].Kill()
	group.Sentinels[1].Kill()

	// A running process goes on: while every replica confirms its writes, none can have been promoted.
	wantReply(t, running, "k", "2/1/")
	late := open(t, config(t, group.URL()))
	_, err := run(late, "k")
	wantError(t, err, "1 of the Sentinels answer")
	wantError(t, late.Health(), "1 of the Sentinels answer")

	group.Sentinels[0].Restart()
	succeed(t, late, "other")
	wantStored(t, group.Members[0].Server, "k", "2") // The refused call did not run.
}

func TestSentinelRemembersAbsentReplicas(t *testing.T) {
	t.Parallel()
	group := redistest.StartGroup(t, redistest.Binary(t), 1)
	primary, replica := group.Members[0], group.Members[1]
	replica.Kill()
	primary.Restart()
	db := open(t, config(t, group.URL()))
	fail(t, db, "k", "no replica online")
	if primary.Do("EXISTS", "k") != int64(0) {
		t.Error("a script ran with no replica")
	}
	replica.Restart()
	wantStored(t, replica.Server, "k", succeed(t, db, "k"))
}

func TestSentinelLogins(t *testing.T) {
	t.Parallel()
	group := redistest.StartGroup(t, redistest.Binary(t), 0)
	group.Members[0].Do("ACL", "SETUSER", "ann", "on", ">data", "~*", "+@all")
	url := "redis+sentinel://ann:data@" + group.URL()[len("redis+sentinel://"):]
	wantReply(t, open(t, config(t, url)), "k", "1/0/")

	for _, s := range group.Sentinels {
		s.Do("ACL", "SETUSER", "ann", "on", ">data", "+@all")
		s.Do("ACL", "SETUSER", "watcher", "on", ">own", "+sentinel")
		s.Do("ACL", "SETUSER", "default", "off")
	}
	wantReply(t, open(t, config(t, url)), "k", "2/0/")
	wantReply(t, open(t, config(t, url+"?sentinel_user=watcher&sentinel_password=own")), "k", "3/0/")
	wantError(t, openError(t, group.URL()), "NOAUTH", "sentinel_password")
}

// The old primary takes writes for seconds after a manual failover. None may be acknowledged.
func TestManualFailoverLosesNothing(t *testing.T) {
	t.Parallel()
	group := redistest.StartGroup(t, redistest.Binary(t), 2)
	old := group.Primary()
	db := open(t, config(t, group.URL()))
	echo := conn.NewScript(`redis.call('HSET', KEYS[1], ARGV[2], '') return ''`)
	var acknowledged []string
	group.Failover()
	deadline := time.Now().Add(time.Minute)
	for next, after := 0, 0; after < 100; next++ {
		if time.Now().After(deadline) {
			t.Fatalf("after a minute, only %d writes have followed the failover", after)
		}
		calls := []conn.Call{{Script: echo, Keys: []string{"k"}, Arg: fmt.Append(nil, next)}}
		if db.Run(calls); calls[0].Err != nil {
			succeed(t, db, "other")
			continue
		}
		acknowledged = append(acknowledged, fmt.Sprint(next))
		if next%10 == 0 && group.Primary() != old {
			after += 10
		}
	}
	stored, _ := redis.StringMap(group.Primary().Do("HGETALL", "k"), nil)
	for _, id := range acknowledged {
		if _, kept := stored[id]; !kept {
			t.Fatalf("write %s of %d was acknowledged and lost", id, len(acknowledged))
		}
	}
}

func TestSentinelsThatLoseThePrimaryDoNotConfirmIt(t *testing.T) {
	t.Parallel()
	group := redistest.StartGroup(t, redistest.Binary(t), 0)
	for _, s := range group.Sentinels {
		// A quorum that cannot be met keeps a failover from being the reason.
		s.Do("SENTINEL", "SET", redistest.GroupName, "quorum", 9)
	}
	heal := group.Members[0].Proxy.Isolate()
	for _, s := range group.Sentinels {
		s.WaitLog("+sdown master")
	}
	db := open(t, config(t, group.URL()))
	_, err := run(db, "k")
	wantError(t, err, "both names it as the primary and reaches it")
	heal()
	succeed(t, db, "k")
}
