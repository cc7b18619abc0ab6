// Package vm boots an ostree device in qemu and takes it through its life:
// rebase, reboot, power cut, rollback and removal. See README.md.
package vm
