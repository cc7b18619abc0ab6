// Package fsutil handles the build machine's files: atomic writes, paths through symbolic links, scratch
// directories that are cleaned up even after a kill, and the output and cache directories.
package fsutil
