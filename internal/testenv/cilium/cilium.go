//go:build linux

// Package cilium stands in for what Cilium's agent does to its CNI directory with cni.exclusive, its default.
// It does no networking: the test gives it a config of real plugins.
package cilium

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/testenv"
)

const (
	// ConfName is the config that the agent writes.
	ConfName = "05-cilium.conflist"
	// Suffix is what it adds to the name of every other config.
	Suffix = ".cilium_bak"
)

// Start keeps config in dir as ConfName and renames all other configs there, now and whenever dir changes, until stop
// or the end of the test. Like the agent it ignores a rename that fails, and works in a private copy of the node's
// mounts, as a container with a hostPath does. A dir under /proc/PID/root is one of that process's node.
func Start(tb testing.TB, dir, config string) (stop func()) {
	tb.Helper()
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	testenv.Must(tb, err)
	events := os.NewFile(uintptr(fd), "inotify")
	started, ended := make(chan error), make(chan struct{})
	go onOwnThread(func() {
		defer close(ended)
		dir, err := enterContainer(dir)
		if err == nil {
			const changes = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MODIFY | unix.IN_MOVE | unix.IN_ATTRIB
			_, err = unix.InotifyAddWatch(fd, dir, changes)
		}
		if err == nil {
			err = claim(dir, config)
		}
		started <- err
		for buffer := make([]byte, 1<<16); err == nil; {
			if _, err = events.Read(buffer); err == nil {
				_ = claim(dir, config) // The next change brings another try.
			}
		}
	})
	stop = func() {
		events.Close()
		<-ended
	}
	tb.Cleanup(stop)
	testenv.Must(tb, <-started)
	return stop
}

// onOwnThread calls f on a thread that ends with it. That is never the first one, which /proc/self describes.
func onOwnThread(f func()) {
	runtime.LockOSThread()
	if unix.Gettid() != unix.Getpid() {
		f()
		return
	}
	defer runtime.UnlockOSThread()
	done := make(chan struct{})
	go func() {
		defer close(done)
		onOwnThread(f)
	}()
	<-done
}

// enterContainer gives the thread its copy of the node's mounts, and returns dir as the node names it.
func enterContainer(dir string) (string, error) {
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return "", err
	}
	if parts := regexp.MustCompile(`^(/proc/\d+)/root(/.*)`).FindStringSubmatch(dir); parts != nil {
		if err := enterNode(parts[1]); err != nil {
			return "", err
		}
		dir = parts[2]
	}
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return "", err
	}
	return dir, errors.Join(unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""), os.MkdirAll(dir, 0o755))
}

func enterNode(process string) error {
	mounts, err := os.Open(process + "/ns/mnt")
	if err != nil {
		return err
	}
	defer mounts.Close()
	root, err := os.Open(process + "/root")
	if err != nil {
		return err
	}
	defer root.Close()
	if err := unix.Setns(int(mounts.Fd()), unix.CLONE_NEWNS); err != nil {
		return err
	}
	return errors.Join(root.Chdir(), unix.Chroot("."))
}

func claim(dir, config string) error {
	own := filepath.Join(dir, ConfName)
	if present, _ := os.ReadFile(own); string(present) != config {
		if err := errors.Join(os.WriteFile(own+".new", []byte(config), 0o600), os.Rename(own+".new", own)); err != nil {
			return err
		}
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		isConfig := slices.Contains([]string{".conf", ".conflist", ".json"}, filepath.Ext(path))
		if isConfig && path != own && !entry.IsDir() {
			_ = os.Rename(path, path+Suffix)
		}
	}
	return err
}
