package cni

import (
	"errors"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// runAsGroup runs cmd so that all its processes end when we do, or its context.
// A runtime that gives up kills only us, and its DEL must not race with an orphan.
//
// The parent-death signal reaches only our own child. For the rest we hold both ends of a
// pipe, and ask for SIGKILL to be sent to the group when either sees the other close.
func runAsGroup(cmd *exec.Cmd) error {
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		return err
	}
	defer func() {
		// What a plugin leaves running on purpose is not killed.
		_ = setOnBothEnds(pipe, unix.F_SETFL, 0)
		unix.Close(pipe[0])
		unix.Close(pipe[1])
	}()
	if err := errors.Join(setOnBothEnds(pipe, unix.F_SETSIG, int(unix.SIGKILL)),
		setOnBothEnds(pipe, unix.F_SETFL, unix.O_ASYNC)); err != nil {
		return err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: unix.SIGKILL}
	cmd.Cancel = func() error { return unix.Kill(-cmd.Process.Pid, unix.SIGKILL) }
	if err := cmd.Start(); err != nil {
		return err
	}
	_ = setOnBothEnds(pipe, unix.F_SETOWN, -cmd.Process.Pid) // It fails only if the group has ended.
	return cmd.Wait()
}

func setOnBothEnds(pipe [2]int, command, value int) error {
	_, readErr := unix.FcntlInt(uintptr(pipe[0]), command, value)
	_, writeErr := unix.FcntlInt(uintptr(pipe[1]), command, value)
	return errors.Join(readErr, writeErr)
}
