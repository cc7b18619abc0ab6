// Package gobuild compiles the commands of a Go module reproducibly: from verified source, with one version of
// Go, and with none of the user's build settings.
package gobuild

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/netlayer/netlayer/internal/lazy"
)

// userSettings say where Go finds modules and keeps its caches. They cannot
// change a binary, so they are the only settings of the user's that count.
var userSettings = []string{
	"GOAUTH", "GOCACHE", "GOCACHEPROG", "GOINSECURE", "GOMODCACHE", "GONOPROXY",
	"GONOSUMDB", "GOPATH", "GOPRIVATE", "GOPROXY", "GOSUMDB", "GOVCS",
}

// fixedSettings win over the go env file, which an empty value would not.
var fixedSettings = []string{
	"GOFLAGS=-mod=readonly", "GOWORK=off", "GO111MODULE=on", "CGO_ENABLED=0",
	"GOAMD64=v1", "GOARM64=v8.0", "GOFIPS140=off",
}

var goSetting = lazy.Regexp(`^(GO[A-Z0-9]+|C?GO_\w+)=`)

// Options choose a toolchain.
type Options struct {
	// Locked is the exact version of Go to use. Without it, the user's own is used if it is at least Minimum.
	Locked, Minimum string
	// Otherwise ends each error, with a cure that needs no Go.
	Otherwise string
	// DiskError wraps each failure to write, so that the caller can tell it from a failure of the module.
	DiskError func(error) error
}

// Toolchain runs one version of Go, isolated from the user's build settings.
type Toolchain struct {
	Version string

	program   string
	env       []string
	diskError func(error) error
}

// Find returns the locked version of Go, or with none the user's own.
// As go does, it fetches another version unless GOTOOLCHAIN forbids that.
func Find(ctx context.Context, options Options) (*Toolchain, error) {
	locked, minimum, orBundle := options.Locked, options.Minimum, options.Otherwise
	program, err := exec.LookPath("go")
	if err != nil {
		return nil, fmt.Errorf(
			"netlayer builds its binaries with Go, and there is no go on PATH; install %s from https://go.dev/dl/, %s",
			cmp.Or(locked, minimum+" or later"), orBundle)
	}
	probe := Toolchain{program: program, diskError: options.DiskError}
	settings, err := probe.goEnv(ctx)
	if err != nil {
		return nil, err
	}
	have, want := settings["GOVERSION"], locked
	problem := fmt.Sprintf("the lock pins %s, and %s is %s; install that version, move the pin with netlayer lock",
		locked, program, have)
	if locked == "" {
		want, problem = have,
			fmt.Sprintf("%s is %s, which is too old; install %s or later from https://go.dev/dl/",
				program, have, minimum)
		if IsOlder(have, minimum) {
			want = minimum
		}
	}
	if want != have {
		switch mode := settings["GOTOOLCHAIN"]; {
		case mode == "" || want != releaseOf(want):
			return nil, fmt.Errorf("%s, %s", problem, orBundle)
		case !strings.HasSuffix(mode, "auto"):
			return nil, fmt.Errorf("%s, set GOTOOLCHAIN=auto so that Go fetches it, %s", problem, orBundle)
		}
		if settings, err = probe.goEnv(ctx, "GOTOOLCHAIN="+want); err != nil {
			return nil, fmt.Errorf("%s, %s\nfetch %s: %w", problem, orBundle, want, err)
		}
		if settings["GOVERSION"] != want {
			return nil, fmt.Errorf("%s, %s", problem, orBundle)
		}
	}
	env := append(environment(), "GOENV=off", "GOTOOLCHAIN=local", "GOROOT="+settings["GOROOT"])
	for _, name := range userSettings {
		env = append(env, name+"="+settings[name])
	}
	// The go on PATH may be a version manager's wrapper, which chooses by directory.
	if direct, err := exec.LookPath(filepath.Join(settings["GOROOT"], "bin", "go")); err == nil {
		program = direct
	}
	return &Toolchain{Version: want, program: program, env: env, diskError: options.DiskError}, nil
}

var goRelease = lazy.Regexp(`go1(\.\d+)+((rc|beta)\d+)?`)

// releaseOf drops what a vendor adds, as in "go1.26.8 (Red Hat 1.26.8-1.el9)".
func releaseOf(goVersion string) string { return goRelease().FindString(goVersion) }

// IsOlder compares two versions of Go, ignoring what a vendor adds.
func IsOlder(goVersion, than string) bool { return version.Compare(releaseOf(goVersion), than) < 0 }

// environment is the process's, with no Go settings but the fixed and the kept ones.
func environment(keep ...string) []string {
	keep = append(keep, "GOMAXPROCS", "GOMEMLIMIT", "GOGC")
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return goSetting().MatchString(entry) && !slices.Contains(keep, name)
	})
	return append(env, fixedSettings...)
}

// goEnv asks Go for the user's settings, wherever they were made.
func (t *Toolchain) goEnv(ctx context.Context, extra ...string) (map[string]string, error) {
	names := append([]string{"GOVERSION", "GOTOOLCHAIN", "GOROOT"}, userSettings...)
	env := append(environment(append(names, "GOENV")...), extra...)
	// In the root directory, no go.mod of the user's chooses the version.
	out, err := t.run(ctx, "/", env, append([]string{"env", "-json"}, names...)...)
	if err != nil {
		return nil, err
	}
	var settings map[string]string
	if err := json.Unmarshal(out, &settings); err != nil {
		return nil, fmt.Errorf("read the output of go env: %w", err)
	}
	return settings, nil
}

// run returns go's standard output, also when it fails.
func (t *Toolchain) run(ctx context.Context, dir string, env []string, args ...string) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, t.program, args...)
	cmd.Dir, cmd.Env = dir, slices.Concat(t.env, env, []string{"PWD=" + dir})
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	// A group of its own lets cancelling stop the compilers too.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	err := cmd.Run()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err == nil:
		return stdout.Bytes(), nil
	case strings.Contains(stderr.String(), syscall.ENOSPC.Error()):
		// Go has no other way to say so.
		return nil, t.diskError(fmt.Errorf("%w, or in Go's own caches", syscall.ENOSPC))
	}
	if message := lastLines(stderr.String()); message != "" {
		err = errors.New(message)
	}
	return stdout.Bytes(), fmt.Errorf("go %s: %w", args[0], err)
}

// lastLines is the end of go's error output, without its progress lines.
func lastLines(stderr string) string {
	lines := slices.DeleteFunc(strings.Split(strings.TrimSpace(stderr), "\n"), func(line string) bool {
		return strings.HasPrefix(line, "go: downloading ")
	})
	return strings.Join(lines[max(0, len(lines)-12):], "\n")
}
