package fsutil_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/testenv"
)

func writing(name string) func(string) error {
	return func(dir string) error { return os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600) }
}

func earlierOutput(t *testing.T) (parent, out string) {
	t.Helper()
	parent = t.TempDir()
	out = filepath.Join(parent, "out")
	testenv.Must(t, fsutil.ReplaceOutput(t.Context(), out, writing("old")))
	return parent, out
}

func names(t *testing.T, dir string) string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	testenv.Must(t, err)
	var all []string
	for _, entry := range entries {
		all = append(all, entry.Name())
	}
	return strings.Join(all, " ")
}

func TestReplaceLeavesOnlyTheNewOutput(t *testing.T) {
	parent, out := earlierOutput(t)
	testenv.WriteFile(t, filepath.Join(parent, ".out.netlayer-tmp/new/from-a-killed-build"), "")
	link := filepath.Join(parent, "link")
	testenv.Must(t, os.Symlink("out", link))
	testenv.Must(t, fsutil.ReplaceOutput(t.Context(), link+"/", writing("new")))
	if got := names(t, parent) + ": " + names(t, out); got != "link out: .netlayer-output new" {
		t.Error(got)
	}
}

func TestFailureLeavesTheEarlierOutput(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	parent, out := earlierOutput(t)
	before := testenv.Listing(t, parent)
	for _, end := range []func() error{
		func() error { return errors.New("disk full") },
		func() error { interrupt(); return nil },
	} {
		if err := fsutil.ReplaceOutput(ctx, out,
			func(dir string) error { return errors.Join(writing("new")(dir), end()) }); err == nil {
			t.Error("no error")
		}
		if diff := cmp.Diff(before, testenv.Listing(t, parent)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestOthersFilesAreNeverRemoved(t *testing.T) {
	parent, out := earlierOutput(t)
	testenv.WriteFile(t, filepath.Join(out, "notes.txt"), "added after a build")
	testenv.WriteFile(t, filepath.Join(parent, "theirs/Containerfile"), "FROM scratch")
	testenv.Must(t, errors.Join(os.Mkdir(filepath.Join(parent, "empty"), 0o755),
		os.Symlink("absent", filepath.Join(parent, "dangling"))))
	before := testenv.Listing(t, parent)
	t.Chdir(filepath.Join(parent, "empty"))
	for dir, want := range map[string]string{
		"../out": "notes.txt", "../theirs": "Containerfile", "..": "did not write",
		"../theirs/Containerfile": "not a directory", ".": "current directory", "../dangling": "link to nothing",
	} {
		if err := fsutil.ReplaceOutput(t.Context(), dir, writing("new")); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", dir, err, want)
		}
	}
	if diff := cmp.Diff(before, testenv.Listing(t, parent)); diff != "" {
		t.Error(diff)
	}
}

func TestConcurrentBuildsWaitForEachOther(t *testing.T) {
	parent, out := earlierOutput(t)
	var builds sync.WaitGroup
	for i := range 8 {
		builds.Go(func() {
			if err := fsutil.ReplaceOutput(t.Context(), out, writing(fmt.Sprint(i))); err != nil {
				t.Error(err)
			}
		})
	}
	builds.Wait()
	if names(t, parent) != "out" || len(strings.Fields(names(t, out))) != 2 {
		t.Errorf("got %s: %s", names(t, parent), names(t, out))
	}
}
