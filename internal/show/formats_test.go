package show

import (
	"encoding/json"
	"fmt"
	"html"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pelletier/go-toml/v2"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/node/findsite"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/cluster"
	"github.com/netlayer/netlayer/pkg/project"
)

// awkwardTexts mean something to YAML, TOML, Mermaid, a terminal or a CI. Seeded mixtures of them follow.
func awkwardTexts() []string {
	parts := []string{
		"yes", "on", "null", "~", "<<", "=", "012", "1e3", "1:30", "2024-01-01", "::1", "##[x]", "##vso[x]",
		" ", "\n", "\t", `"`, "'", `\`, "#", ": ", "- ", "|", "]", "`", "<b>", "%%", "*", "#35;",
		"é", "😀", "\x1b", "\x7f", "\u0085", "\u00a0", "\u200c", "\u2028", "\U000e0001", "direction TB",
	}
	texts, random := append([]string{""}, parts...), rand.New(rand.NewPCG(1, 2))
	for range 500 {
		text := ""
		for range 2 + random.IntN(3) {
			text += parts[random.IntN(len(parts))]
		}
		texts = append(texts, text)
	}
	return texts
}

// written goes through the guard, as all that a command prints does.
func written(t *testing.T, v *View, format string) string {
	t.Helper()
	var out strings.Builder
	testenv.Must(t, v.Write(report.Guard(&out), format))
	return out.String()
}

func TestKubectlAppliesTheList(t *testing.T) {
	c := cluster.Start(t)
	c.Kubectl(t, "", "apply", "-f", testenv.Repo(t, "layers/common", device.ClusterDir, "crd.json"))
	c.Kubectl(t, "", "wait", "--for=condition=Established", "crd", "--all")
	annotations := map[string]string{}
	for i, text := range awkwardTexts() {
		annotations[fmt.Sprint("a", i)] = text
	}
	for _, format := range []string{formatJSON, formatYAML} {
		want := device.Object{
			APIVersion: device.NADAPIVersion, Kind: device.KindNAD,
			Metadata: device.Metadata{
				Name: "012", Namespace: format, Labels: map[string]string{"on": "no"}, Annotations: annotations,
			},
			Spec: device.NADSpec{Config: "{\n  \"type\": \"bridge\"\n}\n"},
		}
		namespace := device.Object{APIVersion: "v1", Kind: device.KindNamespace}
		namespace.Metadata.Name = format
		list := device.ObjectList{APIVersion: "v1", Kind: "List", Items: []device.Object{namespace, want}}
		c.Kubectl(t, written(t, &View{setup: &site.Setup{Objects: list}}, format), "apply", "-f", "-")

		var got device.Object
		stored := c.Kubectl(t, "", "get", "network-attachment-definitions", "-n", format, "012", "-o", "json")
		testenv.Must(t, json.Unmarshal([]byte(stored), &got))
		delete(got.Metadata.Annotations, "kubectl.kubernetes.io/last-applied-configuration")
		if changes := cmp.Diff(want, got); changes != "" {
			t.Errorf("%s:\n%s", format, changes)
		}
	}
}

func TestALocalnetShowsItsSubnets(t *testing.T) {
	config, err := cniconf.Parse(`{"type": "ovn-k8s-cni-overlay", "subnets": "192.0.2.0/24,2001:db8::/64"}`)
	testenv.Must(t, err)
	if got, want := addressesOf(config.Main()), "192.0.2.0/24,2001:db8::/64"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSiteFileKeepsAnyText(t *testing.T) {
	for _, text := range awkwardTexts() {
		v := &View{site: site.Site{Name: "n" + text, Values: site.Values{"v" + text: text}}}
		file := written(t, v, formatSiteFile)
		var got struct {
			Site   string
			Values site.Values
		}
		if err := toml.Unmarshal([]byte(file), &got); err != nil || got.Site != v.site.Name ||
			!cmp.Equal(got.Values, v.site.Values) {
			t.Errorf("%q gives %q, read as %q: %v", text, file, got, err)
		}
	}
}

func TestADeviceWithNoTableGetsFromTheSiteFileWhatIsShown(t *testing.T) {
	path := testenv.Repo(t, "examples/fleet/netlayer.toml")
	fleet := FromProject(testenv.Value(project.Load(t.Context(), path, project.LoadOptions{})), "")
	for _, name := range fleet.siteNames() {
		v, _, err := fleet.View(name, nil)
		testenv.Must(t, err)
		file := host.SiteSource{Name: "site.toml", Text: []byte(written(t, v, formatSiteFile))}
		state, err := findsite.Image{Template: fleet.template}.Resolve(site.Identity{}, host.SiteSource{}, file)
		testenv.Must(t, err)
		if changes := cmp.Diff(v.setup, state.Setup); changes != "" || state.Site.Name != name {
			t.Errorf("%s becomes %+v:\n%s", name, state.Site, changes)
		}
	}
}

func TestALabelIsOnlyText(t *testing.T) {
	entity := regexp.MustCompile(`#(\d+);`)
	for _, text := range awkwardTexts() {
		got := label(text)
		if rest := entity.ReplaceAllString(got, "x"); strings.ContainsAny(rest, "\"#%&*:;<>[\\]_`|\n") ||
			strings.Contains(rest, "direction ") || strings.HasPrefix(rest, "-") {
			t.Errorf("%q gives %q", text, got)
		}
		// HTML reads the entity of U+0085 as Windows-1252.
		if html.UnescapeString(entity.ReplaceAllString(got, "&#$1;")) != strings.ReplaceAll(text, "\u0085", "…") {
			t.Errorf("%q reads as another text than %q", got, text)
		}
	}
}
