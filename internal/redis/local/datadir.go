package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	socketName = "redis.sock"
	logName    = "redis.log"
	// maxSocketPath is the shorter of the limits of macOS and Linux.
	maxSocketPath = 103
	// ownerLockTimeout allows for a previous owner that has been killed but has not yet exited.
	ownerLockTimeout = time.Second
	// redisLockTimeout allows for a killed Redis that has much memory to free.
	redisLockTimeout = time.Minute
	pollInterval     = 5 * time.Millisecond
)

var errLocked = errors.New("it is in use by another inventoryd: stop that one, or choose another --data-dir " +
	"(to run several replicas, give them all the same --redis)")

// A dataDir is a data directory that this process has locked.
type dataDir struct {
	path    string
	claimed fs.FileInfo
	socket  string // a path to the socket that is short enough to dial
	owner   *os.File
	alias   string // the temporary directory that holds socket, if it needs one

	// manifest is cached from the last read. Only the syncRecord uses it, under its own lock.
	manifest manifest
}

func lockDataDir(ctx context.Context, dir string) (*dataDir, error) {
	path, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	d := &dataDir{path: path, socket: filepath.Join(path, socketName)}
	if d.claimed, err = os.Stat(path); err != nil {
		return nil, err
	}
	if d.owner, err = d.lock(ctx, "inventoryd.lock", ownerLockTimeout); err != nil {
		return nil, err
	}
	if len(d.socket) > maxSocketPath {
		if err := d.shortenSocket(); err != nil {
			return nil, errors.Join(err, d.release())
		}
	}
	return d, nil
}

// shortenSocket makes a short symbolic link to a socket whose own path is too long to dial.
func (d *dataDir) shortenSocket() (err error) {
	// $TMPDIR is not used, because it may be too long itself.
	if d.alias, err = os.MkdirTemp("/tmp", "inventoryd-"); err != nil {
		return err
	}
	target := d.socket
	d.socket = filepath.Join(d.alias, socketName)
	return os.Symlink(target, d.socket)
}

// lock takes a lock that lasts until the file is closed in every process that has it.
func (d *dataDir) lock(ctx context.Context, name string, timeout time.Duration) (*os.File, error) {
	file, err := d.open(name)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(timeout); ; time.Sleep(pollInterval) {
		switch err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); {
		case err == nil:
			return file, nil
		case !errors.Is(err, syscall.EWOULDBLOCK):
			return nil, errors.Join(fmt.Errorf("lock %s: %w", name, err), file.Close())
		case ctx.Err() != nil:
			return nil, errors.Join(ctx.Err(), file.Close())
		case time.Now().After(deadline):
			return nil, errors.Join(errLocked, file.Close())
		}
	}
}

func (d *dataDir) open(name string) (*os.File, error) {
	return os.OpenFile(filepath.Join(d.path, name), os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o600)
}

// inPlace reports whether the path still leads to the directory that was locked.
func (d *dataDir) inPlace() bool {
	now, err := os.Stat(d.path)
	return err == nil && os.SameFile(now, d.claimed)
}

func (d *dataDir) hasSocket() bool {
	_, err := os.Stat(filepath.Join(d.path, socketName))
	return err == nil
}

// restoreAlias makes the socket's link again if a cleaner of /tmp has removed it. If that fails,
// so does the next connection, with the path in its error.
func (d *dataDir) restoreAlias() {
	if _, err := os.Lstat(d.socket); err != nil && d.alias != "" {
		_ = os.Mkdir(d.alias, 0o700)
		_ = os.Symlink(filepath.Join(d.path, socketName), d.socket)
	}
}

// logSince returns Redis's log from an offset on.
func (d *dataDir) logSince(offset int64) string {
	text, err := os.ReadFile(filepath.Join(d.path, logName))
	if err != nil {
		return err.Error()
	}
	return string(text[min(offset, int64(len(text))):])
}

func (d *dataDir) release() error { return errors.Join(os.RemoveAll(d.alias), d.owner.Close()) }
