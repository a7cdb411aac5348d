package proctest

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// Released builds Inventoryd or Inventoryctl as it was at a released commit, and returns the
// program's path. It skips the test in a checkout that lacks that commit.
func Released(t testing.TB, commit, pkg string) string {
	t.Helper()
	if exec.Command("git", "-C", Root(t), "cat-file", "-e", commit).Run() != nil {
		t.Skip("this checkout lacks the history of", commit)
	}
	build := exec.Command(filepath.Join(Root(t), "scripts", "release"), commit)
	build.Stderr = os.Stderr
	// Test packages run side by side, and only one may write the programs.
	script, err := os.Open(build.Path)
	if err != nil {
		t.Fatal(err)
	}
	defer script.Close()
	if err := syscall.Flock(int(script.Fd()), syscall.LOCK_EX); err != nil {
		t.Fatal(err)
	}
	folder, err := build.Output()
	if err != nil {
		t.Fatalf("build the release %s: %v", commit, err)
	}
	return filepath.Join(strings.TrimSpace(string(folder)), path.Base(pkg))
}
