//go:build linux

package release

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"
	"github.com/google/go-containerregistry/pkg/crane"
	"go.yaml.in/yaml/v3"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/podman"
)

// proposeAChange leaves the project a repository whose last commit edits a VLAN, with a key pair beside its files.
func (m *machine) proposeAChange() (baseCommit string) {
	m.t.Helper()
	author := filepath.Join(unpack(m.t, dist(m.t, archiveName("linux", runtime.GOARCH))), "netlayer")
	return m.run(`
		cosign generate-key-pair >&2
		HOME=$(mktemp -d) ` + shellescape.Quote(author) + ` lock >&2
		git init --quiet && git add netlayer.toml netlayer.lock pod.yaml && git commit --quiet --message before
		git rev-parse HEAD
		sed -i 's/vlan = 50/vlan = 51/' netlayer.toml && git commit --quiet --all --message after`)
}

func (m *machine) read(name string) string {
	m.t.Helper()
	return testenv.ReadFile(m.t, filepath.Join(m.dir, name))
}

func (m *machine) wantReviewed(report string) {
	m.t.Helper()
	if text := m.read(report); !strings.Contains(text, "vlan: 51") {
		m.t.Errorf("the report is\n%s", text)
	}
}

// wantPublishedOnce runs a job, and then again for a later commit that leaves the image as it is.
func (m *machine) wantPublishedOnce(publish func()) {
	m.t.Helper()
	image := m.plain + "/edge/factory:"
	publish()
	before, err := crane.Digest(image + "stable")
	testenv.Must(m.t, err)
	_, err = crane.Digest(image + strings.Replace(before, ":", "-", 1) + ".sig")
	testenv.Must(m.t, err)
	config := testenv.Value(testenv.Value(crane.Pull(image + "stable")).ConfigFile())
	if got, want := fmt.Sprint(config.Created.Unix()), m.run("git log -1 --format=%ct"); got != want {
		m.t.Errorf("the image's date is %s, and the commit's %s", got, want)
	}

	m.run(`rm digest.txt; echo '# a remark' >>netlayer.toml
		GIT_COMMITTER_DATE=2090-01-01T00:00:00Z git commit --quiet --all --message later`)
	publish()
	if after := testenv.Value(crane.Digest(image + "stable")); after != before || m.read("digest.txt") != before {
		m.t.Errorf("the tag went from %s to %s, and digest.txt has %q", before, after, m.read("digest.txt"))
	}
}

func (m *machine) wantDamageRefused(install string) {
	m.t.Helper()
	m.damaged.Store(true)
	m.wantFailure(install, "did NOT match")
	m.damaged.Store(false)
}

func TestTheGitHubWorkflow(t *testing.T) {
	testenv.Tools(t, "actionlint", "shellcheck")
	path := testenv.Repo(t, "examples/ci/github-actions.yml")
	testenv.Run(t, "actionlint", path)
	var workflow struct {
		Env  map[string]string
		Jobs map[string]struct{ Steps []struct{ Name, Run string } }
	}
	testenv.Must(t, yaml.Unmarshal([]byte(testenv.ReadFile(t, path)), &workflow))
	m, paths := newMachine(t, "cosign"), filepath.Join(testenv.WriteFiles(t, map[string]string{"path": ""}), "path")
	// Not every kernel has the VLAN filtering that the example's network needs for netlayer try.
	m.run(`printf '[[network]]\nname = "plain"\ntype = "bridge"\nbridge = "br-plain"\n' >>netlayer.toml`)
	m.export(workflow.Env)
	m.export(map[string]string{
		"BASE_COMMIT": m.proposeAChange(), "RUNNER_TEMP": t.TempDir(), "GITHUB_PATH": paths,
		"GITHUB_STEP_SUMMARY": "summary.md", "REGISTRY_AUTH": "{}", "COSIGN_KEY": m.read("cosign.key"),
	})
	steps := workflow.Jobs["netlayer"].Steps
	for _, step := range steps[:len(steps)-1] {
		if step.Name == "Install netlayer" {
			m.wantDamageRefused(step.Run)
		}
		m.run(step.Run)
		m.export(map[string]string{"PATH": strings.ReplaceAll(testenv.ReadFile(t, paths), "\n", ":") + m.bin})
	}
	m.wantReviewed("summary.md")
	m.wantPublishedOnce(func() { m.run(steps[len(steps)-1].Run) })
}

func TestTheGitLabPipeline(t *testing.T) {
	var pipeline struct {
		Variables map[string]string
		Review    struct {
			BeforeScript []string `yaml:"before_script"`
			Script       []string
		}
		Publish struct {
			Image struct {
				Name       string
				Entrypoint []string
			}
			Script []string
		}
	}
	testenv.Must(
		t,
		yaml.Unmarshal([]byte(testenv.ReadFile(t, testenv.Repo(t, "examples/ci/gitlab-ci.yml"))), &pipeline),
	)
	m := newMachine(t, "cosign")
	m.export(pipeline.Variables)
	m.export(map[string]string{"CI_MERGE_REQUEST_DIFF_BASE_SHA": m.proposeAChange(), "CI_PROJECT_DIR": m.dir})
	review := strings.Join(append(pipeline.Review.BeforeScript, pipeline.Review.Script...), "\n")
	m.wantDamageRefused(review)
	m.run(review)
	m.wantReviewed("changes.txt")

	m.copyImage(t)
	store, job := podman.New(t), pipeline.Publish
	m.wantPublishedOnce(func() {
		variables := map[string]string{
			"COSIGN_KEY_FILE": "cosign.key", "COSIGN_PASSWORD": "secret",
			"CI_COMMIT_TIMESTAMP": m.run("git log -1 --format=%cI"),
		}
		maps.Copy(variables, pipeline.Variables)
		script := "cd /builds/project\n"
		for name, value := range variables {
			script += "export " + name + "=" + shellescape.Quote(value) + "\n"
		}
		image := os.Expand(job.Image.Name, func(name string) string { return variables[name] })
		// The runner's shell reads the job from standard input. hack/release/sh tests the rest of what it sends.
		cmd := m.container(store, "--interactive", "--entrypoint="+job.Image.Entrypoint[0],
			"--volume", m.dir+":/builds/project", m.local(image), "sh", "-c", "exec /bin/sh")
		cmd.Stdin = strings.NewReader(m.local("set -e\n" + script + strings.Join(job.Script, "\n") + "\n"))
		testenv.Output(t, cmd)
	})
}
