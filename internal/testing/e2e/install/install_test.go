// Package install_test uses the project from outside, as its README says to.
package install_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := proctest.Command(t, program, args...)
	cmd.Dir, cmd.Env = dir, append(cmd.Env, env...)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		t.Fatalf("%s %q: %v\n%s%s", program, args, err, out, exit.Stderr)
	} else if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

// goFlags has the go command share the test's own compiled packages.
func goFlags(command string, args ...string) []string {
	return append([]string{command, "-buildvcs=false", "-race=" + strconv.FormatBool(proctest.Race())}, args...)
}

func TestInstalledProgramsRunASaleFromAnotherFolder(t *testing.T) {
	bin := t.TempDir()
	run(t, proctest.Root(t), []string{"GOBIN=" + bin}, "go", goFlags("install", "./server/cmd/inventoryd", "./client/cmd/inventoryctl")...)
	replica := proctest.StartServer(t, proctest.Server{Program: filepath.Join(bin, "inventoryd")})
	inventoryctl := func(args ...string) string {
		return run(t, t.TempDir(), []string{"INVENTORY_ADDR=" + replica.Addr()}, filepath.Join(bin, "inventoryctl"), args...)
	}
	inventoryctl("init", "sneaker", "100")
	inventoryctl("reserve", "sneaker=2")
	if got := inventoryctl("sold", "sneaker", "--json"); !strings.Contains(got, `"sold":"2"`) {
		t.Errorf("got %s", got)
	}
}

func TestAnotherModuleUsesTheSDKWithoutServerCode(t *testing.T) {
	root, dir := proctest.Root(t), t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/shop")); err != nil {
		t.Fatal(err)
	}
	run(t, dir, nil, "go", "mod", "init", "example.com/shop")
	run(t, dir, nil, "go", "work", "init", ".", root)
	if got := run(t, dir, nil, "go", goFlags("run", ".", proctest.StartReplica(t).Addr())...); got != "STATE_SOLD\n" {
		t.Errorf("got %q", got)
	}
	serverCode := regexp.MustCompile(`(?m)^.*(redis|redigo|lua|prometheus|kong|pgx|excelize|inventoryd/(server|internal/(store|service|access))).*$`)
	packages := run(t, dir, nil, "go", "list", "-deps", ".")
	if found := serverCode.FindAllString(packages, -1); found != nil || !strings.Contains(packages, "inventoryd/client") {
		t.Errorf("the SDK compiles in %q", found)
	}
}
