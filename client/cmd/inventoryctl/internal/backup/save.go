package backup

import (
	"errors"
	"iter"
	"os"
	"path/filepath"
	"strings"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// Save writes a file that only its owner can read, and returns its size. Until the new file is whole
// and on disk, the path keeps what it had. Save asks for the summary once the pieces have ended.
func Save(path string, pieces iter.Seq2[*inventoryv1.CopyPiece, error], summary func() Summary) (size int64, _ error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	folder, prefix := filepath.Dir(path), "."+filepath.Base(path)+".partial-"
	partial, err := os.CreateTemp(folder, prefix+"*")
	if err != nil {
		return 0, err
	}
	defer os.Remove(partial.Name())
	if err := encode(partial, pieces, summary); err != nil {
		return 0, errors.Join(err, partial.Close())
	}
	info, err := partial.Stat()
	if err := errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return 0, err
	}
	if err := os.Rename(partial.Name(), path); err != nil {
		return 0, err
	}
	removeLeftovers(folder, prefix)
	return info.Size(), syncFolder(folder)
}

// removeLeftovers removes the partial files of runs that were killed. One that stays does no harm.
func removeLeftovers(folder, prefix string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			_ = os.Remove(filepath.Join(folder, entry.Name()))
		}
	}
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
