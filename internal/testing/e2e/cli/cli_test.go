// Package cli_test drives inventoryctl against real servers.
package cli_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// runScript runs testdata/NAME.txtar, in which `exits CODE ARGS...` runs
// inventoryctl and checks its exit code, and `now NAME` puts the time in a variable.
func runScript(t *testing.T, name string, env ...string) {
	path := filepath.Dir(proctest.Binary(t, proctest.Inventoryctl)) + string(os.PathListSeparator) + os.Getenv("PATH")
	testscript.Run(t, testscript.Params{
		Files: []string{filepath.Join("testdata", name+".txtar")},
		Setup: func(e *testscript.Env) error {
			e.Vars = append(append(e.Vars, "PATH="+path, "TZ=UTC", proctest.QuickExit), env...)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"now": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv(args[0], time.Now().Format(time.RFC3339Nano))
			},
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				code := 0
				err := ts.Exec("inventoryctl", args[1:]...)
				if exit, ok := errors.AsType[*exec.ExitError](err); ok {
					code, err = exit.ExitCode(), nil
				}
				if ts.Check(err); strconv.Itoa(code) != args[0] {
					ts.Fatalf("the exit code is %d", code)
				}
			},
		},
	})
}

func TestCommands(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"sale", "holds", "stock", "choice", "after", "shelf", "day", "usage"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runScript(t, name, "INVENTORY_ADDR="+proctest.StartReplica(t).Addr(), "NOWHERE="+proctest.FreeAddr(t))
		})
	}
}

func TestAccess(t *testing.T) {
	t.Parallel()
	const admin, reader = "admin-0123456789abcdef", "reader-0123456789abcdef"
	tokens := filepath.Join(t.TempDir(), "tokens")
	if err := os.WriteFile(tokens, []byte(admin+" admin name=ops\n"+reader+" read\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	ca := proctest.NewAuthority(t)
	cert, key := ca.Issue()
	replica := proctest.StartServer(t, proctest.Server{
		Program: proctest.Binary(t, proctest.Inventoryd),
		Args:    []string{"--tokens-file", tokens, "--tls-cert", cert, "--tls-key", key, "--tls-client-ca", ca.CertFile},
		Dial:    []grpc.DialOption{grpc.WithTransportCredentials(credentials.NewTLS(ca.ClientConfig(ca)))},
	})
	runScript(t, "access", "INVENTORY_ADDR="+replica.Addr(), "NOWHERE="+proctest.FreeAddr(t),
		"CA="+ca.CertFile, "CERT="+cert, "KEY="+key, "ADMIN="+admin, "READER="+reader)
}

func TestRedisIsDown(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	replica := proctest.StartReplica(t, "--redis", redis.URL())
	redis.Kill()
	runScript(t, "unknown", "INVENTORY_ADDR="+replica.Addr())
}

func TestAuditFindsALostRecord(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	addr := proctest.StartReplica(t, "--redis", redis.URL()).Addr()
	output(t, addr, "init", "sneaker", "5")
	output(t, addr, "reserve", "sneaker", "--id", "order-1")
	redis.Do("HDEL", "inventory:{default}:reservations", "order-1")
	runScript(t, "audit", "INVENTORY_ADDR="+addr)
}

func inventoryctl(t *testing.T, addr string, args ...string) *exec.Cmd {
	cmd := proctest.Command(t, proctest.Binary(t, proctest.Inventoryctl), args...)
	cmd.Env = append(cmd.Env, "INVENTORY_ADDR="+addr)
	return cmd
}

func output(t *testing.T, addr string, args ...string) string {
	t.Helper()
	out, err := inventoryctl(t, addr, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("inventoryctl %q: %v\n%s", args, err, out)
	}
	return string(out)
}

func TestEveryCommandHasExamples(t *testing.T) {
	t.Parallel()
	addr := proctest.FreeAddr(t)
	commands := regexp.MustCompile(`(?m)^  ([a-z][a-z-]+)  `).FindAllStringSubmatch(output(t, addr, "--help"), -1)
	if rpcs := inventoryv1.InventoryService_ServiceDesc; len(commands) < len(rpcs.Methods)+len(rpcs.Streams) {
		t.Fatalf("found only the commands %q", commands)
	}
	for _, command := range commands {
		_, examples, _ := strings.Cut(output(t, addr, command[1], "--help"), "Examples")
		if !strings.Contains(examples, "inventoryctl "+command[1]) {
			t.Errorf("%s has no example", command[1])
		}
	}
}

func TestFollowersOutliveARestart(t *testing.T) {
	t.Parallel()
	replica := proctest.StartReplica(t, "--redis", redistest.Start(t).URL())
	addr := replica.Addr()
	output(t, addr, "init", "sneaker", "5")
	output(t, addr, "init", "hall", "--row=A=2", "--row=B=2")
	seats := proctest.Start(t, inventoryctl(t, addr, "seats", "hall", "--watch", "--json", "--timeout=1m"))
	events := proctest.Start(t, inventoryctl(t, addr, "events", "--follow", "--json", "--timeout=1m"))
	watch := proctest.Start(t, inventoryctl(t, addr, "watch", "--timeout=1m"))
	events.WaitLog("EVENT_KIND_STOCK_CREATED")
	watch.WaitLog("sneaker  total 5, available 5, held 0, sold 0")
	seats.WaitLog(`{"row":"B","seats":2,"free":[1,2]}`)

	replica.Restart()
	output(t, addr, "reserve", "sneaker=2", "hall", "--seat=B:1", "--id", "order-1")
	events.WaitLog("order-1")
	watch.WaitLog("sneaker  total 5, available 3, held 0, sold 2")
	seats.WaitLog(`{"row":"B","seats":2,"free":[2]}`)
	output(t, addr, "init", "later", "1")
	watch.WaitLog("later  total 1")
	output(t, addr, "delete-stock", "later", "--yes")
	watch.WaitLog("later  deleted")
	seats.Terminate()
	events.Terminate()
	watch.Terminate()
	if event, row := strings.Count(events.Logs(), `{"sequence":"1",`), strings.Count(seats.Logs(), `"row":"A"`); event != 1 || row != 1 {
		t.Errorf("the first event was printed %d times, and a row that did not change %d times", event, row)
	}
}

func TestStatusShowsADamagedCatalogFirst(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	addr := proctest.StartReplica(t, "--redis", redis.URL()).Addr()
	output(t, addr, "init", "sneaker", "5", "-c", "fine")
	output(t, addr, "init", "sneaker", "7", "-c", "wrecked")
	redis.Do("SET", "inventory:{wrecked}:meta", "junk")
	want := regexp.MustCompile(`\nwrecked( +-){6} +CANNOT BE READ: .+\nfine +5 .+\n\(all 2\) +5 .+ 1 not counted\n`)
	if got := output(t, addr, "status", "--over=0"); !want.MatchString(got) {
		t.Errorf("the status is\n%s", got)
	}
}

func TestSalesThatWerePrunedAreNotLeftOutUnseen(t *testing.T) {
	t.Parallel()
	addr := proctest.StartReplica(t).Addr()
	output(t, addr, "init", "sneaker", "5")
	output(t, addr, "reserve", "sneaker", "--id", "order-1")
	output(t, addr, "update-catalog", "--retention=1s", "--yes")
	proctest.Eventually(t, "the refusal", func() bool {
		out, err := inventoryctl(t, addr, "sales", "--from=-1d").CombinedOutput()
		if err == nil && !strings.Contains(string(out), "order-1") {
			t.Fatalf("the sale is missing from\n%s", out)
		}
		return err != nil && strings.Contains(string(out), "pruned")
	})
}
