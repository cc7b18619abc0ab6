package device

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/netlayer/netlayer/internal/testenv"
)

// ErrUnreachable marks a script that SSH could not see through, as opposed to one that failed.
var ErrUnreachable = errors.New("no SSH connection")

const sshFailed = 255

// Shell runs scripts on the device as root. It uses the ssh program, so that the user's config, agent and jump
// hosts apply.
type Shell struct {
	command     []string
	destination string
	timeout     time.Duration
	// enter, if set, takes the place of SSH.
	enter func() []string
}

// NewLocalShell is for a device in namespaces of this machine. enter gives the start of a command that runs there.
func NewLocalShell(enter func() []string, timeout time.Duration) *Shell {
	return &Shell{enter: enter, timeout: timeout}
}

// NewShell takes ssh with its options. The timeout bounds each script and each wait.
func NewShell(t *testing.T, ssh []string, destination string, timeout time.Duration) *Shell {
	t.Helper()
	s := &Shell{destination: destination, timeout: timeout, command: slices.Concat(ssh, []string{
		"-T", "-oBatchMode=yes", "-oConnectTimeout=60", "-oServerAliveInterval=15", "-oServerAliveCountMax=8",
		"-oControlMaster=auto", "-oControlPersist=300", "-oControlPath=" + socketPath(t),
	})}
	t.Cleanup(s.Disconnect)
	return s
}

// socketPath is short enough for a Unix socket, which one in t.TempDir need not be.
func socketPath(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "device")
	testenv.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return filepath.Join(dir, "socket")
}

func (s *Shell) ssh(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.command[0], slices.Concat(s.command[1:], args)...)
	// The shared connection holds a killed client's pipes open.
	cmd.WaitDelay = time.Second
	return cmd
}

func (s *Shell) sh(ctx context.Context, script string) *exec.Cmd {
	if s.enter == nil {
		return s.ssh(ctx, "--", s.destination,
			`set -- sh -ec `+shellescape.Quote(script)+`; test "$USER" = root || set -- sudo -n "$@"; exec "$@"`)
	}
	line := append(s.enter(), "sh", "-ec", script)
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.WaitDelay = time.Second
	return cmd
}

// Disconnect drops the connection that the scripts share. The next script makes another.
func (s *Shell) Disconnect() {
	_ = s.ssh(context.Background(), "-O", "exit", "--", s.destination).Run() // There may be none.
}

func (s *Shell) run(script, input string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), s.timeout)
	defer cancel()
	cmd := s.sh(ctx, script)
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	err := cmd.Run()
	switch {
	case err == nil:
		return stdout.String(), nil
	case ctx.Err() != nil:
		err = fmt.Errorf("%w: no answer in %s", ErrUnreachable, s.timeout)
	case cmd.ProcessState == nil || cmd.ProcessState.ExitCode() == sshFailed:
		err = fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	return stdout.String(), fmt.Errorf("%s: %w\n%s%s", script, err, &stdout, &stderr)
}

// Try runs a script, which ends at its first failing command, and returns its standard output.
func (s *Shell) Try(script string) (string, error) { return s.run(script, "") }

// Sh runs a script that must succeed.
func (s *Shell) Sh(t *testing.T, script string) string {
	t.Helper()
	return s.ShWithInput(t, script, "")
}

// ShWithInput is Sh with standard input.
func (s *Shell) ShWithInput(t *testing.T, script, input string) string {
	t.Helper()
	out, err := s.run(script, input)
	testenv.Must(t, err)
	return out
}

// Succeeds runs a script that may fail, but must run.
func (s *Shell) Succeeds(t *testing.T, script string) bool {
	t.Helper()
	_, err := s.Try(script)
	if errors.Is(err, ErrUnreachable) {
		t.Fatal(err)
	}
	return err == nil
}

// WaitForScript repeats a script until it succeeds.
func (s *Shell) WaitForScript(t *testing.T, what, script string) (out string) {
	t.Helper()
	WaitFor(t, s.timeout, what, func() (err error) {
		out, err = s.Try(script)
		return err
	})
	return out
}

// LogState logs what tells why a scenario failed.
func (s *Shell) LogState(t *testing.T) {
	t.Helper()
	out, err := s.Try(`set +e; exec 2>&1; systemctl --failed; ip -br address; netlayer-node status
		journalctl -b -o short-monotonic | grep -E " netlayer[a-z-]*\[|: netlayer-" | tail -n 40 | cut -c -400
		journalctl -b -o short-monotonic -n 30 | cut -c -400`)
	if err != nil {
		out = err.Error()
	}
	t.Logf("the device:\n%s", out)
}

// WaitFor polls slowly, to spare a small device, and logs how long the wait took.
func WaitFor(t *testing.T, timeout time.Duration, what string, try func() error) {
	t.Helper()
	start := time.Now()
	if err := testenv.Poll(timeout, time.Second, try); err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
	t.Logf("%s after %s", what, time.Since(start).Round(time.Second))
}
