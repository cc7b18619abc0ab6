package fromcluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

// user has an empty directory and home, no kubectl, and none of this machine's kubeconfigs or proxies.
type user struct {
	t         *testing.T
	dir, home string
	env       []string
}

func newUser(t *testing.T, env ...string) *user {
	home := t.TempDir()
	return &user{t: t, dir: t.TempDir(), home: home, env: append(env, "HOME="+home, "PATH="+home)}
}

func (u *user) init(args ...string) testenv.Result {
	u.t.Helper()
	cmd := exec.Command(testenv.Netlayer(u.t), append([]string{"init", "--from-cluster"}, args...)...)
	cmd.Dir, cmd.Env = u.dir, u.env
	return testenv.Try(u.t, cmd)
}

// succeeds returns what init prints.
func (u *user) succeeds(args ...string) string {
	u.t.Helper()
	result := u.init(args...)
	if result.Status != 0 || result.Stderr != "" {
		u.t.Fatal(result)
	}
	return result.Stdout
}

// fails wants a message with the parts, and no file.
func (u *user) fails(args []string, parts ...string) {
	u.t.Helper()
	result := u.init(args...)
	if left := testenv.Value(os.ReadDir(u.dir)); result.Status != 1 || result.Stdout != "" || len(left) > 0 {
		u.t.Errorf("got %v, and the files %v", result, left)
	}
	testenv.WantText(u.t, result.Stderr, parts...)
}

func (u *user) path(name string) string { return filepath.Join(u.dir, name) }

func (u *user) read(name string) string { return testenv.ReadFile(u.t, u.path(name)) }

// kubeconfig writes one whose context is named shop, and returns the flag that names it.
func kubeconfig(t *testing.T, cluster, credentials string) []string {
	path := filepath.Join(t.TempDir(), "config")
	testenv.WriteFile(t, path, fmt.Sprintf(`current-context: shop
contexts: [{name: shop, context: {cluster: a, user: a}}]
clusters: [{name: a, cluster: {%s}}]
users: [{name: a, user: {%s}}]
`, cluster, credentials))
	return []string{"--kubeconfig", path}
}

// plugin is a user whose credentials come from a shell script.
func plugin(script string) string {
	return fmt.Sprintf("exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, "+
		"command: /bin/sh, args: [-c, %q]}", script)
}
