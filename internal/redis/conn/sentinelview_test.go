package conn

import (
	"reflect"
	"slices"
	"testing"
	"time"
)

func TestSentinelViewConfirms(t *testing.T) {
	others := make([]instance, 2)
	say := func(id, primary string, epoch int64, failingOver string) report {
		return report{id: id, primary: primary, epoch: epoch, failingOver: failingOver, sentinels: others}
	}
	a, b, c := say("a", "P", 1, ""), say("b", "P", 1, ""), say("c", "P", 1, "")
	cutOff := func(o report) report {
		o.unreachable = true
		return o
	}
	for name, test := range map[string]struct {
		reports []report
		want    bool
	}{
		"all agree":                    {[]report{a, b, c}, true},
		"one is silent":                {[]report{a, b}, true},
		"two are silent":               {[]report{a}, false},
		"one cannot reach it":          {[]report{a, b, cutOff(c)}, true},
		"two cannot reach it":          {[]report{a, cutOff(b), cutOff(c)}, false},
		"one answers at two addresses": {[]report{a, a}, false},
		"one missed the last failover": {[]report{a, b, say("c", "old", 0, "")}, true},
		"two missed the last failover": {[]report{a, say("b", "old", 0, ""), say("c", "old", 0, "")}, false},
		"one has begun a failover":     {[]report{a, b, say("c", "P", 1, "P")}, false},
		"one has promoted another":     {[]report{a, b, say("c", "new", 2, "P")}, false},
		"one has finished a failover":  {[]report{a, b, say("c", "new", 2, "")}, false},
		"one is tidying up after it":   {[]report{a, b, say("c", "P", 1, "old")}, true},
	} {
		if err := newSentinelView(time.Now(), 1, test.reports, nil).confirms("P"); (err == nil) != test.want {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOnlyAMajorityCallsAReplicaDown(t *testing.T) {
	say := func(id, flags1, flags2 string) report {
		return report{id: id, primary: "P", replicas: []instance{
			{"ip": "r", "port": "1", "flags": flags1}, {"ip": "r", "port": "2", "flags": flags2},
		}}
	}
	const up, down = "slave", "s_down,slave"
	r := newSentinelView(time.Now(), 3, []report{say("a", down, down), say("b", up, down), say("c", up, up)}, nil).roster("P")
	if !r.expected || !slices.Equal(r.up, []string{"r:1"}) || !slices.Equal(r.down, []string{"r:2"}) {
		t.Errorf("got %+v", r)
	}
}

func TestParseClusterMember(t *testing.T) {
	master := []string{"master"}
	for line, want := range map[string]member{
		"id :7000@17000 master - 0 0 3 connected 0-5 9 [7->-other]": {
			id: "id", addr: "asked:7000", ipAddr: "asked:7000", primaryID: "-", flags: master, epoch: 3, slots: [][2]int{{0, 5}, {9, 9}},
		},
		"id ::1:7000@17000,,tls-port=0 slave,fail p 0 0 1 disconnected": {
			id: "id", addr: "[::1]:7000", ipAddr: "[::1]:7000", primaryID: "p", flags: []string{"slave", "fail"}, epoch: 1,
		},
		"id 127.0.0.1:7000@17000,name,shard-id=x master - 0 0 1 connected": {
			id: "id", addr: "name:7000", ipAddr: "127.0.0.1:7000", primaryID: "-", flags: master, epoch: 1,
		},
	} {
		if got, err := parseMember(line, "asked:1"); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", line, got, err)
		}
	}
	if _, err := parseMember("id :1@2 master - 0 0 1 connected 0-16384", "asked:1"); err == nil {
		t.Error("a slot out of range was accepted")
	}
}
