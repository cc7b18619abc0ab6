package gobuild

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

const minimumGo = "go1.26.8"

// fakeGo puts on PATH a script that answers go env as some release would, and cannot fetch another.
func fakeGo(t *testing.T, goVersion, mode string) {
	t.Helper()
	dir := t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\n[ -z \"$GOTOOLCHAIN\" ] || { echo \"no $GOTOOLCHAIN here\" >&2; exit 1; }\n"+
		"echo '{\"GOVERSION\":%q,\"GOTOOLCHAIN\":%q}'\n", goVersion, mode)
	testenv.Must(t, os.WriteFile(filepath.Join(dir, "go"), []byte(script), 0o755))
	t.Setenv("PATH", dir)
	t.Setenv("GOTOOLCHAIN", "")
}

func TestUnsuitableGoIsExplained(t *testing.T) {
	for _, c := range []struct{ have, mode, locked, want string }{
		{"go1.19.8", "", "", "go1.19.8, which is too old; install " + minimumGo},
		{"go1.22.1", "local", "", "set GOTOOLCHAIN=auto"},
		{"go1.22.1", "auto", "", "no " + minimumGo + " here"},
		{"go1.90.1", "local", "go1.90.2", "the lock pins go1.90.2"},
		{"go1.90.1", "auto", "go1.90.2", "no go1.90.2 here"},
		{"go1.90.1", "auto", "go1.90.1 (Vendor 1)", "move the pin with netlayer lock"},
	} {
		fakeGo(t, c.have, c.mode)
		_, err := Find(t.Context(), Options{Locked: c.locked, Minimum: minimumGo, Otherwise: "or use --bundle"})
		testenv.WantError(t, err, c.want, "--bundle")
	}
}

func TestFullDiskIsADiskError(t *testing.T) {
	dir := t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\necho 'write: %v' >&2\nexit 1\n", syscall.ENOSPC)
	testenv.Must(t, os.WriteFile(filepath.Join(dir, "go"), []byte(script), 0o755))
	t.Setenv("PATH", dir)
	errDisk := errors.New("disk")
	_, err := Find(t.Context(), Options{DiskError: func(err error) error { return errors.Join(errDisk, err) }})
	if !errors.Is(err, errDisk) || !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
}
