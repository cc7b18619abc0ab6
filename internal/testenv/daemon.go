package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// Daemon is a background process. On Linux it dies with the test binary, even if that is killed.
type Daemon struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// StartDaemon runs cmd until Stop or the end of the test. A failed test shows the end of its output.
func StartDaemon(tb testing.TB, cmd *exec.Cmd) *Daemon {
	tb.Helper()
	d := StartSharedDaemon(tb, cmd, filepath.Join(tb.TempDir(), "log"))
	tb.Cleanup(func() {
		d.Stop()
		if tb.Failed() {
			tb.Logf("%s:\n%s", cmd, d.Tail())
		}
	})
	return d
}

// StartSharedDaemon registers no cleanup, so the daemon can outlive the subtest tb. The caller must stop it.
func StartSharedDaemon(tb testing.TB, cmd *exec.Cmd, logPath string) *Daemon {
	tb.Helper()
	log, err := os.Create(logPath)
	Must(tb, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	KillWithParent(cmd)
	d, started := &Daemon{cmd: cmd, logPath: logPath, exited: make(chan struct{})}, make(chan error)
	go func() {
		defer close(d.exited)
		// See KillWithParent.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err == nil {
			_ = cmd.Wait() // A daemon normally ends by being killed.
		}
	}()
	Must(tb, <-started)
	return d
}

// Process is for signals and the process ID.
func (d *Daemon) Process() *os.Process { return d.cmd.Process }

// Exited is closed when the daemon has exited.
func (d *Daemon) Exited() <-chan struct{} { return d.exited }

// Stop kills the daemon and waits for it. It does nothing if d is nil or has exited.
func (d *Daemon) Stop() {
	if d != nil {
		_ = d.cmd.Process.Kill() // It may be gone already.
		<-d.exited
	}
}

// Running reports whether the daemon has yet to exit.
func (d *Daemon) Running() bool {
	select {
	case <-d.exited:
		return false
	default:
		return true
	}
}

// WantRunning ends the test if the daemon has exited, so that a wait for it fails early.
func (d *Daemon) WantRunning(tb testing.TB) {
	tb.Helper()
	if !d.Running() {
		tb.Fatalf("%s exited:\n%s", d.cmd, d.Tail())
	}
}

// Log is the daemon's standard output and error so far.
func (d *Daemon) Log() string {
	log, err := os.ReadFile(d.logPath)
	if err != nil {
		return err.Error()
	}
	return string(log)
}

// Tail is the last 40 lines of Log.
func (d *Daemon) Tail() string {
	lines := strings.Split(d.Log(), "\n")
	return strings.Join(lines[max(0, len(lines)-40):], "\n")
}
