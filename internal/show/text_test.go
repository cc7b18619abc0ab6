package show

import (
	"path/filepath"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/project"
)

func TestTheTextTellsOfRoutesAndIsolation(t *testing.T) {
	dir := testenv.WriteFiles(t, map[string]string{"netlayer.toml": `name = "a"
base = "registry.example.com/os:1"
multus = { namespace_isolation = true, keep_cluster_routes = true }
values.route = "never"
[[network]]
name = "lan"
type = "bridge"
annotations = { "netlayer.github.io/default-route" = "${route}" }`})
	p, err := project.Load(t.Context(), filepath.Join(dir, "netlayer.toml"), project.LoadOptions{})
	testenv.Must(t, err)
	v, _, err := FromProject(p, "").View("", nil)
	testenv.Must(t, err)
	testenv.WantText(t, written(t, v, formatText), "never the default route", "their own namespace, default",
		"10.42.0.0/16, 10.43.0.0/16")
}
