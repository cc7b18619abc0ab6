// Package cni holds what every CNI call of netlayer-node needs: the runtime's settings and the primary network, the
// networks that a pod requests, a slot in the queue of calls, and running a plugin.
package cni
