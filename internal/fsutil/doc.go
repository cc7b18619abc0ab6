// Package fsutil is how netlayer touches the build machine's files: atomic writes, scratch folders that a killed
// run does not leave behind, and the output and cache folders.
package fsutil
