package conn

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
)

const (
	// maxPasswordFile leaves room for the signed tokens of cloud providers, which take a few KiB.
	maxPasswordFile = 64 << 10
	// keptPasswords is the new and the old one. Some nodes may learn the new one before others.
	keptPasswords = 2
)

// A passwordFile is a password that may change while the process runs.
type passwordFile struct {
	option string // of the URL. Messages name it and not the path, which may be a misplaced password.
	path   string
	logger *slog.Logger

	current atomic.Pointer[string] // the last that could be read; a new pointer means a new password

	mu         sync.Mutex
	accepted   []string // the latest that a server has accepted, newest first
	refused    *string  // as last logged
	unreadable bool     // as last logged
}

func openPasswordFile(option, path string) (*passwordFile, error) {
	password, err := readPassword(path)
	if err != nil {
		return nil, fmt.Errorf("option %s: %w", option, err)
	}
	f := &passwordFile{option: option, path: path}
	f.current.Store(&password)
	return f, nil
}

// readPassword returns the file's one line. Its errors show neither the path nor the content.
func readPassword(path string) (string, error) {
	content, err := readRegular(path, maxPasswordFile+1)
	if failure, hasPath := errors.AsType[*fs.PathError](err); hasPath {
		err = failure.Err
	}
	password := strings.TrimRight(string(content), "\r\n")
	switch {
	case err != nil:
		return "", err
	case len(content) > maxPasswordFile:
		return "", fmt.Errorf("the file is larger than %d KiB", maxPasswordFile>>10)
	case password == "":
		return "", errors.New("the file is empty")
	case strings.Contains(password, "\n"):
		return "", errors.New("the file must hold the password alone, on one line")
	}
	return password, nil
}

func readRegular(path string, limit int64) ([]byte, error) {
	// Without O_NONBLOCK, opening a pipe would wait for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer closeQuietly(file)
	stat, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !stat.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file, so it could not be read again")
	}
	return io.ReadAll(io.LimitReader(file, limit))
}

// reload reads the file again. One that is missing or empty, as it may be while it is replaced,
// leaves the password as it was.
func (f *passwordFile) reload() {
	f.mu.Lock()
	defer f.mu.Unlock()
	password, err := readPassword(f.path)
	if err != nil && !f.unreadable {
		f.logger.Warn("cannot read the Redis password; keeping the last one", "option", f.option, "error", err)
	}
	f.unreadable = err != nil
	if err == nil && password != *f.current.Load() {
		f.current.Store(&password)
	}
}

// noteAccepted records that a server has accepted the password.
func (f *passwordFile) noteAccepted(password *string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if password != f.current.Load() || slices.Index(f.accepted, *password) == 0 {
		return
	}
	if len(f.accepted) > 0 {
		f.logger.Info("Redis has accepted the new password", "option", f.option)
	}
	f.accepted = slices.Insert(f.accepted[:min(len(f.accepted), keptPasswords-1)], 0, *password)
}

// noteRefused records that a server has refused the password, and returns others to try.
func (f *passwordFile) noteRefused(password *string, addr string) (earlier []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	earlier = slices.DeleteFunc(slices.Clone(f.accepted), func(p string) bool { return p == *password })
	if len(earlier) > 0 && f.refused != password {
		f.refused = password
		f.logger.Warn("Redis refuses the new password; trying the previous one until it accepts", "option", f.option, "addr", addr)
	}
	return earlier
}
