// Package device is the acceptance suite for one device, of which it knows only an SSH command, a kubeconfig and the
// names of images. It learns the networks from the booted layer. docs/canary.md says how to run it, and test/vm runs
// it on an emulated device.
package device
