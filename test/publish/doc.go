// Package publish tests netlayer publish as users run it: with the real binaries,
// against a real registry on loopback, and beside podman and skopeo.
package publish
