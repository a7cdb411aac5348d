// Package recovery_test backs up, restores and moves catalogs with inventoryctl, on real servers.
package recovery_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/pgtest"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

// Most of a restore is spent waiting for the replicas' reports.
func TestMain(m *testing.M) { proctest.RunInParallel(m, 6) }

// rig is one deployment, and the folder in which its operator works.
type rig struct {
	*testing.T
	redis   *redistest.Server
	replica *proctest.Replica
	client  *client.Client
	shop    *client.Catalog
	dir     string
	// postgres is the URL of the database, once there is one.
	postgres string
}

func newRig(t *testing.T) *rig {
	redis := redistest.Start(t)
	r := newRigWith(t, "--redis", redis.URL())
	r.redis = redis
	return r
}

// newRigWith starts a replica with these arguments. With none, it has a private Redis.
func newRigWith(t *testing.T, args ...string) *rig {
	r := &rig{T: t, replica: proctest.StartReplica(t, args...), dir: t.TempDir()}
	r.client = must(client.New([]string{r.replica.Addr()}))(t)
	t.Cleanup(func() { r.client.Close() })
	r.shop = r.client.Catalog("shop")
	return r
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

// command prepares a program to run as the operator would.
func (r *rig) command(program string, args ...string) *exec.Cmd {
	cmd := proctest.Command(r, program, args...)
	cmd.Dir = r.dir
	path := filepath.Dir(proctest.Binary(r, proctest.Inventoryctl)) + string(os.PathListSeparator) + os.Getenv("PATH")
	cmd.Env = append(cmd.Env, "PATH="+path, "TZ=UTC", "INVENTORY_ADDR="+r.replica.Addr(), "INVENTORY_POSTGRES="+r.postgres)
	return cmd
}

func (r *rig) start(args ...string) *proctest.Process {
	return proctest.Start(r, r.command(proctest.Binary(r, proctest.Inventoryctl), args...))
}

// run runs inventoryctl with arguments that have no spaces, and checks it as wantExit does.
func (r *rig) run(line string, code int, patterns ...string) string {
	r.Helper()
	return r.wantExit(r.start(strings.Fields(line)...), code, patterns...)
}

// wantExit checks a process's exit code and what it printed, and returns that.
func (r *rig) wantExit(p *proctest.Process, code int, patterns ...string) string {
	r.Helper()
	if got := p.ExitCode(); got != code {
		r.Fatalf("got exit code %d, want %d:\n%s", got, code, p.Logs())
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(p.Logs()) {
			r.Fatalf("want %q in:\n%s", pattern, p.Logs())
		}
	}
	return p.Logs()
}

func (r *rig) addPostgres() *pgtest.Server {
	server := pgtest.Start(r)
	r.postgres = server.URL("postgres")
	return server
}

func (r *rig) info() *client.CatalogInfo {
	r.Helper()
	return must(r.shop.CheckCursor(r.Context(), ""))(r).GetCatalog()
}

func (r *rig) awaitFreeze() {
	r.Helper()
	r.replica.WaitUntil("the freeze", func() bool {
		catalogs := collect(r, r.client.ListCatalogs(r.Context()))
		return len(catalogs) > 0 && catalogs[0].GetFrozen()
	})
}
