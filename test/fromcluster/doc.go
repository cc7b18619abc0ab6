// Package fromcluster runs netlayer init --from-cluster against a real API server, and against mocks of what goes
// wrong on the way to one.
package fromcluster
