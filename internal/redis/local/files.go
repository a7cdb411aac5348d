package local

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	filesDir     = "appendonlydir"
	manifestName = "appendonly.aof.manifest"
	// firstBaseName is the empty snapshot that Redis writes before its first manifest.
	firstBaseName = "appendonly.aof.1.base.rdb"
	// tempPrefix starts the name of each file that a rewrite has not finished.
	tempPrefix = "temp-"
)

// A position says how much has been written to the append-only files. It only ever advances.
type position struct {
	base  int64 // the number of the snapshot that they start with, which each rewrite raises
	bytes int64 // of all of them together
}

func (e position) before(other position) bool {
	return e.base < other.base || e.base == other.base && e.bytes < other.bytes
}

// A measurement is the append-only files as they are on disk.
type measurement struct {
	position
	last fs.FileInfo // the one that Redis appends to
}

func (d *dataDir) file(name string) string { return filepath.Join(d.path, filesDir, name) }

func (d *dataDir) measure() (measurement, error) {
	m, err := d.measureOnce()
	if errors.Is(err, fs.ErrNotExist) {
		return d.measureOnce() // A rewrite may just have replaced the manifest and its files.
	}
	return m, err
}

func (d *dataDir) measureOnce() (m measurement, err error) {
	if err := d.manifest.refresh(d.file(manifestName)); err != nil {
		return m, err
	}
	m.base = d.manifest.base
	for _, name := range d.manifest.names {
		if m.last, err = os.Stat(d.file(name)); err != nil {
			return m, err
		}
		m.bytes += m.last.Size()
	}
	return m, nil
}

// A manifest is Redis's list of the files that a restart loads.
type manifest struct {
	info  fs.FileInfo
	base  int64
	names []string
}

// refresh opens the file only if it has changed, so that selling needs no spare file descriptor.
func (m *manifest) refresh(path string) error {
	info, err := os.Stat(path)
	if err != nil || m.info != nil && os.SameFile(info, m.info) && info.ModTime().Equal(m.info.ModTime()) && info.Size() == m.info.Size() {
		return err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	read := manifest{info: info}
	for line := range strings.Lines(string(text)) {
		var name, kind string
		var number int64
		// Type h is a file that a rewrite has replaced.
		if _, err := fmt.Sscanf(line, "file %s seq %d type %s", &name, &number, &kind); err != nil || kind == "h" {
			continue
		}
		read.names = append(read.names, name)
		if kind == "b" {
			read.base = number
		}
	}
	if len(read.names) == 0 {
		return fmt.Errorf("%s lists no file", manifestName)
	}
	*m = read
	return nil
}

// holdsWrites reports whether any append-only file has data, whatever the manifest says.
func (d *dataDir) holdsWrites() bool {
	entries, _ := os.ReadDir(d.file("")) // A missing directory holds no writes.
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		info, err := entry.Info()
		return err == nil && info.Size() > 0 && entry.Name() != firstBaseName && !strings.HasPrefix(entry.Name(), tempPrefix)
	})
}

// trailingZeros counts the zero bytes that end a file of commands. A power cut can
// leave those in place of a write that was never synced, and Redis refuses to load them.
func (d *dataDir) trailingZeros(info fs.FileInfo) (zeros int64, err error) {
	if !strings.HasSuffix(info.Name(), ".incr.aof") {
		return 0, nil
	}
	file, err := os.Open(d.file(info.Name()))
	if err != nil {
		return 0, err
	}
	defer closeQuietly(file)
	block := make([]byte, 64<<10)
	for end := info.Size(); end > 0; end -= int64(len(block)) {
		block = block[:min(end, int64(len(block)))]
		if _, err := file.ReadAt(block, end-int64(len(block))); err != nil {
			return 0, err
		}
		rest := len(bytes.TrimRight(block, "\x00"))
		zeros += int64(len(block) - rest)
		if rest > 0 {
			break
		}
	}
	return zeros, nil
}

// clearRewrites removes what killed rewrites left behind, each of which can be as
// large as the data. No Redis may be running.
func (d *dataDir) clearRewrites() error {
	var errs []error
	for _, pattern := range []string{tempPrefix + "rewriteaof-*.aof", filesDir + "/" + tempPrefix + "*"} {
		names, err := fs.Glob(os.DirFS(d.path), pattern)
		errs = append(errs, err)
		for _, name := range names {
			errs = append(errs, os.Remove(filepath.Join(d.path, name)))
		}
	}
	return errors.Join(errs...)
}
