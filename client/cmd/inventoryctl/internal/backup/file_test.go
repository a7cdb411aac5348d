package backup

import (
	"bytes"
	"errors"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

var (
	pieces  = []*inventoryv1.CopyPiece{{Data: []byte("first")}, {}, {Data: []byte("last"), Whole: true, Sequence: 7}}
	summary = Summary{Catalog: "shop", Format: 3, Bytes: 9, Sequence: 7, Acknowledged: 7, Cursor: "seven", Time: time.Unix(1e9, 5e6).UTC()}
)

// yielding yields some pieces, and then the error if there is one.
func yielding(pieces []*inventoryv1.CopyPiece, err error) iter.Seq2[*inventoryv1.CopyPiece, error] {
	return func(yield func(*inventoryv1.CopyPiece, error) bool) {
		for _, piece := range pieces {
			if !yield(piece, nil) {
				return
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func saved(t *testing.T) (path string, data []byte) {
	path = filepath.Join(t.TempDir(), "shop.backup")
	_, err := Save(path, yielding(pieces, nil), func() Summary { return summary })
	check(t, err)
	data, err = os.ReadFile(path)
	check(t, err)
	return path, data
}

func TestFileGivesBackWhatWasSaved(t *testing.T) {
	path, _ := saved(t)
	source, err := Open(path)
	check(t, err)
	defer source.Close()
	var got []*inventoryv1.CopyPiece
	for piece, err := range source.Pieces(t.Context()) {
		check(t, err)
		got = append(got, piece)
	}
	if diff := cmp.Diff(pieces, got, protocmp.Transform()) + cmp.Diff(summary, source.Summary()); diff != "" {
		t.Error(diff)
	}
}

func TestEveryCutAndEveryChangedByteIsRefused(t *testing.T) {
	path, whole := saved(t)
	damaged := [][]byte{append(slices.Clone(whole), 0)}
	for i := range whole {
		changed := slices.Clone(whole)
		changed[i] ^= 1 << (i % 8)
		damaged = append(damaged, whole[:i], changed)
	}
	for _, data := range damaged {
		check(t, os.WriteFile(path, data, 0o600))
		if _, err := Open(path); !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNotBackup) && !errors.Is(err, ErrTooNew) {
			t.Fatalf("%q got %v", data, err)
		}
	}
}

func TestLaterVersionAsksForANewerProgram(t *testing.T) {
	path, whole := saved(t)
	check(t, os.WriteFile(path, bytes.Replace(whole, []byte("backup 1"), []byte("backup 10"), 1), 0o600))
	if _, err := Open(path); !errors.Is(err, ErrTooNew) {
		t.Errorf("got %v", err)
	}
}

func TestFileThatIsCutOnceOpenEndsWithAnError(t *testing.T) {
	path, _ := saved(t)
	source, err := Open(path)
	check(t, err)
	defer source.Close()
	check(t, os.Truncate(path, int64(len(firstLine))))
	for _, err = range source.Pieces(t.Context()) {
	}
	if !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestFailedSaveKeepsTheEarlierFile(t *testing.T) {
	path, whole := saved(t)
	broken := errors.New("the connection broke")
	if _, err := Save(path, yielding(pieces, broken), nil); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	data, _ := os.ReadFile(path)
	if files, _ := os.ReadDir(filepath.Dir(path)); len(files) != 1 || !bytes.Equal(data, whole) {
		t.Errorf("the folder has %v, and the file %q", files, data)
	}
}

func TestSaveRemovesWhatAKilledRunLeftButNotWhatAnotherIsWriting(t *testing.T) {
	folder := t.TempDir()
	leftover := filepath.Join(folder, partialPrefix+"1")
	check(t, os.WriteFile(leftover, []byte(firstLine), 0o600))
	save := func(name string, pieces iter.Seq2[*inventoryv1.CopyPiece, error]) {
		_, err := Save(filepath.Join(folder, name), pieces, func() Summary { return summary })
		check(t, err)
	}
	long := strings.Repeat("n", 255)
	save(long, func(yield func(*inventoryv1.CopyPiece, error) bool) {
		if _, err := os.Stat(leftover); err == nil {
			t.Error("the leftover still takes room")
		}
		save(long, yielding(pieces, nil))
		yielding(pieces, nil)(yield)
	})
	if files, _ := os.ReadDir(folder); len(files) != 1 {
		t.Errorf("the folder has %v", files)
	}
}

func TestPartsHaveAllDataInOrderAndFitARequest(t *testing.T) {
	data := make([]byte, 3*partBytes+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	var got []byte
	check(t, cut(yielding([]*inventoryv1.CopyPiece{{Data: data[:5]}, {}, {Data: data[5:]}}, nil), func(part []byte) error {
		if got = append(got, part...); len(part) == 0 || len(part) > partBytes {
			t.Errorf("a part has %d bytes", len(part))
		}
		return nil
	}))
	if !bytes.Equal(got, data) {
		t.Error("the parts are not the data")
	}
}
