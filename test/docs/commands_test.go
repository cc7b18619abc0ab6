package docs_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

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
				if name == "README.md" && strings.Contains(line, "netlayer try") {
					continue // It tries what init wrote, in TestTheREADMEGetsANewcomerToAPodsAddress.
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
