package testenv

import (
	"os/exec"
	"syscall"
)

// KillWithParent has the kernel kill cmd when the thread that starts it exits. A
// caller must therefore stay locked to its thread for as long as cmd runs.
func KillWithParent(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
}
