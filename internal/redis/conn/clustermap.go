package conn

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"
)

const slotCount = 16384

// slotOf is Redis's CRC-16/XMODEM of the key, or of its {hash tag} if it has one.
func slotOf(key string) int {
	if _, rest, opened := strings.Cut(key, "{"); opened {
		if tag, _, closed := strings.Cut(rest, "}"); closed && tag != "" {
			key = tag
		}
	}
	var crc uint16
	for i := range len(key) {
		crc ^= uint16(key[i]) << 8
		for range 8 {
			crc = crc<<1 ^ crc>>15*0x1021
		}
	}
	return int(crc) % slotCount
}

// A member is one line of CLUSTER NODES.
type member struct {
	id        string
	addr      string // where to dial: its announced hostname if it has one
	ipAddr    string // how its primary lists it, unless it is a stranger there
	primaryID string
	flags     []string
	epoch     int64
	slots     [][2]int // first and last
}

func (m member) is(flag string) bool { return slices.Contains(m.flags, flag) }

// A clusterMap is the Cluster as one of its nodes sees it.
type clusterMap struct {
	asOf    time.Time
	serving bool
	epoch   int64 // of the latest change of any slot's owner
	members []member
}

// askClusterNode uses CLUSTER NODES because CLUSTER SLOTS leaves out replicas that are down.
func askClusterNode(conn *connection, addr string) (*clusterMap, error) {
	m := &clusterMap{asOf: time.Now()}
	send(conn, "CLUSTER", "INFO")
	send(conn, "CLUSTER", "NODES")
	if err := conn.Flush(); err != nil {
		return nil, err
	}
	state, err := parseInfo(conn.Receive())
	if errorCode(err) == "ERR" {
		return nil, misconfiguration("it is not part of a Cluster (" + err.Error() + "): use a redis:// URL")
	} else if err != nil {
		return nil, err
	}
	m.serving = state["cluster_state"] == "ok"
	text, err := redis.String(conn.Receive())
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(text) {
		member, err := parseMember(line, addr)
		if err != nil {
			return nil, fmt.Errorf("CLUSTER NODES line %q: %w", line, err)
		}
		if len(member.slots) > 0 {
			m.epoch = max(m.epoch, member.epoch)
		}
		if !member.is("handshake") {
			m.members = append(m.members, member)
		}
	}
	return m, nil
}

// parseMember reads "id ip:port@bus[,hostname] flags primary ping pong epoch link slots...".
func parseMember(line, asked string) (member, error) {
	const fixedFields = 8
	fields := strings.Fields(line)
	if len(fields) < fixedFields {
		return member{}, strconv.ErrSyntax
	}
	endpoint, names, _ := strings.Cut(fields[1], "@")
	m := member{id: fields[0], flags: strings.Split(fields[2], ","), primaryID: fields[3], ipAddr: completeAddr(endpoint, asked)}
	m.addr = m.ipAddr
	if names := strings.Split(names, ","); len(names) > 1 && names[1] != "" {
		_, port, _ := net.SplitHostPort(m.ipAddr)
		m.addr = net.JoinHostPort(names[1], port)
	}
	var err error
	if m.epoch, err = strconv.ParseInt(fields[6], 10, 64); err != nil {
		return m, err
	}
	for _, span := range fields[fixedFields:] {
		if strings.HasPrefix(span, "[") {
			continue // A slot in migration, which is also listed under its owner.
		}
		from, to, _ := strings.Cut(span, "-")
		first, errFirst := strconv.ParseUint(from, 10, 14)
		last, errLast := strconv.ParseUint(cmp.Or(to, from), 10, 14)
		if err := cmp.Or(errFirst, errLast); err != nil {
			return m, err
		}
		m.slots = append(m.slots, [2]int{int(first), int(last)})
	}
	return m, nil
}

// completeAddr makes an endpoint fit to dial. Redis writes IPv6 without
// brackets, and leaves out the host to mean that of the node that was asked.
func completeAddr(endpoint, asked string) string {
	colon := strings.LastIndexByte(endpoint, ':')
	host := strings.Trim(endpoint[:max(colon, 0)], "[]")
	if host == "" || host == "?" {
		host, _, _ = net.SplitHostPort(asked)
	}
	return net.JoinHostPort(host, endpoint[colon+1:])
}

func (m *clusterMap) replicasOf(primary member) []member {
	return slices.DeleteFunc(slices.Clone(m.members), func(r member) bool { return r.primaryID != primary.id })
}

// roster lists a primary's replicas. One counts as down only if it has the flag "fail", which
// needs a majority of the primaries.
func (m *clusterMap) roster(primary member) roster {
	r := roster{asOf: m.asOf, dial: map[string]string{}}
	for _, replica := range m.replicasOf(primary) {
		r.add(replica.ipAddr, replica.is("fail"))
		r.dial[replica.ipAddr] = replica.addr
	}
	return r
}
