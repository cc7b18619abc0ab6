// Package release tests one run of make release as its users get it: on machines with no Go, an empty home and no
// network but loopback. NETLAYER_DIST names a dist directory to test in place of a new one.
package release
