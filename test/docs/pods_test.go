//go:build linux

package docs_test

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/cluster"
)

// MicroShift enforces the restricted level wherever a namespace names no other.
func TestExamplePodsPassRestrictedPodSecurity(t *testing.T) {
	api := cluster.Start(t)
	testenv.Must(t, api.Admin.Create(t.Context(), kube.Namespaces, json.RawMessage(
		`{"metadata":{"name":"strict","labels":{"pod-security.kubernetes.io/enforce":"restricted"}}}`), nil))
	admit := func(manifest string) (pods int, refusals error) {
		for decoder := yaml.NewDecoder(strings.NewReader(manifest)); ; {
			var object struct {
				Kind string
				Spec map[string]any
			}
			err := decoder.Decode(&object)
			if errors.Is(err, io.EOF) {
				return pods, refusals
			}
			testenv.Must(t, err)
			if template, found := object.Spec["template"].(map[string]any); found {
				object.Kind, object.Spec = "Pod", template["spec"].(map[string]any)
			}
			if object.Kind == "Pod" {
				pod := map[string]any{"metadata": map[string]string{"name": "example"}, "spec": object.Spec}
				refusals = errors.Join(refusals,
					api.Admin.Create(t.Context(), kube.Namespaces+"/strict/pods?dryRun=All&fieldValidation=Strict",
						pod, nil))
				pods++
			}
		}
	}
	if _, err := admit("{kind: Pod, spec: {containers: [{name: a, image: a}]}}"); err == nil ||
		!strings.Contains(err.Error(), "violates PodSecurity") {
		t.Fatalf("a pod with no security context: %v", err)
	}

	for _, file := range find(t, "examples/*/pod.yaml") {
		if pods, err := admit(testenv.ReadFile(t, file)); pods == 0 || err != nil {
			t.Errorf("%s, with %d pods: %v", file, pods, err)
		}
	}
	inPages := 0
	for _, page := range pages(t) {
		for _, block := range slices.DeleteFunc(blocks(t, page, "yaml"), func(block string) bool {
			return !strings.Contains(block, "kind: Pod")
		}) {
			pods, err := admit(block)
			if inPages += pods; err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
	if inPages == 0 {
		t.Error("found no pod in the manual")
	}
}

func TestTheREADMEGetsANewcomerToAPodsAddress(t *testing.T) {
	testenv.Tools(t, "bash")
	scripts := blocks(t, testenv.Repo(t, "README.md"), "sh")
	i := slices.IndexFunc(scripts, func(script string) bool { return strings.HasPrefix(script, "netlayer init") })
	if i < 0 {
		t.Fatal("no block of the README starts with netlayer init")
	}
	promised := regexp.MustCompile(`[\d.]+/\d+`).FindString(scripts[i])
	if promised == "" {
		t.Fatalf("the README names no address in\n%s", scripts[i])
	}
	cmd := exec.Command("bash", "-ec", scripts[i])
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "PATH="+filepath.Dir(testenv.Netlayer(t))+":"+os.Getenv("PATH"))
	testenv.WantText(t, testenv.Output(t, cmd), promised)
}
