package fsutil_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/testenv"
)

const holdDirVariable = "SCRATCH_TEST_HOLD_IN"

// TestMain also acts as another process, which keeps a file until its input ends.
func TestMain(m *testing.M) {
	parent := os.Getenv(holdDirVariable)
	if parent == "" {
		os.Exit(m.Run())
	}
	dir := testenv.Value(fsutil.NewScratch(parent))
	defer dir.Close()
	fmt.Println(testenv.Value(os.Create(filepath.Join(dir.Path, "half"))).Name())
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func wantEmpty(t *testing.T, dir string) {
	t.Helper()
	if left := testenv.Value(os.ReadDir(dir)); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestScratchLastsAsLongAsItsProcess(t *testing.T) {
	parent := t.TempDir()
	other := exec.Command(testenv.Value(os.Executable()))
	other.Env = append(os.Environ(), holdDirVariable+"="+parent)
	defer testenv.Value(other.StdinPipe()).Close()
	output := bufio.NewScanner(testenv.Value(other.StdoutPipe()))
	testenv.Must(t, other.Start())
	output.Scan()

	testenv.Must(t, testenv.Value(fsutil.NewScratch(parent)).Close())
	testenv.ReadFile(t, output.Text())

	testenv.Must(t, other.Process.Kill())
	testenv.WantError(t, other.Wait(), "killed")
	testenv.Must(t, testenv.Value(fsutil.NewScratch(parent)).Close())
	wantEmpty(t, parent)
}

func TestSweepLeavesOtherFiles(t *testing.T) {
	parent := testenv.WriteFiles(t, map[string]string{
		"mine/new/notes":                               "",
		"shown.netlayer-tmp/new/notes":                 "",
		".file.netlayer-tmp":                           "",
		".netlayer-notes/new/notes":                    "",
		".named-alike.netlayer-tmp/notes":              "",
		".of-an-earlier-release.netlayer-tmp/new/half": "",
	})
	testenv.Must(t, os.Symlink("mine", filepath.Join(parent, ".link.netlayer-tmp")))
	running := testenv.Value(os.Open(filepath.Join(parent, ".of-an-earlier-release.netlayer-tmp")))
	defer running.Close()
	testenv.Must(t, syscall.Flock(int(running.Fd()), syscall.LOCK_EX))
	if os.Geteuid() == 0 {
		testenv.WriteFile(t, filepath.Join(parent, ".of-another-user.netlayer-tmp/new/half"), "")
		testenv.Must(t, os.Chown(filepath.Join(parent, ".of-another-user.netlayer-tmp"), 1, 1))
	}
	before := testenv.Listing(t, parent)
	fsutil.SweepScratch(parent)
	if diff := cmp.Diff(before, testenv.Listing(t, parent)); diff != "" {
		t.Error(diff)
	}
}

func TestConcurrentScratchesAreKept(t *testing.T) {
	parent := t.TempDir()
	var runs sync.WaitGroup
	for range 8 {
		runs.Go(func() {
			for range 50 {
				dir := testenv.Value(fsutil.NewScratch(parent))
				file := filepath.Join(dir.Path, "file")
				if err := errors.Join(os.WriteFile(file, nil, 0o600), os.Remove(file), dir.Close()); err != nil {
					t.Error(err)
				}
			}
		})
	}
	runs.Wait()
	wantEmpty(t, parent)
}

func TestTheWaitForANameCanBeInterrupted(t *testing.T) {
	parent := t.TempDir()
	ctx, interrupt := context.WithCancel(t.Context())
	defer testenv.Value(fsutil.NewNamedScratch(ctx, parent, "out")).Close()
	interrupt()
	if _, err := fsutil.NewNamedScratch(ctx, parent, "out"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
