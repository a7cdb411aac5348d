//go:build interop

// Package interop_test is the conformance suite of the clients, which sdk/CONFORMANCE.md describes.
// It also runs the commands of the README. `make interop` installs the clients first.
package interop_test

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/inventoryd/inventoryd/internal/testing/e2e/interop/protocol"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

var wanted = flag.String("drivers", "", "run only the drivers whose name matches this regular expression")

func TestMain(m *testing.M) { proctest.RunInParallel(m, 16) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// driver is a program that uses one client. Its name is that of its language, or such as python-asyncio.
type driver struct{ name, program string }

func findDrivers(t testing.TB) []driver {
	t.Helper()
	drivers := []driver{{"go", proctest.Binary(t, "internal/testing/e2e/interop/driver")}}
	if installed := os.Getenv("INVENTORY_TEST_SDKS"); installed != "" {
		languages, err := os.ReadDir(installed)
		must(t, err)
		for _, language := range languages {
			folder := filepath.Join(installed, language.Name())
			variants, err := filepath.Glob(filepath.Join(folder, "driver-*"))
			must(t, err)
			for _, program := range append([]string{filepath.Join(folder, "driver")}, variants...) {
				drivers = append(drivers, driver{language.Name() + strings.TrimPrefix(filepath.Base(program), "driver"), program})
			}
		}
	}
	pattern, err := regexp.Compile(*wanted)
	must(t, err)
	if drivers = slices.DeleteFunc(drivers, func(d driver) bool { return !pattern.MatchString(d.name) }); len(drivers) == 0 {
		t.Fatalf("no driver matches %q: set INVENTORY_TEST_SDKS as sdk/CONFORMANCE.md says", pattern)
	}
	return drivers
}

// running is a driver's process.
type running struct {
	driver
	process *proctest.Process
	input   *json.Encoder

	mu      sync.Mutex
	replies [][]protocol.Reply // by tag
	garbled error
}

func (d driver) start(t testing.TB) *running {
	t.Helper()
	cmd := proctest.Command(t, d.program)
	input, err := cmd.StdinPipe()
	must(t, err)
	output, stdout, err := os.Pipe()
	must(t, err)
	defer stdout.Close()
	cmd.Stdout = stdout
	r := &running{driver: d, process: proctest.Start(t, cmd), input: json.NewEncoder(input)}
	t.Cleanup(func() { output.Close() })
	go func() {
		for lines := json.NewDecoder(output); r.receive(lines); {
		}
	}()
	return r
}

func (r *running) receive(lines *json.Decoder) bool {
	var reply protocol.Reply
	err := lines.Decode(&reply)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.garbled = err; err == nil {
		r.replies[reply.Tag] = append(r.replies[reply.Tag], reply)
	}
	return err == nil
}

// job is a command that a driver has been given.
type job struct {
	t      testing.TB
	driver *running
	tag    int
}

func (r *running) send(t testing.TB, command protocol.Command) job {
	t.Helper()
	r.mu.Lock()
	command.Tag, r.replies = len(r.replies), append(r.replies, nil)
	r.mu.Unlock()
	must(t, r.input.Encode(command))
	return job{t, r, command.Tag}
}

// await returns the replies so far, once the latest is what is wanted or is the command's last.
func (j job) await(what string, ready func(latest protocol.Reply) bool) (replies []protocol.Reply) {
	j.t.Helper()
	proctest.Eventually(j.t, what+" from "+j.driver.name, func() bool {
		j.driver.mu.Lock()
		defer j.driver.mu.Unlock()
		if j.driver.garbled != nil {
			j.t.Fatalf("the output of %s: %v", j.driver.name, j.driver.garbled)
		}
		replies = j.driver.replies[j.tag]
		return len(replies) > 0 && (replies[len(replies)-1].Done || ready(replies[len(replies)-1]))
	})
	return replies
}

// expectRunning fails the test at once if the command has ended.
func (j job) expectRunning() {
	j.t.Helper()
	j.driver.mu.Lock()
	defer j.driver.mu.Unlock()
	if replies := j.driver.replies[j.tag]; len(replies) > 0 && replies[len(replies)-1].Done {
		j.t.Fatalf("a command of %s ended early, with the error %+v", j.driver.name, replies[len(replies)-1].Error)
	}
}

// end waits for the command to end, and returns its earlier replies and its last.
func (j job) end() ([]protocol.Reply, protocol.Reply) {
	j.t.Helper()
	replies := j.await("the end of a command", func(protocol.Reply) bool { return false })
	return replies[:len(replies)-1], replies[len(replies)-1]
}

// succeed is end for a command that must have no error.
func (j job) succeed() ([]protocol.Reply, protocol.Reply) {
	j.t.Helper()
	earlier, last := j.end()
	if last.Error != nil {
		j.t.Fatalf("%s: %+v", j.driver.name, *last.Error)
	}
	return earlier, last
}

// expectSequences checks that a ledger's reader saw each event from first to last once, in order.
func expectSequences(t testing.TB, replies []protocol.Reply, first, last int64) {
	t.Helper()
	for i, reply := range replies {
		if reply.Sequence != first+int64(i) {
			t.Fatalf("event %d came in place of %d", reply.Sequence, first+int64(i))
		}
	}
	if got := first + int64(len(replies)) - 1; got != last {
		t.Errorf("the reader stopped at event %d, not %d", got, last)
	}
}
