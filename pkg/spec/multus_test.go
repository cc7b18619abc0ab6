package spec_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

func TestMultusKeysAreInherited(t *testing.T) {
	const (
		isolated = "namespace_isolation = true\nglobal_namespaces = ['a', 'b']\n"
		ranges   = " [10.42.0.0/16 10.43.0.0/16]"
	)
	for _, c := range []struct{ parent, child, want string }{
		{"namespace_isolation = true", "", "true [default]" + ranges},
		{isolated, "keep_cluster_routes = true", "true [a b]" + ranges},
		{isolated, "global_namespaces = []", "true []" + ranges},
		{isolated, "namespace_isolation = false", "false [default]" + ranges},
		{"global_namespaces = ['a']", "namespace_isolation = true", "true [a]" + ranges},
		{"cluster_ranges = ['10.1.0.0/16']", "cluster_ranges = ['fd00::/64']", "false [default] [fd00::/64]"},
	} {
		dir := testenv.WriteFiles(t, map[string]string{
			"parent.toml": minimalSpec + "[multus]\n" + c.parent,
			"child.toml":  "extends = 'parent.toml'\n[multus]\n" + c.child,
		})
		s, findings := spec.Load(&source.Files{}, filepath.Join(dir, "child.toml"))
		got := fmt.Sprint(s.Multus.NamespaceIsolation, s.GlobalNamespaces(), s.ClusterRanges())
		if got != c.want || len(findings) > 0 {
			t.Errorf("%q over %q gives %s and %v, want %s", c.child, c.parent, got, findings, c.want)
		}
	}
}
