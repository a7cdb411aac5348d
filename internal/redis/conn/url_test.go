package conn

import (
	"reflect"
	"strings"
	"testing"
)

func TestParseURL(t *testing.T) {
	for url, want := range map[string]target{
		"redis://host":                   {addrs: []string{"host:6379"}},
		"redis://:p%40%2F@[::1]:7000/2":  {addrs: []string{"[::1]:7000"}, database: 2, login: credentials{password: "p@/"}},
		"redis://ann:a@b,c@host:1/":      {addrs: []string{"host:1"}, login: credentials{user: "ann", password: "a@b,c"}},
		"unix:///run/a%20b.sock":         {network: "unix", addrs: []string{"/run/a b.sock"}},
		"redis+cluster://a:1,[::1]:2,c":  {mode: modeCluster, addrs: []string{"a:1", "[::1]:2", "c:6379"}},
		"redis+sentinel://u:p@a,b:2/x/3": {mode: modeSentinel, addrs: []string{"a:26379", "b:2"}, group: "x", database: 3, login: credentials{user: "u", password: "p"}},
		"redis+sentinel://a/x?sentinel_password=s": {
			mode: modeSentinel, addrs: []string{"a:26379"}, group: "x", sentinelLogin: credentials{password: "s"},
		},
	} {
		if want.network == "" {
			want.network = "tcp"
		}
		if got, err := parseURL(url); err != nil || !reflect.DeepEqual(*got, want) {
			t.Errorf("%s: got %+v, %v; want %+v", url, got, err, want)
		}
	}
}

func TestBadURLIsRefusedWithoutItsPassword(t *testing.T) {
	for _, url := range []string{
		"", "secret", "host:6379", "http://u:secret@host", "redis://", "redis://secret@host", "redis://:secret@",
		"redis://u:secret/x@host", "redis://u:1/secret@host", "redis://u:1?secret@host", "redis://u:1#secret@host",
		"redis://u:secret%zz@host", "redis://u:secret", "redis://host:70000", "redis://a,b", "redis://host/secret",
		"redis://host?password=secret", "redis://host?ca=file", "rediss://host?ca=/no/such/file", "rediss://host?cert=only",
		"redis+sentinel://:secret@host", "redis+sentinel://u:1/secret@host/name", "redis+cluster://host/1", "unix://secret",
	} {
		if _, err := parseURL(url); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}
