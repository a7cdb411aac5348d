package backup

import (
	"errors"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// partialPrefix starts the name of a file that is not whole yet.
const partialPrefix = ".partial-inventoryd-backup-"

// Save writes a file that only its owner can read, and returns its size. Until the new file is whole
// and on disk, the path keeps what it had. Save asks for the summary once the pieces have ended.
func Save(path string, pieces iter.Seq2[*inventoryv1.CopyPiece, error], summary func() Summary) (size int64, _ error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	folder := filepath.Dir(path)
	removeLeftovers(folder)
	partial, err := os.CreateTemp(folder, partialPrefix+"*")
	if err != nil {
		return 0, err
	}
	defer partial.Close() // Sync reports any error.
	defer os.Remove(partial.Name())
	_ = lock(partial) // Where there are no locks, no run removes another's file either.
	if err := encode(partial, pieces, summary); err != nil {
		return 0, err
	}
	info, err := partial.Stat()
	if err := errors.Join(err, partial.Sync()); err != nil {
		return 0, err
	}
	if err := os.Rename(partial.Name(), path); err != nil {
		return 0, err
	}
	return info.Size(), syncFolder(folder)
}

// lock marks a partial file as being written, until it is closed or its process dies.
func lock(f *os.File) error { return syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) }

// removeLeftovers removes the partial files of runs that were killed, which may be what fills the disk.
func removeLeftovers(folder string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), partialPrefix) || !entry.Type().IsRegular() {
			continue
		}
		partial, err := os.OpenFile(filepath.Join(folder, entry.Name()), os.O_RDWR, 0)
		if err != nil {
			continue
		}
		// An empty file may be one that is about to be locked.
		if info, err := partial.Stat(); err == nil && info.Size() > 0 && lock(partial) == nil {
			_ = os.Remove(partial.Name())
		}
		_ = partial.Close()
	}
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
