package local_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/redis/local"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

const (
	filesDir   = "appendonlydir"
	manifest   = filesDir + "/appendonly.aof.manifest"
	commands   = filesDir + "/appendonly.aof.1.incr.aof"
	syncedFile = "inventoryd.synced"
	// oneWrite is what counting adds to the commands.
	oneWrite = "*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n"
	writes   = 10
)

func guarded(server *local.Server) conn.Config {
	return conn.Config{URL: server.URL(), Guard: server.Guard}
}

// counted starts a Redis and has it acknowledge some writes.
func counted(t *testing.T, dir string) *local.Server {
	t.Helper()
	server, err := private(t, dir)
	check(t, err)
	for i := range writes {
		wantCount(t, guarded(server), fmt.Sprint(i+1))
	}
	return server
}

func edit(name string, change func(text string) string) func(dir string) error {
	return func(dir string) error {
		text, err := os.ReadFile(filepath.Join(dir, name))
		return errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(change(string(text))), 0o600))
	}
}

func remove(names ...string) func(dir string) error {
	return func(dir string) (err error) {
		for _, name := range names {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
		}
		return err
	}
}

var losses = map[string]func(dir string) error{
	"cut in half":           edit(commands, func(text string) string { return text[:len(text)/2] }),
	"cut by one write":      edit(commands, func(text string) string { return strings.TrimSuffix(text, oneWrite) }),
	"cut by one byte":       edit(commands, func(text string) string { return text[:len(text)-1] }),
	"manifest cut":          edit(manifest, func(text string) string { return text[:strings.Index(text, "\n")+1] }),
	"no manifest":           remove(manifest),
	"no commands":           remove(commands),
	"no files":              remove(filesDir),
	"no manifest or record": remove(manifest, syncedFile),
}

func TestLossAtRestIsRefused(t *testing.T) {
	t.Parallel()
	for name, lose := range losses {
		dir := t.TempDir()
		check(t, counted(t, dir).Close())
		check(t, lose(dir))
		for range 2 {
			if _, err := private(t, dir); err == nil || !strings.Contains(err.Error(), "acknowledged sales are missing") {
				t.Fatalf("%s: got %v", name, err)
			}
		}
	}
}

func TestLossCanBeAccepted(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, counted(t, dir).Close())
	check(t, errors.Join(losses["cut by one write"](dir), remove(syncedFile)(dir)))
	server, err := private(t, dir)
	check(t, err)
	wantCount(t, guarded(server), fmt.Sprint(writes))
}

func TestLossAfterAKillIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	owner, nextLine := startOwner(t, dir)
	socketURL := nextLine()
	first, err := os.ReadFile(filepath.Join(dir, syncedFile))
	check(t, err)
	wantCount(t, conn.Config{URL: socketURL}, "1")
	proctest.Eventually(t, "the synced position to advance", func() bool {
		now, err := os.ReadFile(filepath.Join(dir, syncedFile))
		return err == nil && string(now) != string(first)
	})
	check(t, owner.Process.Kill())
	check(t, losses["cut in half"](dir))
	if _, err := private(t, dir); err == nil || !strings.Contains(err.Error(), "acknowledged sales are missing") {
		t.Fatalf("got %v", err)
	}
}

func TestOlderCopyIsRefused(t *testing.T) {
	t.Parallel()
	dir, older := t.TempDir(), t.TempDir()
	server := counted(t, dir)
	check(t, os.CopyFS(older, os.DirFS(filepath.Join(dir, filesDir))))
	_, err := do(server.URL(), "BGREWRITEAOF")
	check(t, err)
	proctest.Eventually(t, "the rewrite", func() bool {
		check(t, server.Guard())
		_, err := os.Stat(filepath.Join(dir, commands))
		return err != nil
	})
	check(t, errors.Join(server.Close(), remove(filesDir)(dir), os.CopyFS(filepath.Join(dir, filesDir), os.DirFS(older))))
	if _, err := private(t, dir); err == nil || !strings.Contains(err.Error(), "older copy") {
		t.Fatalf("got %v", err)
	}
}

func TestWhatACrashLeavesIsClearedAway(t *testing.T) {
	t.Parallel()
	leftovers := []string{"temp-rewriteaof-123.aof", "temp-rewriteaof-bg-123.aof", filesDir + "/temp-appendonly.aof.incr"}
	for name, tail := range map[string]string{
		"torn command":     oneWrite[:9],
		"torn transaction": "*1\r\n$5\r\nMULTI\r\n" + oneWrite,
		"unsynced blocks":  oneWrite[:9] + strings.Repeat("\x00", 200_000),
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			check(t, counted(t, dir).Close())
			check(t, edit(commands, func(text string) string { return text + tail })(dir))
			for _, leftover := range leftovers {
				check(t, os.WriteFile(filepath.Join(dir, leftover), []byte("abandoned"), 0o600))
			}
			for i := range 2 {
				server, err := private(t, dir)
				check(t, err)
				wantCount(t, guarded(server), fmt.Sprint(writes+1+i))
				check(t, server.Close())
			}
			for _, leftover := range leftovers {
				if _, err := os.Stat(filepath.Join(dir, leftover)); !errors.Is(err, fs.ErrNotExist) {
					t.Errorf("%s: %v", leftover, err)
				}
			}
		})
	}
}

