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

// A report is what one Sentinel says.
type report struct {
	id, addr string // of the Sentinel
	primary  string
	epoch    int64
	// failingOver is the primary that this Sentinel is replacing, if any. Once it has
	// promoted a replica, primary is already that replica.
	failingOver string
	unreachable bool // It cannot reach primary, and so may be about to replace it.
	replicas    []instance
	sentinels   []instance // the others
}

func askSentinel(conn *connection, addr, group string) (report, error) {
	send(conn, "SENTINEL", "MYID")
	for _, subject := range []string{"MASTER", "GET-MASTER-ADDR-BY-NAME", "REPLICAS", "SENTINELS"} {
		send(conn, "SENTINEL", subject, group)
	}
	if err := conn.Flush(); err != nil {
		return report{}, err
	}
	id, err := redis.String(conn.Receive())
	if errorCode(err) == "ERR" {
		return report{}, misconfiguration("it is not a Sentinel, or older than 6.2")
	} else if err != nil {
		return report{}, err
	}
	monitored, err := redis.StringMap(conn.Receive())
	if errorCode(err) == "ERR" {
		return report{}, misconfiguration(fmt.Sprintf("it monitors no primary named %q", group))
	} else if err != nil {
		return report{}, err
	}
	primary, err := redis.Strings(conn.Receive())
	if err != nil || len(primary) != 2 {
		return report{}, errors.Join(errors.New("it names no primary"), err)
	}
	o := report{id: id, addr: addr, primary: net.JoinHostPort(primary[0], primary[1])}
	watched := instance(monitored)
	if watched.is("failover_in_progress") {
		o.failingOver = watched.addr()
	}
	// After a failover a Sentinel takes up to a second to connect, and has no run id until it has.
	linkBroke := watched.is("disconnected") && watched["runid"] != ""
	o.unreachable = watched.addr() == o.primary && (linkBroke || watched.is("s_down"))
	if o.epoch, err = strconv.ParseInt(monitored["config-epoch"], 10, 64); err != nil {
		return report{}, err
	}
	if o.replicas, err = parseInstances(conn.Receive()); err != nil {
		return report{}, err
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
func discover(reports []report, seeds []string) []string {
	var found []string
	for _, o := range reports {
		if !slices.Contains(seeds, o.addr) && len(reports) == 1 {
			found = append(found, o.addr) // No other is left to list it.
		}
		for _, other := range o.sentinels {
			isSeed := slices.Contains(seeds, other.addr()) || slices.ContainsFunc(reports, func(o report) bool {
				return o.id == other["runid"] && slices.Contains(seeds, o.addr)
			})
			if !isSeed && !slices.Contains(found, other.addr()) {
				found = append(found, other.addr())
			}
		}
	}
	return found
}

// A sentinelView is what the Sentinels said when asked at one time.
type sentinelView struct {
	asOf     time.Time
	reports  []report // one for each Sentinel that answered
	majority int      // of all Sentinels, the silent ones included
	err      error    // why one of them did not answer
}

func newSentinelView(asOf time.Time, seeds int, reports []report, err error) *sentinelView {
	v := &sentinelView{asOf: asOf, err: err}
	total := seeds
	for _, o := range reports {
		total = max(total, len(o.sentinels)+1)
		// A Sentinel that is known by two addresses still has one vote.
		if !slices.ContainsFunc(v.reports, func(counted report) bool { return counted.id == o.id }) {
			v.reports = append(v.reports, o)
		}
	}
	v.majority = total/2 + 1
	return v
}

func (v *sentinelView) votes(primary string) (votes int) {
	for _, o := range v.reports {
		if o.primary == primary {
			votes++
		}
	}
	return votes
}

func (v *sentinelView) checkQuorum() error {
	if len(v.reports) < v.majority {
		return fmt.Errorf("%d of the Sentinels answer, and it takes %d to confirm the primary", len(v.reports), v.majority)
	}
	return nil
}

// confirms returns nil if a majority names and reaches primary, and no Sentinel is replacing it.
// One is enough to object, because a manual failover needs no majority.
func (v *sentinelView) confirms(primary string) error {
	if err := v.checkQuorum(); err != nil {
		return err
	}
	var epoch int64
	reaching := 0
	for _, o := range v.reports {
		if o.primary == primary {
			epoch = max(epoch, o.epoch)
		}
		if o.primary == primary && !o.unreachable {
			reaching++
		}
	}
	for _, o := range v.reports {
		// A failover that has already promoted primary is only reconfiguring the replicas, and need not
		// stop sales.
		replacing := o.failingOver != "" && (o.failingOver == primary || o.primary != primary)
		replaced := o.primary != primary && o.epoch > epoch
		if replacing || replaced {
			return errFailingOver
		}
	}
	if reaching < v.majority {
		return errors.New("no majority of the Sentinels both names it as the primary and reaches it")
	}
	return nil
}

// roster lists the replicas of primary. It takes a majority to call one down,
// because any Sentinel that can reach a replica may promote it.
func (v *sentinelView) roster(primary string) roster {
	downVotes := map[string]int{}
	for _, o := range v.reports {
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
	r.expected = r.expected || slices.ContainsFunc(v.reports, func(o report) bool { return o.failingOver != "" })
	return r
}
