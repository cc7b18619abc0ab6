//go:build linux

// Package namespace runs a test binary again in new Linux namespaces.
package namespace

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"github.com/containernetworking/plugins/pkg/ns"

	"github.com/netlayer/netlayer/internal/testenv"
)

const (
	// InsideVariable is set for a test binary that has its namespaces.
	InsideVariable = "NETLAYER_TEST_NAMESPACES"
	// hostNetworkFD is the network namespace that the tests were started in.
	hostNetworkFD = 3
)

// ErrNotStarted means that the namespaces could not be made, usually because the test is not root.
var ErrNotStarted = errors.New("cannot start the test binary in new namespaces")

func init() {
	if Inside() {
		syscall.CloseOnExec(hostNetworkFD)
	}
}

// Inside reports whether Run started this process.
func Inside() bool { return os.Getenv(InsideVariable) != "" }

// Self is a command for the running test binary.
func Self(args ...string) *exec.Cmd { return exec.Command(testenv.Value(os.Executable()), args...) }

// Run runs a command from Self in new mount and network namespaces, and in any others that cloneFlags names.
func Run(cmd *exec.Cmd, cloneFlags uintptr) error {
	hostNetwork, err := os.Open("/proc/self/ns/net")
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	defer hostNetwork.Close()
	cmd.Env, cmd.ExtraFiles = append(cmd.Environ(), InsideVariable+"=1"), []*os.File{hostNetwork}
	// Go makes the mounts private only if their namespace is in Unshareflags.
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   cloneFlags,
		Unshareflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET,
	}
	testenv.KillWithParent(cmd)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	return cmd.Wait()
}

// OnHostNetwork calls f in the network namespace that Run left, as a build that downloads Go modules needs.
func OnHostNetwork(tb testing.TB, f func()) {
	tb.Helper()
	returned := false
	testenv.Must(tb, ns.WithNetNSPath(fmt.Sprint("/proc/self/fd/", hostNetworkFD), func(ns.NetNS) error {
		f()
		returned = true
		return nil
	}))
	if !returned {
		// f failed or skipped the test, which ended only the goroutine that ns gave it.
		runtime.Goexit()
	}
}
