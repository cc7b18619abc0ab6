package testenv

import (
	"bytes"
	"fmt"
	"os/exec"
	"slices"
	"testing"
)

// Run runs a program that must succeed, and returns its standard output.
func Run(tb testing.TB, name string, args ...string) string {
	tb.Helper()
	return Output(tb, exec.Command(name, args...))
}

// Output is Run for a command with its own directory, environment or input.
func Output(tb testing.TB, cmd *exec.Cmd) string {
	tb.Helper()
	out, err := output(cmd)
	Must(tb, err)
	return out
}

func output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

// Result is how a command exited, and what it printed. Status is -1 after a signal.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// Try runs a command that must start but may fail.
func Try(tb testing.TB, cmd *exec.Cmd) Result {
	tb.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		tb.Fatal(err)
	}
	return Result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Wrap has another program, such as unshare or nohup, run cmd.
func Wrap(cmd *exec.Cmd, name string, args ...string) *exec.Cmd {
	wrapped := exec.Command(name, slices.Concat(args, cmd.Args)...)
	wrapped.Dir, wrapped.Env = cmd.Dir, cmd.Env
	return wrapped
}

// OnSmallDisk runs cmd in a mount namespace in which dir is an empty tmpfs of a size such as "4m".
func OnSmallDisk(tb testing.TB, dir, size string, cmd *exec.Cmd) *exec.Cmd {
	tb.Helper()
	Root(tb)
	Tools(tb, "unshare", "mount")
	const script = `mount -t tmpfs -o size="$1" none "$2"; shift 2; exec "$@"`
	return Wrap(cmd, "unshare", "--mount", "sh", "-ec", script, "sh", size, dir)
}
