// Package fsutil handles the build machine's files: atomic writes, paths through symbolic links, scratch
// folders that are cleaned up even after a kill, and the output and cache folders.
package fsutil
