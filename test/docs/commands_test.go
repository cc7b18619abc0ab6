package docs_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"go.yaml.in/yaml/v3"

	"github.com/netlayer/netlayer/internal/cli"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/registry"
)

// workplace is a user's directory with all that the docs' commands name. An
// in-process registry stands in for registry.example.com; test/publish uses a real one.
type workplace struct {
	t         *testing.T
	dir, host string
	env       []string
}

func newWorkplace(t *testing.T) *workplace {
	t.Helper()
	testenv.Tools(t, "bash", "cosign")
	server := registry.Start(t)
	w := &workplace{t: t, host: server.Host}
	for _, base := range []string{"edge/microshift-bootc:4.20", "edge/os:stable"} {
		registry.Push(t, w.host+"/"+base, registry.BaseIndex())
	}

	example := func(name string) string { return w.local(testenv.ReadFile(t, testenv.Repo(t, "examples", name))) }
	files := map[string]string{"registries.conf": server.RegistriesConf()}
	for _, file := range []string{"netlayer.toml", "pod.yaml"} {
		files["work/"+file], files["main/"+file], files["work/examples/bridge/"+file] = example("sites/"+file),
			example("bridge/"+file), example("bridge/"+file)
	}
	for _, file := range []string{"netlayer.toml", "pod.yaml", "north.toml", "south.toml"} {
		files["work/sites/"+file] = example("sites/" + file)
	}
	for _, file := range []string{"netlayer.toml", "pod.yaml", "stores.csv"} {
		files["work/examples/fleet/"+file] = example("fleet/" + file)
	}
	files["work/deploy/cameras.yaml"] = example("kustomize/base/cameras.yaml")
	root := testenv.WriteFiles(t, files)
	w.dir = filepath.Join(root, "work")
	w.env = append(os.Environ(),
		"PATH="+filepath.Dir(testenv.Netlayer(t))+":"+os.Getenv("PATH"),
		"CONTAINERS_REGISTRIES_CONF="+filepath.Join(root, "registries.conf"),
		"COSIGN_PASSWORD=secret", "TMPDIR="+root,
		"GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@example.com")
	w.run("cosign generate-key-pair")
	return w
}

func (w *workplace) local(text string) string {
	return strings.ReplaceAll(text, "registry.example.com", w.host)
}

func (w *workplace) command(script string) *exec.Cmd {
	cmd := exec.Command("bash", "-e", "-o", "pipefail", "-c", w.local(script))
	cmd.Dir, cmd.Env = w.dir, w.env
	return cmd
}

func (w *workplace) run(script string) string {
	w.t.Helper()
	return testenv.Output(w.t, w.command(script))
}

// takeFilesOf saves the spec that a page heads with its file's name, and the page's table, as a reader would.
func (w *workplace) takeFilesOf(page string) {
	w.t.Helper()
	for _, spec := range blocks(w.t, page, "toml") {
		if strings.HasPrefix(spec, "# netlayer.toml\n") {
			testenv.WriteFile(w.t, filepath.Join(w.dir, "netlayer.toml"), w.local(spec))
			testenv.WriteFile(w.t, filepath.Join(w.dir, "stores.csv"), strings.Join(blocks(w.t, page, "csv"), ""))
		}
	}
}

func TestNetlayerCommandsInTheDocsAndTheHelpRun(t *testing.T) {
	scripts := map[string]string{}
	for _, page := range pages(t) {
		scripts[strings.TrimPrefix(page, testenv.Repo(t)+"/")] = strings.Join(blocks(t, page, "sh"), "")
	}
	for _, cmd := range cli.NewRoot().Commands() {
		scripts["help"] += cmd.Example + "\n"
	}
	command := regexp.MustCompile(`(?m)^ *netlayer (?:.*\\\n)*.*`)
	for name, script := range scripts {
		commands := command.FindAllString(script, -1)
		if len(commands) == 0 {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorkplace(t)
			if name != "help" {
				w.takeFilesOf(testenv.Repo(t, name))
			}
			for _, line := range commands {
				if strings.Contains(line, "--from-cluster") {
					continue // It would ask this machine's own cluster. test/fromcluster starts one for it.
				}
				if strings.Contains(line, "netlayer init") {
					line = `cd "$(mktemp -d)"; ` + line
				}
				if strings.Contains(line, "rpm-key.asc") {
					gpg := testenv.NewGPG(t)
					testenv.WriteFile(
						t,
						w.dir+"/rpm-key.asc",
						gpg.Secret(t, gpg.Generate(t, "docs", "ed25519", "sign")),
					)
				}
				w.run(line)
			}
		})
	}
}

