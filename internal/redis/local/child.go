package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const stopTimeout = 10 * time.Second

// wrapperScript makes Redis end with this process, on any Unix. The shell starts a background job
// and then becomes Redis. The job reads a pipe that only this process can write to. However this
// process ends, the pipe closes and the job kills the process group. Redis has synced all that it
// acknowledged, so the kill loses nothing.
const wrapperScript = `{ trap '' HUP INT TERM; read -r _ <&3; kill -s KILL 0; } & exec "$@" 3<&-`

var redisArgs = []string{
	"--port", "0", "--unixsocket", socketName, "--unixsocketperm", "600",
	"--appendonly", "yes", "--appendfsync", "always", "--save", "", "--loglevel", "warning",
}

func findBinary() (string, error) {
	for _, name := range []string{"redis-server", "valkey-server"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	install := "sudo apt-get install redis-server"
	if runtime.GOOS == "darwin" {
		install = "brew install redis"
	}
	return "", fmt.Errorf("no redis-server or valkey-server on PATH. Install one:\n  %s\n"+
		"or name a running one with --redis, or try inventoryd with nothing kept:\n  inventoryd --in-memory", install)
}

// A child is one Redis process.
type child struct {
	cmd      *exec.Cmd
	logStart int64 // the size of the log when it started
	exited   chan struct{}
}

func (s *supervisor) spawn(ctx context.Context) (*child, error) {
	// Redis inherits this lock, so the next Redis waits until this one and its forks are gone.
	lock, err := s.dir.lock(ctx, "redis.lock", redisLockTimeout)
	if err != nil {
		return nil, err
	}
	defer closeQuietly(lock)
	if err := s.record.checkBeforeStart(); err != nil {
		return nil, err
	}
	if err := s.dir.clearRewrites(); err != nil {
		return nil, err
	}
	log, err := s.dir.open(logName)
	if err != nil {
		return nil, err
	}
	defer closeQuietly(log)
	logStart, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	pipeReader, pipeWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closeQuietly(pipeReader)

	args := append([]string{"-c", wrapperScript, "inventoryd-redis", s.binary}, redisArgs...)
	args = append(args, "--maxmemory", strconv.FormatInt(s.memory, 10))
	cmd := exec.CommandContext(context.WithoutCancel(ctx), "/bin/sh", args...)
	cmd.Dir = s.dir.path
	cmd.Env = append(os.Environ(), "LC_ALL=C") // Redis will not start under a locale that is not installed.
	cmd.Stdout, cmd.Stderr = log, log
	cmd.ExtraFiles = []*os.File{pipeReader, lock}
	// In a session of its own, Redis misses the terminal's Ctrl-C and serves the drain.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, pipeWriter.Close())
	}
	c := &child{cmd: cmd, logStart: logStart, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // The status is in cmd.ProcessState.
		closeQuietly(pipeWriter)
		close(c.exited)
	}()
	return c, nil
}

func (c *child) stop() {
	// A signal fails only if Redis is already gone.
	_ = c.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-c.exited:
	case <-time.After(stopTimeout):
		_ = c.cmd.Process.Kill()
		<-c.exited
	}
}

// explainExit says why Redis stopped, with the end of what it logged in that run.
func (d *dataDir) explainExit(c *child) error {
	log := d.logSince(c.logStart)
	status, _ := c.cmd.ProcessState.Sys().(syscall.WaitStatus)
	cause := "it stopped"
	// On a full disk Redis cannot even log why it exits.
	switch space, _ := d.disk(); {
	case space.full() || strings.Contains(log, "No space left") || strings.Contains(log, "quota exceeded"):
		cause = "the disk is full"
	case strings.Contains(log, "Out Of Memory"):
		cause = "it ran out of memory"
	case status.Signaled() && status.Signal() == syscall.SIGKILL:
		cause = "it was killed, which is what the system does when memory runs out"
	}
	const tail = 1024
	return fmt.Errorf("%s (%v); the end of %s:\n%s", cause, c.cmd.ProcessState, logName, log[max(0, len(log)-tail):])
}

// closeQuietly closes something that has no pending writes.
func closeQuietly(c io.Closer) { _ = c.Close() }
