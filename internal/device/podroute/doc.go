// Package podroute reads and changes the routes of the current network namespace, which is a pod's.
package podroute
