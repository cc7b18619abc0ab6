//go:build linux

package release

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

func TestThePreCommitHook(t *testing.T) {
	m, hooks := newMachine(t, "pre-commit", "cp"), t.TempDir()
	m.export(map[string]string{"HOOKS": hooks, "CHECKOUT": testenv.Repo(t), "NETLAYER_RELEASES": releasesPage})
	commits := strings.Fields(m.run(`cd "$CHECKOUT"; cp --parents .pre-commit-hooks.yaml hack/pre-commit.sh "$HOOKS"
		cd "$HOOKS"; git init --quiet; git add .; git commit --quiet --message release
		git tag --message release v` + version + `; git commit --quiet --allow-empty --message later
		git rev-parse HEAD~ HEAD`))
	configure := func(rev string) {
		config := strings.NewReplacer("https://github.com/netlayer/netlayer", hooks, "v"+version, rev).
			Replace(inTheExamples(t, "netlayer-check"))
		testenv.WriteFile(t, filepath.Join(m.dir, ".pre-commit-config.yaml"), config)
	}
	const commit = "git add . && git commit --quiet --message change"
	m.run("git init --quiet; pre-commit install")

	configure("v" + version)
	m.damaged.Store(true)
	m.wantFailure(commit, "does not match SHA256SUMS")
	m.damaged.Store(false)
	m.run(commit)
	downloads := m.downloads.Load()
	m.run("sed -i 's/vlan = 50/vlan = 5000/' netlayer.toml")
	const finding = "netlayer.toml:11:8: error"
	m.wantFailure(commit, finding)
	if m.downloads.Load() != downloads {
		t.Error("the hook downloaded the release again")
	}

	// As after pre-commit autoupdate --freeze.
	configure(commits[0])
	m.wantFailure(commit, finding)

	configure(commits[1])
	m.wantFailure(commit, "rev is no release")
	installed := filepath.Join(unpack(t, dist(t, archiveName("linux", runtime.GOARCH))), "netlayer")
	testenv.Must(t, os.Symlink(installed, filepath.Join(m.bin, "netlayer")))
	m.wantFailure(commit, finding)
}
