//go:build interop

// Package console_test runs the scripts in browser/, which drive the console in Chromium, against real servers.
// `make interop` installs what they need.
package console_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

// tokens has the role and catalogs of each name. browser/harness.js makes the same tokens from the names.
var tokens = map[string]string{
	"operations": "admin",
	"manager":    "staff",
	"support":    "reserve",
	"display":    "counts",
	"newcomer":   "staff newcomer",
}

// site is a replica that serves the console.
type site struct {
	*proctest.Replica
	url string
}

func startSite(t *testing.T, args ...string) site {
	addr := proctest.FreeAddr(t)
	args = append(args, "--http-listen", addr, "--redis", redistest.Start(t).URL())
	return site{proctest.StartReplica(t, args...), "http://" + addr + "/"}
}

// script prepares one of the scripts in browser/.
func (s site) script(t *testing.T, name string, args ...string) *exec.Cmd {
	path, err := filepath.Abs(filepath.Join("browser", name))
	must(t, err)
	cmd := proctest.Command(t, "node", append([]string{"--test-reporter=spec", path}, args...)...)
	cmd.Env = append(cmd.Env, "CONSOLE_URL="+s.url)
	return cmd
}

func (s site) run(t *testing.T, name string, args ...string) {
	t.Helper()
	cmd := s.script(t, name, args...)
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	must(t, cmd.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestInChromium(t *testing.T) {
	var lines strings.Builder
	for name, grant := range tokens {
		fmt.Fprintf(&lines, "secret-token-of-%s %s name=%s\n", name, grant, name)
	}
	file := filepath.Join(t.TempDir(), "tokens")
	must(t, os.WriteFile(file, []byte(lines.String()), 0o600))
	scripts, err := filepath.Glob("browser/*.test.js")
	if len(scripts) == 0 {
		t.Fatalf("found no scripts: %v", err)
	}
	for _, script := range scripts {
		name := filepath.Base(script)
		t.Run(strings.TrimSuffix(name, ".test.js"), func(t *testing.T) { startSite(t, "--tokens-file", file).run(t, name) })
	}
}

func TestAServerWithoutTokensNeedsNoSignIn(t *testing.T) {
	startSite(t).run(t, "anonymous.js")
}
