//go:build linux

// Package netns tests a pod's data path with a built layer at its real paths:
// real Multus, plugins, API server, DHCP server and journal, with libcni as the runtime.
package netns

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/namespace"
)

// TestMain runs the tests in mount and network namespaces of their own.
func TestMain(m *testing.M) {
	switch {
	case filepath.Base(os.Args[0]) == probeType:
		runProbe()
	case namespace.Inside():
		m.Run()
	default:
		cmd := namespace.Self(os.Args[1:]...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		if err := namespace.Run(cmd, 0); errors.Is(err, namespace.ErrNotStarted) {
			// Each test then says what it lacks.
			m.Run()
		} else if err != nil {
			os.Exit(1)
		}
	}
}

func requireIsolation(tb testing.TB) {
	tb.Helper()
	if !namespace.Inside() {
		testenv.Missing(tb, "root, to make mount and network namespaces")
	}
	testenv.Tools(tb, "ip", "ping")
	testenv.Run(tb, "ip", "link", "set", "lo", "up")
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
