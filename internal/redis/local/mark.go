package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

const (
	markName = "inventoryd.synced"
	// markFormat has a fixed width, so that one small write replaces the mark, even on a full disk.
	markFormat = "base %020d bytes %020d\n"
)

// A highWaterMark is the position that Redis is known to have synced. It is kept in a file of its
// own.
//
// Redis cannot tell a file that was truncated from a write that a crash left incomplete, and
// starts from either. An incomplete write lies beyond the mark, while lost data leaves the files
// short of it. The mark may lag behind the files but is never ahead, so it needs no sync of its
// own.
type highWaterMark struct {
	dir *dataDir

	mu         sync.Mutex
	synced     position
	lastSeen   position    // how far the running Redis had written at the last check, which may be past synced
	appendFile fs.FileInfo // the file that Redis was last seen appending to
	damage     error       // It stays until a rewrite has replaced the damaged files.
}

func readMark(d *dataDir) (*highWaterMark, error) {
	m := &highWaterMark{dir: d}
	text, err := os.ReadFile(m.path())
	// A power cut can leave a new file empty or full of zeros.
	if errors.Is(err, fs.ErrNotExist) || err == nil && strings.Trim(string(text), "\x00") == "" {
		return m, nil
	}
	if err == nil {
		_, err = fmt.Sscanf(string(text), markFormat, &m.synced.base, &m.synced.bytes)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w; to start without its check of the data, delete it", m.path(), err)
	}
	return m, nil
}

func (m *highWaterMark) path() string { return filepath.Join(m.dir.path, markName) }

// advance records a position that Redis has synced.
func (m *highWaterMark) advance(to position) error {
	m.mu.Lock()
	moved := m.synced.before(to)
	if moved {
		m.synced = to
	}
	m.mu.Unlock()
	if !moved {
		return nil
	}
	file, err := os.OpenFile(m.path(), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, markFormat, to.base, to.bytes)
	return errors.Join(err, file.Close())
}

// shortfall returns an error if the files are behind a position that they have had.
func shortfall(found, had position) error {
	switch {
	case found.base < had.base:
		return fmt.Errorf("%s is an older copy", filesDir)
	case found.before(had):
		return fmt.Errorf("the files in %s have %d bytes of the %d that were written", filesDir, found.bytes, had.bytes)
	}
	return nil
}

// checkBeforeStart fails unless a Redis that started now would have every acknowledged write.
func (m *highWaterMark) checkBeforeStart() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lastSeen, m.appendFile, m.damage = m.synced, nil, nil
	found, err := m.dir.measure()
	if err != nil && m.synced == (position{}) && !m.dir.holdsWrites() {
		return nil // The directory is new.
	} else if err != nil {
		return m.refusal(err)
	}
	zeros, err := m.dir.trailingZeros(found.last)
	if err != nil {
		return err
	}
	found.bytes -= zeros
	if err := shortfall(found.position, m.synced); err != nil {
		return m.refusal(err)
	}
	if zeros > 0 {
		return os.Truncate(m.dir.file(found.last.Name()), found.last.Size()-zeros)
	}
	return nil
}

func (m *highWaterMark) refusal(cause error) error {
	return fmt.Errorf("acknowledged sales are missing, and starting would sell their units again: %w.\n"+
		"Put back a whole copy of %s. Or, to accept the loss, delete %s (and %[2]s, if it has no manifest), "+
		"start inventoryd and put the counts right before buyers return", cause, filesDir, m.path())
}

// checkRunning fails unless a restart would find what the running Redis has written.
func (m *highWaterMark) checkRunning() (position, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	found, err := m.dir.measure()
	if err == nil {
		err = shortfall(found.position, m.lastSeen)
	}
	if err == nil && m.appendFile != nil && m.appendFile.Name() == found.last.Name() && !os.SameFile(m.appendFile, found.last) {
		err = fmt.Errorf("%s has been replaced", found.last.Name())
	}
	switch {
	case err != nil:
		m.damage = fmt.Errorf("the data files in %s have been removed or damaged, so a restart would lose sales: %w", m.dir.path, err)
	case m.damage == nil || found.base > m.lastSeen.base:
		m.lastSeen, m.appendFile, m.damage = found.position, found.last, nil
	}
	return found.position, m.damage
}
