package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "sh" {
		main()
		return
	}
	m.Run()
}

// shell runs with nothing but itself on PATH, as in the image.
func shell(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	bin := t.TempDir()
	testenv.Must(t, os.Symlink(testenv.Value(os.Executable()), filepath.Join(bin, "sh")))
	cmd := exec.CommandContext(t.Context(), filepath.Join(bin, "sh"), args...)
	cmd.Dir, cmd.Env = t.TempDir(), []string{"PATH=" + bin}
	return cmd
}

func TestScripts(t *testing.T) {
	for _, c := range []struct {
		script, stdout, stderr string
		status                 int
	}{
		{
			script: `trap 'exit 1' TERM; set -e; set +o noclobber; (eval $'echo a\necho b') </dev/null`,
			stdout: "a\nb\n",
		},
		{script: "set -o errexit\n(eval 'sh -c \"exit 7\"; echo no') </dev/null\nexit 0", status: 7},
		{script: "set -o errexit\n: | eval 'false; echo no'\nexit 0", status: 1},
		{script: "set -o | grep pipefail >/dev/null && set -o pipefail; false | true", status: 1},
		{script: "echo a | grep b", status: 1},
		{script: "trap 'echo $?' EXIT\nexit 3", stdout: "3\n", status: 3},
		{script: "trap 'echo end' EXIT\necho a", stdout: "a\nend\n"},
		{script: "trap 'echo $?' EXIT\nfalse", stdout: "1\n", status: 1},
		{script: "if true\nthen exec sh -l -c 'echo $0 $1' a b\nfi\necho no", stdout: "a b\n"},
		{script: "mkdir -p a/b; cd a/b; echo x >f; touch f; touch g; cat g; cat ../b/f", stdout: "x\n"},
		{script: "echo 'echo $1' >s.tmp; chmod 777 s.tmp; mv s.tmp s; ./s a", stdout: "a\n"},
		{
			script: `echo a >log; sh -c '((./missing 2>/dev/null; sh -c "echo b") 2>&1 | tee -a log) &'; cat log`,
			stdout: "b\na\nb\n",
		},
		{script: "date -d 2022-01-31T16:47:55-08:00 +%s", stdout: "1643676475\n"},
		{script: "date -d '' +%s", stderr: "date: parsing time", status: 1},
		{script: "mkdir -m 700 a", stderr: "has only: mkdir -p DIRECTORY", status: 2},
		{script: "echo a | grep '^a'", stderr: "no regular expressions", status: 1},
		{script: "cat missing || echo goes on", stdout: "goes on\n", stderr: "no such file"},
		{script: "git status", stderr: "not found", status: 127},
		{script: "if true; then", stderr: "sh: ", status: 2},
	} {
		inline, piped := shell(t, "-c", c.script), shell(t)
		piped.Stdin = strings.NewReader(c.script)
		for _, cmd := range []*exec.Cmd{inline, piped} {
			if got := testenv.Try(t, cmd); got.Status != c.status || got.Stdout != c.stdout ||
				!strings.Contains(got.Stderr, c.stderr) || c.stderr == "" && got.Stderr != "" {
				t.Errorf("%s\nwith %d arguments: got %+v", c.script, len(cmd.Args)-1, got)
			}
		}
	}
}

func TestOpenInputIsRunAndTERMEndsTheWait(t *testing.T) {
	cmd := shell(t)
	input, output := testenv.Value(cmd.StdinPipe()), testenv.Value(cmd.StdoutPipe())
	testenv.Must(t, cmd.Start())
	testenv.Value(io.WriteString(input, "echo first\n"))
	if line, err := bufio.NewReader(output).ReadString('\n'); line != "first\n" {
		t.Errorf("got %q, %v", line, err)
	}
	testenv.Must(t, cmd.Process.Signal(syscall.SIGTERM))
	if cmd.Wait() == nil {
		t.Error("it ended as if it had passed")
	}
}
