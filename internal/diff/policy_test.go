package diff

import (
	"fmt"
	"testing"
)

func TestMultusSettingsAreSpeltAsInTheSpec(t *testing.T) {
	const (
		shared = `{"namespaceIsolation": true, "globalNamespaces": ["default"]}`
		closed = `{"namespaceIsolation": true, "globalNamespaces": []}`
	)
	for _, c := range []struct{ before, after, want string }{
		{"{}", shared, `global_namespaces >["default"];namespace_isolation >true;` +
			"a pod starts only if its networks are in its own namespace or in default"},
		{closed, "{}", `global_namespaces []>;namespace_isolation true>;` +
			"any pod may use the networks of every namespace"},
		{
			`{"platform": "k3s", "keepClusterRoutes": true}`, `{"platform": "k3s"}`, "keep_cluster_routes true>;" +
				"a pod whose default route is on another network loses the cluster's DNS and services",
		},
		{
			`{"platform": "microshift", "keepClusterRoutes": true}`, `{"platform": "microshift"}`,
			"keep_cluster_routes true>;",
		},
		{shared, closed, `global_namespaces[0] "default">;` +
			"a pod from elsewhere that uses a network of default does not start"},
		{closed, shared, `global_namespaces[0] >"default";`},
		{
			"{}", `{"keepClusterRoutes": true, "clusterRanges": ["10.43.0.0/16"]}`,
			`cluster_ranges >["10.43.0.0/16"];keep_cluster_routes >true;`,
		},
	} {
		got, r := "", compare(t, snapshot(t, c.before), snapshot(t, c.after))
		for _, change := range r.Settings {
			got += fmt.Sprintf("%s %s>%s;", change.Key, change.Old, change.New)
		}
		for _, impact := range r.Impacts {
			got += impact.Text
		}
		if got != c.want {
			t.Errorf("from %s to %s:\n%s, want\n%s", c.before, c.after, got, c.want)
		}
	}
}
