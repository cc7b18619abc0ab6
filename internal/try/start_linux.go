package try

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// nobody is who root becomes, since the host's files and sysctls obey its root in any namespace.
	nobody = 65534
	// grace is for a sandbox's own work, beside the plugins'.
	grace = time.Minute
)

// start runs a job in a sandbox.
func start(ctx context.Context, j *job) (Result, error) {
	j.Unloaded = unloadedModules()
	text, err := json.Marshal(j)
	if err != nil {
		return Result{}, err
	}
	input := [][]byte{text}
	for _, b := range j.Binaries {
		input = append(input, b.content)
	}
	limited, cancel := context.WithTimeout(ctx, 2*j.Timeout+grace)
	defer cancel()
	output, err := runSandbox(limited, input, os.Geteuid() == 0)
	if errors.Is(err, errNoSandbox) && os.Geteuid() == 0 {
		// A container may have no other user, or this program may be root's alone.
		output, err = runSandbox(limited, input, false)
	}
	switch {
	case ctx.Err() != nil:
		return Result{}, ctx.Err()
	case errors.Is(err, errNoSandbox):
		return Result{}, fmt.Errorf("%w\n%s", err, cure(os.ReadFile, os.Geteuid() == 0))
	case err != nil:
		return Result{}, fmt.Errorf("the trial of %s ended early: %w", j.NAD.ID(), err)
	}
	var result Result
	return result, json.Unmarshal(output, &result)
}

var errNoSandbox = errors.New("cannot make the namespaces to try networks in")

func runSandbox(ctx context.Context, input [][]byte, asNobody bool) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Args, cmd.Env, cmd.Dir = []string{sandboxName}, []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}, "/"
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	uid, gid := os.Geteuid(), os.Getegid()
	if asNobody {
		uid, gid = nobody, nobody
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID |
			unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
		UidMappings:                []syscall.SysProcIDMap{{HostID: uid, Size: 1}},
		GidMappings:                []syscall.SysProcIDMap{{HostID: gid, Size: 1}},
		GidMappingsEnableSetgroups: asNobody,
		Credential:                 &syscall.Credential{NoSetGroups: !asNobody},
		Setsid:                     true,
	}
	// It stays open: the sandbox ends when it closes, however we end.
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		if errno, ok := errors.AsType[syscall.Errno](err); ok {
			err = errno
		}
		return nil, fmt.Errorf("%w: %w", errNoSandbox, err)
	}
	for _, part := range input {
		_, _ = stdin.Write(part) // Wait tells why it is not read.
	}
	switch err := cmd.Wait(); {
	case cmd.ProcessState.ExitCode() == exitNoSandbox:
		return nil, fmt.Errorf("%w: %s", errNoSandbox, strings.TrimSpace(stderr.String()))
	case err != nil:
		return nil, fmt.Errorf("%w: %s", err, strings.TrimSpace(stderr.String()))
	}
	return stdout.Bytes(), nil
}

// cure finds what forbids the namespaces.
func cure(read func(string) ([]byte, error), isRoot bool) string {
	is := func(sysctl, value string) bool {
		text, _ := read("/proc/sys/" + strings.ReplaceAll(sysctl, ".", "/")) // Most kernels lack some.
		return strings.TrimSpace(string(text)) == value
	}
	const (
		apparmor = "kernel.apparmor_restrict_unprivileged_userns"
		clone    = "kernel.unprivileged_userns_clone"
		most     = "user.max_user_namespaces"
	)
	switch {
	case is(most, "0"):
		return "User namespaces are switched off. Run: sudo sysctl " + most + "=1000"
	case !isRoot && is(apparmor, "1"):
		return "AppArmor keeps user namespaces for root. Use sudo, or first run: sudo sysctl " + apparmor + "=0"
	case !isRoot && is(clone, "0"):
		return "User namespaces are for root only. Use sudo, or first run: sudo sysctl " + clone + "=1"
	}
	return "A container forbids them by its seccomp profile and its masked /proc: start it with --privileged, " +
		"or run netlayer try outside it. The kernel forbids them in a chroot too."
}

// unloadedModules are those that are not in the kernel yet, and that may give the host interfaces as they load.
func unloadedModules() []string {
	if _, err := os.Stat("/proc/modules"); err != nil {
		return nil // This kernel loads none.
	}
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	builtIn, _ := os.ReadFile("/lib/modules/" + strings.TrimSpace(string(release)) + "/modules.builtin")
	return slices.DeleteFunc([]string{"dummy", "ifb"}, func(name string) bool {
		_, err := os.Stat("/sys/module/" + name)
		return err == nil || bytes.Contains(builtIn, []byte("/"+name+".ko"))
	})
}
