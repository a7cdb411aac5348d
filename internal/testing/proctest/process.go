package proctest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// waitLimit bounds every wait. It can be long, because only a failing test reaches it.
const waitLimit = time.Minute

// QuickExit is the variable that keeps the race detector from sleeping for a
// second when a program ends. Command sets it.
const QuickExit = "GORACE=atexit_sleep_ms=0"

// Process is a running program. It is killed when its test ends, and the test
// fails if the program reported a data race.
type Process struct {
	t      TB
	cmd    *exec.Cmd
	logs   *logs
	exited chan struct{}
	err    error
}

// Command prepares a program to run in a folder of its own, with none of the
// developer's INVENTORY_ or OTEL_ settings.
func Command(t TB, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = t.TempDir()
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "INVENTORY_") || strings.HasPrefix(entry, "OTEL_")
	})
	cmd.Env = append(cmd.Env, QuickExit)
	cmd.SysProcAttr = diesWithParent()
	return cmd
}

// Start starts a command and collects what it prints. A Stdout that is already set is left alone.
func Start(t TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, logs: &logs{}, exited: make(chan struct{})}
	if cmd.Stderr = p.logs; cmd.Stdout == nil {
		cmd.Stdout = p.logs
	}
	cmd.WaitDelay = 5 * time.Second // a grandchild may keep the pipe open
	if err := cmd.Start(); err != nil {
		t.Fatalf("start %s: %v", cmd.Path, err)
	}
	go func() {
		p.err = cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if strings.Contains(p.Logs(), "WARNING: DATA RACE") {
			t.Errorf("%s reported a data race", p.name())
		}
		if t.Failed() {
			const tail = 8 << 10
			out := p.Logs()
			t.Logf("%s (pid %d) printed:\n%s", p.name(), p.Pid(), out[max(0, len(out)-tail):])
		}
	})
	return p
}

// Pid returns the process's id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Logs returns what the process has written to stdout and stderr so far.
func (p *Process) Logs() string { return p.logs.String() }

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill is kill -9. It returns once the process has ended.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Terminate sends SIGTERM, and fails the test unless the process ends with status 0.
func (p *Process) Terminate() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	if err := p.Wait(); err != nil {
		p.t.Errorf("%s after SIGTERM: %v", p.name(), err)
	}
}

// Wait waits for the process to end, and returns nil if its status was 0.
func (p *Process) Wait() error {
	select {
	case <-p.exited:
		return p.err
	case <-time.After(waitLimit):
		p.Kill()
		return os.ErrDeadlineExceeded
	}
}

// ExitCode waits for the process to end and returns its status, or -1 if a signal ended it.
func (p *Process) ExitCode() int {
	_ = p.Wait() // The exit code carries the error.
	return p.cmd.ProcessState.ExitCode()
}

// WaitLog waits until the process has printed some text.
func (p *Process) WaitLog(text string) {
	p.t.Helper()
	p.WaitUntil("the text "+text, func() bool { return strings.Contains(p.Logs(), text) })
}

// WaitUntil polls a condition, and fails the test if the process ends first.
func (p *Process) WaitUntil(what string, ready func() bool) {
	p.t.Helper()
	Eventually(p.t, what, func() bool {
		p.t.Helper()
		select {
		case <-p.exited:
			if !ready() {
				p.t.Fatalf("%s ended (%v) before %s", p.name(), p.err, what)
			}
			return true
		default:
			return ready()
		}
	})
}

// Eventually polls a condition until it holds, and fails the test after a minute.
func Eventually(t TB, what string, ready func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitLimit); !ready(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", waitLimit, what)
		}
	}
}

func (p *Process) name() string { return filepath.Base(p.cmd.Path) }

type logs struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (l *logs) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buffer.Write(data)
}

func (l *logs) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buffer.String()
}
