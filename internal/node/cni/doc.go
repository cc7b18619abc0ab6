// Package cni holds what every CNI call of netlayer-node needs: the primary network, the networks that a pod
// requests, a place in the queue of calls, and running a plugin.
package cni
