//go:build !linux

package testenv

import "os/exec"

// KillWithParent does nothing, as only Linux has a parent-death signal.
func KillWithParent(*exec.Cmd) {}
