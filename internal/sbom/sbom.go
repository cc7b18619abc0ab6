// Package sbom describes a layer's binaries, and the Go modules inside them, as CycloneDX.
package sbom

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"io"
	"maps"
	"net/url"
	"runtime/debug"
	"slices"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"

	"github.com/netlayer/netlayer/internal/carried"
	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/spec"
)

// FileName is the SBOM's name among the outputs of a build.
const FileName = "sbom.cdx.json"

const layerRef = "layer"

// Encode gives the SBOM of a spec's layer, with one set for each architecture.
// It holds no time and no random number, so the same sets give the same bytes.
func Encode(s *spec.Spec, sets ...*cniassets.Set) ([]byte, error) {
	g := graph{components: map[string]cdx.Component{}, needs: map[string][]string{}}
	for _, set := range sets {
		for _, asset := range set.Assets() {
			for _, binary := range asset.Binaries {
				g.addBinary(set.Arch, asset, binary)
			}
		}
	}
	bom := g.document(cdx.Component{
		BOMRef: layerRef, Type: cdx.ComponentTypeContainer, Name: s.Name, Version: s.Version,
	})
	unnumbered, err := encode(bom)
	if err != nil {
		return nil, err
	}
	bom.SerialNumber = serialNumber(unnumbered)
	return encode(bom)
}

// graph holds components, and what each needs, by their references.
type graph struct {
	components map[string]cdx.Component
	needs      map[string][]string
}

func (g graph) add(parent string, component cdx.Component) {
	g.components[component.BOMRef] = component
	g.needs[parent] = append(g.needs[parent], component.BOMRef)
}

func (g graph) addBinary(arch string, asset cniassets.Asset, binary cniassets.File) {
	component := cdx.Component{
		BOMRef: arch + "/" + binary.Name, Type: cdx.ComponentTypeApplication, Name: binary.Name, Version: asset.Version,
		Hashes: &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: binary.SHA256}},
		Properties: &[]cdx.Property{
			{Name: "netlayer:arch", Value: arch},
			{Name: "netlayer:path", Value: device.BinaryPath(binary.Name)},
			{Name: "netlayer:source", Value: asset.Source},
		},
	}
	main := debug.Module{Path: asset.Module, Version: asset.Version}
	// A binary that is not Go's has no list of modules, and stands alone.
	if info, err := readBuildInfo(binary); err == nil {
		if main.Path == "" {
			main.Path = info.Main.Path
			if strings.HasPrefix(info.Main.Version, "v") {
				main.Version = info.Main.Version
			}
		}
		goVersion, _, _ := strings.Cut(strings.TrimPrefix(info.GoVersion, "go"), " ")
		g.add(component.BOMRef, library(debug.Module{Path: "stdlib", Version: goVersion}))
		for _, module := range info.Deps {
			if module.Replace != nil && module.Replace.Sum != "" {
				module = module.Replace
			}
			g.add(component.BOMRef, library(*module))
		}
	}
	if main.Path != "" {
		if !strings.HasPrefix(main.Version, "v") {
			main.Version = ""
		}
		component.PackageURL = packageURL(main)
	}
	g.add(layerRef, component)
}

func readBuildInfo(binary cniassets.File) (*debug.BuildInfo, error) {
	if binary.Path != "" {
		return buildinfo.ReadFile(binary.Path)
	}
	if info, ok := carried.Note[*debug.BuildInfo](carried.BuildInfo + binary.SHA256); ok {
		return info, nil
	}
	file, err := binary.Open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	return buildinfo.Read(bytes.NewReader(content))
}

func library(module debug.Module) cdx.Component {
	purl := packageURL(module)
	component := cdx.Component{
		BOMRef: purl, Type: cdx.ComponentTypeLibrary, Name: module.Path, Version: module.Version, PackageURL: purl,
	}
	// An h1: sum is no digest of any one file, so it is not among the hashes.
	if module.Sum != "" {
		component.Properties = &[]cdx.Property{{Name: "netlayer:go-sum", Value: module.Sum}}
	}
	return component
}

func packageURL(module debug.Module) string {
	purl := "pkg:golang/" + strings.ReplaceAll(url.QueryEscape(module.Path), "%2F", "/")
	if module.Version != "" {
		purl += "@" + url.QueryEscape(module.Version)
	}
	return purl
}

func (g graph) document(layer cdx.Component) *cdx.BOM {
	components := slices.SortedFunc(maps.Values(g.components), func(a, b cdx.Component) int {
		return cmp.Compare(a.BOMRef, b.BOMRef)
	})
	var dependencies []cdx.Dependency
	for _, ref := range slices.Sorted(maps.Keys(g.needs)) {
		needs := slices.Compact(slices.Sorted(slices.Values(g.needs[ref])))
		dependencies = append(dependencies, cdx.Dependency{Ref: ref, Dependencies: &needs})
	}
	bom := cdx.NewBOM()
	bom.Metadata = &cdx.Metadata{
		Component: &layer,
		Tools: &cdx.ToolsChoice{
			Components: &[]cdx.Component{{Type: cdx.ComponentTypeApplication, Name: "netlayer"}},
		},
	}
	bom.Components, bom.Dependencies = &components, &dependencies
	return bom
}

func encode(bom *cdx.BOM) ([]byte, error) {
	var out bytes.Buffer
	err := cdx.NewBOMEncoder(&out, cdx.BOMFileFormatJSON).SetPretty(true).EncodeVersion(bom, cdx.SpecVersion1_6)
	return out.Bytes(), err
}

// serialNumber is a name-based UUID of the content. Attestation tools demand one.
func serialNumber(content []byte) string {
	id := sha256.Sum256(content)
	id[6], id[8] = id[6]&0x0f|0x50, id[8]&0x3f|0x80
	return fmt.Sprintf("urn:uuid:%x-%x-%x-%x-%x", id[0:4], id[4:6], id[6:8], id[8:10], id[10:16])
}
