package sbom

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/tiny"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/spec"
)

// realLayer is the defaults, and a plugin that is not written in Go.
func realLayer(t *testing.T) (*spec.Spec, *cniassets.Set) {
	t.Helper()
	dir := testenv.WriteFiles(t, map[string]string{"widget": tiny.Executable("amd64", 0)})
	s := &spec.Spec{
		Name:    "site",
		Version: "1.0.0",
		Assets:  map[string]spec.Asset{"widget": {Path: spec.Path(filepath.Join(dir, "widget"))}},
	}
	return s, testenv.Value(cniassets.Obtain(t.Context(), cniassets.Request{Spec: s, Arch: "amd64"}))
}

// officialSchema is CycloneDX's own, as its Go library ships it.
func officialSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	dir := strings.TrimSpace(testenv.Run(t, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/CycloneDX/cyclonedx-go"))
	const site = "http://cyclonedx.org/schema/"
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	for _, name := range []string{"bom-1.6", "spdx", "jsf-0.82"} {
		files := testenv.Value(filepath.Glob(filepath.Join(dir, "schema", name+".schema*.json")))
		document := testenv.Value(jsonschema.UnmarshalJSON(strings.NewReader(testenv.ReadFile(t, files[0]))))
		testenv.Must(t, compiler.AddResource(site+name+".schema.json", document))
	}
	return testenv.Value(compiler.Compile(site + "bom-1.6.schema.json"))
}

func TestValidAndReproducible(t *testing.T) {
	s, set := realLayer(t)
	other := *set
	other.Arch = "arm64"
	text := testenv.Value(Encode(s, set, &other))
	schema := officialSchema(t)
	if err := schema.Validate(testenv.Value(jsonschema.UnmarshalJSON(bytes.NewReader(text)))); err != nil {
		t.Error(err)
	}
	if schema.Validate(
		testenv.Value(jsonschema.UnmarshalJSON(bytes.NewReader(bytes.ReplaceAll(text, []byte("SHA-256"),
			[]byte("SHA")))))) == nil {
		t.Error("the schema accepts anything")
	}
	if !bytes.Equal(text, testenv.Value(Encode(s, &other, set))) {
		t.Error("the same sets gave other bytes")
	}
}

func TestHoldsEveryModuleThatGoSees(t *testing.T) {
	s, set := realLayer(t)
	var bom cdx.BOM
	testenv.Must(t, json.Unmarshal(testenv.Value(Encode(s, set)), &bom))
	components, needs := map[string]cdx.Component{}, map[string][]string{}
	for _, component := range *bom.Components {
		components[component.BOMRef] = component
	}
	for _, dependency := range *bom.Dependencies {
		for _, ref := range *dependency.Dependencies {
			needs[dependency.Ref] = append(needs[dependency.Ref], components[ref].Name+" "+components[ref].Version)
		}
	}
	for _, asset := range set.Assets() {
		for _, binary := range asset.Binaries {
			ref := "amd64/" + binary.Name
			if !slices.Contains(needs[layerRef], binary.Name+" "+asset.Version) ||
				(*components[ref].Hashes)[0].Value != binary.SHA256 {
				t.Errorf("%s is %+v", binary.Name, components[ref])
			}
			var want []string
			if binary.Name != "widget" {
				want = append(want, "stdlib "+strings.TrimPrefix(strings.Fields(set.Go)[0], "go"))
				for line := range strings.Lines(testenv.Run(t, "go", "version", "-m", binary.Path)) {
					if fields := strings.Fields(line); fields[0] == "dep" {
						want = append(want, fields[1]+" "+fields[2])
					}
				}
			}
			if !slices.Equal(slices.Sorted(slices.Values(needs[ref])), slices.Sorted(slices.Values(want))) {
				t.Errorf("%s holds %v, not %v", binary.Name, want, needs[ref])
			}
		}
	}
	if got, want := components["amd64/multus"].PackageURL,
		"pkg:golang/"+set.Multus.Module+"@"+set.Multus.Version; got != want {
		t.Errorf("Multus is %s", got)
	}
}
