//go:build interop

package interop_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/inventoryd/inventoryd/internal/testing/deploytest"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

var (
	shellBlock     = regexp.MustCompile("(?s)```sh\n(.*?)```")
	grpcurlCommand = regexp.MustCompile(`(?m)^grpcurl (?:'[^']*'|\\\n|[^'\n])*`)
)

// output runs a command that must succeed, and returns its standard output.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func TestGrpcurlLinesOfTheREADME(t *testing.T) {
	build := proctest.Command(t, "go", "tool", "-modfile=tools/grpcurl/go.mod", "-n", "grpcurl")
	build.Dir = proctest.Root(t)
	grpcurl := strings.TrimSpace(output(t, build))
	addr := proctest.StartReplica(t).Addr()
	var printed strings.Builder
	for _, block := range shellBlock.FindAllStringSubmatch(deploytest.Shipped(t, "README.md"), -1) {
		for _, command := range grpcurlCommand.FindAllString(block[1], -1) {
			if !strings.Contains(command, "127.0.0.1:50051") {
				t.Fatalf("this command cannot be pointed at the test's server: %s", command)
			}
			command = `"$GRPCURL"` + strings.TrimPrefix(strings.ReplaceAll(command, "127.0.0.1:50051", addr), "grpcurl")
			shell := proctest.Command(t, "sh", "-c", command)
			shell.Env = append(shell.Env, "GRPCURL="+grpcurl)
			printed.WriteString(output(t, shell))
		}
	}
	if !strings.Contains(printed.String(), "OUTCOME_RESERVED") {
		t.Errorf("the commands made no sale:\n%s", &printed)
	}
}
