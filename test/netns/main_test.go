//go:build linux

// Package netns tests a pod's data path with a built layer at its real paths:
// real Multus, plugins, API server, DHCP server and journal, with libcni as the runtime.
package netns

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/testenv"
)

const (
	isolatedVariable = "NETLAYER_TEST_ISOLATED"
	// machineNetFD is the network namespace that the tests were started in.
	machineNetFD = 3
)

// TestMain runs the tests in mount and network namespaces of their own.
func TestMain(m *testing.M) {
	switch {
	case filepath.Base(os.Args[0]) == probeType:
		runProbe()
	case os.Getenv(isolatedVariable) != "":
		unix.CloseOnExec(machineNetFD)
		m.Run()
	default:
		cmd, err := startIsolated()
		if err != nil {
			// Each test then says what it lacks.
			m.Run()
		} else if cmd.Wait() != nil {
			os.Exit(1)
		}
	}
}

func startIsolated() (*exec.Cmd, error) {
	self, selfErr := os.Executable()
	machineNet, err := os.Open("/proc/self/ns/net")
	if err := errors.Join(selfErr, err); err != nil {
		return nil, err
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env = append(os.Environ(), isolatedVariable+"=1")
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = os.Stdout, os.Stderr, []*os.File{machineNet}
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS | unix.CLONE_NEWNET, Pdeathsig: unix.SIGKILL}
	return cmd, cmd.Start()
}

func requireIsolation(tb testing.TB) {
	tb.Helper()
	if os.Getenv(isolatedVariable) == "" {
		testenv.Missing(tb, "root, to make mount and network namespaces")
	}
	testenv.Tools(tb, "ip", "ping")
	testenv.Run(tb, "ip", "link", "set", "lo", "up")
}

// onMachineNetwork runs a build, which may have Go modules to download.
func onMachineNetwork(tb testing.TB, build func()) {
	tb.Helper()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	isolated, err := os.Open("/proc/thread-self/ns/net")
	testenv.Must(tb, err)
	defer isolated.Close()
	testenv.Must(tb, unix.Setns(machineNetFD, unix.CLONE_NEWNET))
	defer func() { testenv.Must(tb, unix.Setns(int(isolated.Fd()), unix.CLONE_NEWNET)) }()
	build()
}

// background starts a server that ends with the test.
func background(tb testing.TB, cmd *exec.Cmd) (stop func()) {
	tb.Helper()
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL}
	started, ended := make(chan error), make(chan struct{})
	go func() {
		defer close(ended)
		// The signal comes when the parent thread ends, so this one is kept for as long.
		runtime.LockOSThread()
		err := cmd.Start()
		if started <- err; err == nil {
			_ = cmd.Wait()
		}
	}()
	testenv.Must(tb, <-started)
	stop = func() {
		_ = cmd.Process.Kill()
		<-ended
	}
	tb.Cleanup(stop)
	return stop
}

// await repeats try until it succeeds.
func await(tb testing.TB, try func() error) {
	tb.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			tb.Fatal(err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func awaitThat(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	await(tb, func() error {
		if !holds() {
			return fmt.Errorf("waited in vain until %s", what)
		}
		return nil
	})
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