func TestKillsInMidWriteAndMidRewriteLoseNothing(t *testing.T) {
	t.Parallel()
	seed, soaking := proctest.Soak(t)
	moments, rounds := rand.New(rand.NewPCG(seed, seed)), 5
	if soaking {
		rounds = 100
	}
	dir, acknowledged := t.TempDir(), 0
	for range rounds {
		owner, nextLine := startOwner(t, dir)
		socketURL := nextLine()
		if n, err := redis.Int(do(socketURL, "INCRBY", "n", 0)); n < acknowledged {
			t.Fatalf("%d writes are left of %d (%v)", n, acknowledged, err)
		}
		_, err := do(socketURL, "CONFIG", "SET", "auto-aof-rewrite-min-size", "1mb")
		check(t, err)
		time.AfterFunc(time.Duration(moments.Int64N(int64(400*time.Millisecond))), func() { _ = owner.Process.Kill() })
		for {
			n, err := redis.Int(do(socketURL, "EVAL", `redis.call('SET', 'big', string.rep('x', 1e6)) return redis.call('INCR', 'n')`, 0))
			if err != nil {
				break
			}
			acknowledged = n
		}
	}
}

func TestLossInUseStopsSalesUntilItIsRepaired(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(dir string) error{
		"emptied":             edit(commands, func(string) string { return "" }),
		"no manifest":         remove(manifest),
		"no files nor socket": remove(filesDir, syncedFile, "redis.sock"),
		"replaced by a copy": func(dir string) error {
			text, err := os.ReadFile(filepath.Join(dir, commands))
			return errors.Join(err, remove(commands)(dir), os.WriteFile(filepath.Join(dir, commands), text, 0o600))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			server := counted(t, dir)
			check(t, lose(dir))
			if server.Guard() == nil {
				t.Fatal("the guard passes")
			}
			proctest.Eventually(t, "the repair", func() bool { return server.Guard() == nil })
			check(t, server.Close())
			server, err := private(t, dir)
			check(t, err)
			wantCount(t, guarded(server), fmt.Sprint(writes+1))
		})
	}
}

// The cut comes straight after the write, before its position has been recorded.
func TestLossInUseIsRememberedAfterAStop(t *testing.T) {
	t.Parallel()
	for _, laterWrites := range []int{0, 2} {
		dir := t.TempDir()
		server := counted(t, dir)
		_, err := do(server.URL(), "INCR", "n")
		check(t, errors.Join(err, server.Guard(), losses["cut by one write"](dir)))
		if server.Guard() == nil {
			t.Fatal("the guard passes")
		}
		// Writes that were already on their way make the file long enough again.
		for range laterWrites {
			_, err := do(server.URL(), "INCR", "other")
			check(t, err)
		}
		check(t, server.Close())
		server, err = private(t, dir)
		if err == nil {
			wantCount(t, guarded(server), fmt.Sprint(writes+2)) // On a slow machine the repair comes before the stop.
		} else if !strings.Contains(err.Error(), "acknowledged sales are missing") {
			t.Error(err)
		}
	}
}

func TestUnfinishedWriteRaisesNoAlarmWhileRedisLoads(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server := counted(t, dir)
	pid := redisPid(t, server.URL())
	check(t, syscall.Kill(pid, syscall.SIGSTOP)) // A Redis that answers has no unfinished write.
	file, err := os.OpenFile(filepath.Join(dir, commands), os.O_WRONLY|os.O_APPEND, 0)
	check(t, err)
	// The whole writes keep the next Redis loading for a while.
	_, err = file.WriteString(strings.Repeat(oneWrite, 200_000) + oneWrite[:9])
	check(t, errors.Join(err, file.Close(), syscall.Kill(pid, syscall.SIGKILL)))
	proctest.Eventually(t, "the next Redis", func() bool {
		_ = server.Guard() // Health checks call it all the time.
		_, err := do(server.URL(), "PING")
		return err == nil
	})
	check(t, server.Guard())
}

func TestRedisIsNotRestartedOnALoss(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	logs := make(logLines, 100)
	server, err := local.Private(t.Context(), local.Config{Dir: dir, Logger: logs.logger()})
	check(t, err)
	defer func() { check(t, server.Close()) }()
	pid := redisPid(t, server.URL())
	check(t, errors.Join(remove(filesDir)(dir), syscall.Kill(pid, syscall.SIGKILL)))
	logs.await(t, "when memory runs out")
	logs.await(t, "acknowledged sales are missing")
}

func TestDeletedSocketComesBack(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 30))
	server := counted(t, dir)
	alias := filepath.Dir(strings.TrimPrefix(server.URL(), "unix://"))
	for i, path := range []string{filepath.Join(dir, "redis.sock"), alias} {
		// In one step, since a removal in two would race with the repair.
		check(t, errors.Join(os.Rename(path, path+".gone"), os.RemoveAll(path+".gone")))
		proctest.Eventually(t, "Redis to answer", func() bool {
			_, err := do(server.URL(), "PING")
			return err == nil
		})
		wantCount(t, guarded(server), fmt.Sprint(writes+1+i))
	}
}

func TestDefaultMemoryLeavesRoomForARewrite(t *testing.T) {
	t.Parallel()
	server, err := private(t, t.TempDir())
	check(t, err)
	settings, err := redis.Int64Map(do(server.URL(), "CONFIG", "GET", "maxmemory"))
	check(t, err)
	if limit := settings["maxmemory"]; limit == 0 || limit > redisInfo(t, server.URL(), "total_system_memory")/2 {
		t.Errorf("maxmemory is %d", limit)
	}
}
