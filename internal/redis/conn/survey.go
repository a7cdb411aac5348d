package conn

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"
)

// An instance is a server as a Sentinel describes it.
type instance map[string]string

func (i instance) addr() string { return net.JoinHostPort(i["ip"], i["port"]) }

func (i instance) is(flag string) bool { return slices.Contains(strings.Split(i["flags"], ","), flag) }

// An opinion is what one Sentinel says.
type opinion struct {
	id, addr string // of the Sentinel
	primary  string
	epoch    int64
	// deposing is the primary that this Sentinel is replacing, if any. Once it has
	// promoted a replica, primary is already that replica.
	deposing  string
	lostTouch bool // It cannot reach primary, and so may be about to replace it.
	replicas  []instance
	sentinels []instance // the others
}

func askSentinel(conn *connection, addr, group string) (opinion, error) {
	send(conn, "SENTINEL", "MYID")
	for _, subject := range []string{"MASTER", "GET-MASTER-ADDR-BY-NAME", "REPLICAS", "SENTINELS"} {
		send(conn, "SENTINEL", subject, group)
	}
	if err := conn.Flush(); err != nil {
		return opinion{}, err
	}
	id, err := redis.String(conn.Receive())
	if errorCode(err) == "ERR" {
		return opinion{}, misconfiguration("it is not a Sentinel, or older than 6.2")
	} else if err != nil {
		return opinion{}, err
	}
	monitored, err := redis.StringMap(conn.Receive())
	if errorCode(err) == "ERR" {
		return opinion{}, misconfiguration(fmt.Sprintf("it monitors no primary named %q", group))
	} else if err != nil {
		return opinion{}, err
	}
	primary, err := redis.Strings(conn.Receive())
	if err != nil || len(primary) != 2 {
		return opinion{}, errors.Join(errors.New("it names no primary"), err)
	}
	o := opinion{id: id, addr: addr, primary: net.JoinHostPort(primary[0], primary[1])}
	watched := instance(monitored)
	if watched.is("failover_in_progress") {
		o.deposing = watched.addr()
	}
	// After a failover a Sentinel takes up to a second to connect, and has no run id until it has.
	linkBroke := watched.is("disconnected") && watched["runid"] != ""
	o.lostTouch = watched.addr() == o.primary && (linkBroke || watched.is("s_down"))
	if o.epoch, err = strconv.ParseInt(monitored["config-epoch"], 10, 64); err != nil {
		return opinion{}, err
	}
	if o.replicas, err = parseInstances(conn.Receive()); err != nil {
		return opinion{}, err
	}
	o.sentinels, err = parseInstances(conn.Receive())
	return o, err
}

func parseInstances(reply any, err error) ([]instance, error) {
	entries, err := redis.Values(reply, err)
	instances := make([]instance, len(entries))
	for i := 0; i < len(entries) && err == nil; i++ {
		instances[i], err = redis.StringMap(entries[i], nil)
	}
	return instances, err
}

// discover returns the addresses of the Sentinels that did not answer as seeds.
func discover(opinions []opinion, seeds []string) []string {
	var found []string
	for _, o := range opinions {
		if !slices.Contains(seeds, o.addr) && len(opinions) == 1 {
			found = append(found, o.addr) // No other is left to list it.
		}
		for _, other := range o.sentinels {
			isSeed := slices.Contains(seeds, other.addr()) || slices.ContainsFunc(opinions, func(o opinion) bool {
				return o.id == other["runid"] && slices.Contains(seeds, o.addr)
			})
			if !isSeed && !slices.Contains(found, other.addr()) {
				found = append(found, other.addr())
			}
		}
	}
	return found
}

// A survey is what the Sentinels said when asked at one time.
type survey struct {
	asOf     time.Time
	opinions []opinion // one for each Sentinel that answered
	majority int       // of all Sentinels, the silent ones included
	err      error     // why one of them did not answer
}

func newSurvey(asOf time.Time, seeds int, opinions []opinion, err error) *survey {
	v := &survey{asOf: asOf, err: err}
	total := seeds
	for _, o := range opinions {
		total = max(total, len(o.sentinels)+1)
		// A Sentinel that is known by two addresses still has one vote.
		if !slices.ContainsFunc(v.opinions, func(counted opinion) bool { return counted.id == o.id }) {
			v.opinions = append(v.opinions, o)
		}
	}
	v.majority = total/2 + 1
	return v
}

func (v *survey) votes(primary string) (votes int) {
	for _, o := range v.opinions {
		if o.primary == primary {
			votes++
		}
	}
	return votes
}

func (v *survey) checkQuorum() error {
	if len(v.opinions) < v.majority {
		return fmt.Errorf("%d of the Sentinels answer, and it takes %d to confirm the primary", len(v.opinions), v.majority)
	}
	return nil
}

// confirms returns nil if a majority names and reaches primary, and no Sentinel is replacing it.
// One is enough to object, because a manual failover needs no majority.
func (v *survey) confirms(primary string) error {
	if err := v.checkQuorum(); err != nil {
		return err
	}
	var epoch int64
	inTouch := 0
	for _, o := range v.opinions {
		if o.primary == primary {
			epoch = max(epoch, o.epoch)
		}
		if o.primary == primary && !o.lostTouch {
			inTouch++
		}
	}
	for _, o := range v.opinions {
		// A failover that has already promoted primary is only reconfiguring the replicas, and need not
		// stop sales.
		replacing := o.deposing != "" && (o.deposing == primary || o.primary != primary)
		replaced := o.primary != primary && o.epoch > epoch
		if replacing || replaced {
			return errFailingOver
		}
	}
	if inTouch < v.majority {
		return errors.New("no majority of the Sentinels both names it as the primary and reaches it")
	}
	return nil
}

// roster lists the replicas of primary. It takes a majority to call one down,
// because any Sentinel that can reach a replica may promote it.
func (v *survey) roster(primary string) roster {
	downVotes := map[string]int{}
	for _, o := range v.opinions {
		for _, replica := range o.replicas {
			if o.primary != primary || replica.addr() == primary {
				continue
			}
			votes := downVotes[replica.addr()]
			if replica.is("s_down") {
				votes++
			}
			downVotes[replica.addr()] = votes
		}
	}
	r := roster{asOf: v.asOf}
	for addr, votes := range downVotes {
		r.add(addr, votes >= v.majority)
	}
	// In mid-failover the old primary is not yet listed as the replica it will be.
	r.expected = r.expected || slices.ContainsFunc(v.opinions, func(o opinion) bool { return o.deposing != "" })
	return r
}