// proposeAChange leaves the workplace a repository whose last commit edits a VLAN.
func (w *workplace) proposeAChange() (baseCommit string) {
	w.t.Helper()
	testenv.Tools(w.t, "git", "sed")
	return strings.TrimSpace(w.run(`
		netlayer lock --arch ` + runtime.GOARCH + ` >&2
		git init --quiet && git add netlayer.toml netlayer.lock pod.yaml && git commit --quiet --message before
		git rev-parse HEAD
		sed -i.bak 's/vlan = 50/vlan = 51/' netlayer.toml && git commit --quiet --all --message after`))
}

func (w *workplace) wantReviewedAndSigned(report string) {
	w.t.Helper()
	if text := testenv.ReadFile(w.t, filepath.Join(w.dir, report)); !strings.Contains(text, "vlan: 51") {
		w.t.Errorf("the report is\n%s", text)
	}
	digest, err := crane.Digest(w.host + "/edge/factory:stable")
	testenv.Must(w.t, err)
	_, err = crane.Digest(w.host + "/edge/factory:" + strings.Replace(digest, ":", "-", 1) + ".sig")
	testenv.Must(w.t, err)
}

// wantNoUpdateFrom runs a pipeline's last script again, for a later commit that leaves the image as it is.
func (w *workplace) wantNoUpdateFrom(publish string) {
	w.t.Helper()
	before := testenv.Value(crane.Digest(w.host + "/edge/factory:stable"))
	w.run(`rm digest.txt; echo '# a remark' >>netlayer.toml; GIT_COMMITTER_DATE='2090-01-01T00:00:00Z' git commit ` +
		`--quiet --all --message later`)
	w.run(publish)
	after, written := testenv.Value(crane.Digest(w.host+"/edge/factory:stable")),
		testenv.ReadFile(w.t, filepath.Join(w.dir, "digest.txt"))
	if after != before || written != before {
		w.t.Errorf("the tag went from %s to %s, and digest.txt has %q", before, after, written)
	}
}

func TestTheGitHubWorkflow(t *testing.T) {
	testenv.Tools(t, "actionlint", "shellcheck")
	path := testenv.Repo(t, "examples/ci/github-actions.yml")
	testenv.Run(t, "actionlint", path)
	var workflow struct {
		Env  map[string]string
		Jobs map[string]struct{ Steps []struct{ Run string } }
	}
	w := newWorkplace(t)
	testenv.Must(w.t, yaml.Unmarshal([]byte(testenv.ReadFile(t, path)), &workflow))
	w.env = append(w.env, "BASE_COMMIT="+w.proposeAChange(), "IMAGE="+w.local(workflow.Env["IMAGE"]),
		"RUNNER_TEMP="+t.TempDir(),
		"GITHUB_STEP_SUMMARY=summary.md",
		"REGISTRY_AUTH={}", "COSIGN_KEY="+testenv.ReadFile(t, filepath.Join(w.dir, "cosign.key")))
	steps := workflow.Jobs["netlayer"].Steps
	for _, step := range steps {
		if !strings.Contains(step.Run, "go install") {
			w.run(step.Run)
		}
	}
	w.wantReviewedAndSigned("summary.md")
	w.wantNoUpdateFrom(steps[len(steps)-1].Run)
}

func TestTheGitLabPipeline(t *testing.T) {
	var pipeline struct {
		Variables       map[string]string
		Review, Publish struct{ Script []string }
	}
	w := newWorkplace(t)
	testenv.Must(w.t, yaml.Unmarshal([]byte(testenv.ReadFile(t, testenv.Repo(t, "examples/ci/gitlab-ci.yml"))),
		&pipeline))
	w.env = append(w.env, "CI_MERGE_REQUEST_DIFF_BASE_SHA="+w.proposeAChange(),
		"IMAGE="+w.local(pipeline.Variables["IMAGE"]), "COSIGN_KEY_FILE=cosign.key")
	w.run(strings.Join(pipeline.Review.Script, "\n"))
	w.run(strings.Join(pipeline.Publish.Script, "\n"))
	w.wantReviewedAndSigned("changes.txt")
	w.wantNoUpdateFrom(strings.Join(pipeline.Publish.Script, "\n"))
}

func TestThePreCommitHook(t *testing.T) {
	testenv.Tools(t, "git", "pre-commit")
	w := newWorkplace(t)
	w.env = append(w.env, "HOOKS="+testenv.Repo(t, ".pre-commit-hooks.yaml"), "PRE_COMMIT_HOME="+t.TempDir())
	const hook = "git add . && pre-commit try-repo ../hooks netlayer-check"
	w.run(`git init --quiet ../hooks && (cd ../hooks && cp "$HOOKS" . && git add . ` +
		`&& git commit --quiet --message hooks); git init --quiet; ` + hook)
	if output, err := w.command("sed -i.bak 's/vlan = 50/vlan = 5000/' netlayer.toml; " + hook).Output(); err == nil ||
		!strings.Contains(string(output), "netlayer.toml:11:8: error") {
		t.Errorf("got %v and\n%s", err, output)
	}
}
