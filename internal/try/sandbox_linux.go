package try

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	// sandboxName is the name under which this program is a sandbox.
	sandboxName   = "netlayer-try-sandbox"
	exitNoSandbox = 3
	pluginDir     = "/plugins"
	// newRoot is a directory that every system has. Only the sandbox sees what is mounted on it.
	newRoot = "/dev"
)

// An init serves every program that links this package, tests too.
func init() {
	if len(os.Args) == 1 && os.Args[0] == sandboxName && os.Getpid() == 1 {
		os.Exit(serve())
	}
}

// serve is the first process of the namespaces, so the kernel ends all the others with it.
func serve() (status int) {
	if err := enterRoot(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return exitNoSandbox
	}
	if err := serveJob(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func serveJob() error {
	var j job
	input := json.NewDecoder(os.Stdin)
	if err := input.Decode(&j); err != nil {
		return err
	}
	if err := install(j.Binaries, io.MultiReader(input.Buffered(), os.Stdin)); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1) // netlayer has ended.
	}()
	var result Result
	if j.NAD.Spec.Config != "" {
		result = j.run()
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}

// enterRoot leaves the host's files for a root in memory. Only its programs stay, read-only, as plugins run iptables.
func enterRoot() error {
	// netlayer's own caller may have left it descriptors. Before Linux 5.11 they stay open.
	_ = unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE); err != nil {
		return err
	}
	devices := map[string]int{}
	for _, name := range []string{"/dev/null", "/dev/zero", "/dev/random", "/dev/urandom", "/dev/net/tun"} {
		if fd, err := unix.Open(name, unix.O_PATH|unix.O_CLOEXEC, 0); err == nil {
			defer unix.Close(fd)
			devices[name] = fd
		}
	}
	if err := unix.Mount("tmpfs", newRoot, "tmpfs", unix.MS_NOSUID, "size=1g,mode=755"); err != nil {
		return fmt.Errorf("mount a tmpfs: %w", err)
	}
	for _, dir := range []string{"/dev", "/proc", "/sys", "/run", "/tmp", "/var", "/usr", pluginDir} {
		if err := os.Mkdir(newRoot+dir, 0o755); err != nil {
			return err
		}
	}
	for name, fd := range devices {
		if err := cmp.Or(touch(newRoot+name),
			mount("/proc/self/fd/"+strconv.Itoa(fd), newRoot+name, "", unix.MS_BIND)); err != nil {
			return err
		}
	}
	for name, to := range map[string]string{
		"/var/run": "../run", "/dev/fd": "/proc/self/fd", "/dev/stdin": "fd/0", "/dev/stdout": "fd/1",
		"/dev/stderr": "fd/2",
	} {
		if err := os.Symlink(to, newRoot+name); err != nil {
			return err
		}
	}
	for _, path := range []string{
		"/bin", "/sbin", "/lib", "/lib64", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/libexec",
		"/etc/alternatives", "/etc/ld.so.cache", "/etc/protocols",
	} {
		if err := lend(path); err != nil {
			return err
		}
	}
	const plain = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	// No reference plugin needs it, and a container may refuse it.
	_ = mount("sysfs", newRoot+"/sys", "sysfs", plain|unix.MS_RDONLY)
	for _, step := range []func() error{
		func() error { return mount("proc", newRoot+"/proc", "proc", plain) },
		// Only these sysctls belong to a namespace of ours.
		func() error { return mount(newRoot+"/proc/sys/net", newRoot+"/proc/sys/net", "", unix.MS_BIND) },
		func() error { return mount("", newRoot+"/proc", "", plain|unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY) },
		func() error { return os.Chdir(newRoot) },
		func() error { return os.NewSyscallError("pivot_root", unix.PivotRoot(".", ".")) },
		func() error { return os.NewSyscallError("umount", unix.Unmount(".", unix.MNT_DETACH)) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return os.Chdir("/")
}

// lend shows the sandbox one of the host's paths, if it has that one and can make it read-only.
func lend(path string) error {
	target := newRoot + path
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return nil //nolint:nilerr // Systems differ in which they have.
	case info.Mode()&os.ModeSymlink != 0:
		to, err := os.Readlink(path)
		return cmp.Or(err, os.MkdirAll(filepath.Dir(target), 0o755), os.Symlink(to, target))
	case info.IsDir():
		err = os.MkdirAll(target, 0o755)
	default:
		err = touch(target)
	}
	if err := cmp.Or(err, mount(path, target, "", unix.MS_BIND|unix.MS_REC)); err != nil {
		return err
	}
	readOnly := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
	if unix.MountSetattr(unix.AT_FDCWD, target, unix.AT_RECURSIVE, readOnly) != nil {
		// The kernel is older than 5.12.
		return unix.Unmount(target, unix.MNT_DETACH)
	}
	return nil
}

func mount(source, target, kind string, flags uintptr) error {
	if err := unix.Mount(source, target, kind, flags, ""); err != nil {
		return fmt.Errorf("mount %s: %w", cmp.Or(kind, source, target), err)
	}
	return nil
}

func touch(path string) error {
	return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o644))
}

func install(binaries []binary, from io.Reader) error {
	for _, b := range binaries {
		to, err := os.OpenFile(filepath.Join(pluginDir, b.Name), os.O_WRONLY|os.O_CREATE, 0o755)
		if err != nil {
			return err
		}
		_, err = io.CopyN(to, from, b.Size)
		if err = cmp.Or(err, to.Close()); err != nil {
			return err
		}
	}
	return nil
}
