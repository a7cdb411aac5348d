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
	recordName = "inventoryd.synced"
	// recordFormat has a fixed width, so that one small write replaces the record, even on a full disk.
	recordFormat = "base %020d bytes %020d\n"
)

// A syncRecord keeps the position that Redis is known to have synced, in a file of its own.
//
// Redis cannot tell a file that was truncated from a write that a crash left incomplete, and
// starts from either. An incomplete write lies beyond that position, while lost data leaves the
// files short of it. The record may lag behind intact files but is never ahead of them, so it needs
// no sync of its own.
type syncRecord struct {
	dir *dataDir

	mu         sync.Mutex
	synced     position
	serving    bool        // Until Redis serves, it may still trim an incomplete write.
	lastSeen   position    // how far the running Redis had written at the last check, which may be past synced
	appendFile fs.FileInfo // the file that Redis was last seen appending to
	lostBytes  int64       // how much has been cut from the files since then
	damage     error       // It stays until a rewrite has replaced the damaged files.
}

func readSyncRecord(d *dataDir) (*syncRecord, error) {
	r := &syncRecord{dir: d}
	text, err := os.ReadFile(r.path())
	// A power cut can leave a new file empty or full of zeros.
	if errors.Is(err, fs.ErrNotExist) || err == nil && strings.Trim(string(text), "\x00") == "" {
		return r, nil
	}
	if err == nil {
		_, err = fmt.Sscanf(string(text), recordFormat, &r.synced.base, &r.synced.bytes)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w; to start without its check of the data, delete it", r.path(), err)
	}
	return r, nil
}

func (r *syncRecord) path() string { return filepath.Join(r.dir.path, recordName) }

// advance records a position that Redis has synced.
func (r *syncRecord) advance(to position) error {
	r.mu.Lock()
	moved := r.synced.before(to)
	if moved {
		r.synced = to
	}
	r.mu.Unlock()
	if !moved {
		return nil
	}
	file, err := os.OpenFile(r.path(), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, recordFormat, to.base, to.bytes)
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
func (r *syncRecord) checkBeforeStart() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.serving, r.lastSeen, r.appendFile, r.lostBytes, r.damage = false, r.synced, nil, 0, nil
	found, err := r.dir.measure()
	if err != nil && r.synced == (position{}) && !r.dir.holdsWrites() {
		return nil // The directory is new.
	} else if err != nil {
		return r.refusal(err)
	}
	zeros, err := r.dir.trailingZeros(found.last)
	if err != nil {
		return err
	}
	found.bytes -= zeros
	if err := shortfall(found.position, r.synced); err != nil {
		return r.refusal(err)
	}
	if zeros > 0 {
		return os.Truncate(r.dir.file(found.last.Name()), found.last.Size()-zeros)
	}
	return nil
}

func (r *syncRecord) refusal(cause error) error {
	return fmt.Errorf("acknowledged sales are missing, and starting would sell their units again: %w.\n"+
		"Put back a whole copy of %s. Or, to accept the loss, delete %s (and %[2]s, if it has no manifest), "+
		"start inventoryd and put the counts right before buyers return", cause, filesDir, r.path())
}

// noteServing notes that Redis has loaded its files.
func (r *syncRecord) noteServing() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.serving = true
}

// checkRunning fails unless a restart would find what the running Redis has written. Either way it
// returns the position that the files should have.
func (r *syncRecord) checkRunning() (position, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	found, err := r.dir.measure()
	if err == nil {
		err = shortfall(found.position, r.lastSeen)
		if found.base == r.lastSeen.base {
			r.lostBytes = max(r.lostBytes, r.lastSeen.bytes-found.bytes)
		}
	}
	if err == nil && r.appendFile != nil && r.appendFile.Name() == found.last.Name() && !os.SameFile(r.appendFile, found.last) {
		err = fmt.Errorf("%s has been replaced", found.last.Name())
	}
	switch {
	case err != nil:
		r.damage = fmt.Errorf("the data files in %s have been removed or damaged, so a restart would lose sales: %w", r.dir.path, err)
	case r.serving && (r.damage == nil || found.base > r.lastSeen.base):
		r.lastSeen, r.appendFile, r.lostBytes, r.damage = found.position, found.last, 0, nil
	}
	due := r.lastSeen
	if found.base == due.base {
		due.bytes = max(due.bytes, found.bytes+r.lostBytes) // Writes that follow a cut do not make up for it.
	}
	return due, r.damage
}
