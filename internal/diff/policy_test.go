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
			"a pod from elsewhere that uses a network of a namespace that is not global does not start"},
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
