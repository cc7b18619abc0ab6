// Package sriov tests pools on a real kernel and qemu's igb card, with the baked plugins and no Kubernetes.
package sriov
