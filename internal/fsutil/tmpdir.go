package fsutil

import (
	"context"
	"os"
)

type ownsProcessKey struct{}

// OwnProcess allows ScratchAsTMPDIR to change the environment. Only a main function may
// call it: in a user's program, other goroutines have temporary files too.
func OwnProcess(ctx context.Context) context.Context {
	return context.WithValue(ctx, ownsProcessKey{}, true)
}

// ScratchAsTMPDIR points TMPDIR at a new directory until restore removes that. It is for
// a library that cannot be told where to put its files.
func ScratchAsTMPDIR(ctx context.Context) (restore func()) {
	if ctx.Value(ownsProcessKey{}) == nil {
		return func() {}
	}
	dir, err := NewScratch(os.TempDir())
	if err != nil {
		return func() {} // the library will say so, if it needs the directory at all
	}
	old, wasSet := os.LookupEnv("TMPDIR")
	_ = os.Setenv("TMPDIR", dir.Path)
	return func() {
		if wasSet {
			_ = os.Setenv("TMPDIR", old)
		} else {
			_ = os.Unsetenv("TMPDIR")
		}
		_ = dir.Close()
	}
}
