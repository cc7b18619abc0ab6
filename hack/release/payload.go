package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/netlayer/netlayer/internal/carried"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/image"
	"github.com/netlayer/netlayer/pkg/layer"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/spec"
)

// embedding joins cmd/netlayer in a release only. There, it makes no other package compile again.
const embedding = `package main

import (
	_ "embed"

	"github.com/netlayer/netlayer/internal/carried"
)

//go:embed payload
var payload []byte

func init() { carried.Use(payload) }
`

// writeOverlay returns the file with which go build adds the payload to netlayer, and nothing to the checkout.
func writeOverlay(dir string, payload []byte) (string, error) {
	replace := map[string]string{}
	for name, content := range map[string][]byte{"payload": payload, "payload.go": []byte(embedding)} {
		replace[filepath.Join("cmd", "netlayer", name)] = filepath.Join(dir, name)
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
			return "", err
		}
	}
	text, err := json.Marshal(struct{ Replace map[string]string }{replace})
	overlay := filepath.Join(dir, "overlay.json")
	return overlay, errors.Join(err, os.WriteFile(overlay, text, 0o644))
}

func request(arch string, plugins ...string) cniassets.Request {
	return cniassets.Request{
		Spec: &spec.Spec{Name: "release", Platform: platform.All[0].Name, Plugins: plugins},
		Arch: arch, Progress: os.Stderr,
	}
}

// makePayload also returns the licences of the binaries in it. Afterwards this process carries it, so that nothing is
// compressed twice.
func makePayload(ctx context.Context) (payload, licenses []byte, err error) {
	var w carried.Writer
	all := request("amd64", append(cniassets.ReferencePlugins(), cniconf.Whereabouts)...)
	all.DevicePlugin = true
	if err := cniassets.Carry(ctx, &w, all, cniassets.Architectures()); err != nil {
		return nil, nil, err
	}
	// These still read their files from the cache, which is faster than unpacking them.
	layers, err := usualLayers(ctx)
	if err != nil {
		return nil, nil, err
	}
	carried.Use(w.Payload())
	if err := addDiffIDs(ctx, &w, layers); err != nil {
		return nil, nil, err
	}
	licenses, err = carriedLicenses(ctx, all)
	return w.Payload(), licenses, err
}

// usualLayers have the default plugins and at most one more, with and without whereabouts.
func usualLayers(ctx context.Context) (layers []*layer.Layer, err error) {
	var batch cniassets.Batch
	for _, arch := range cniassets.Architectures() {
		for _, extra := range cniassets.ReferencePlugins() {
			for _, plugins := range [][]string{{extra}, {extra, cniconf.Whereabouts}} {
				req := request(arch, plugins...)
				set, err := batch.Obtain(ctx, req)
				if err != nil {
					return nil, err
				}
				l, err := layer.New(req.Spec, &nad.Set{}, set)
				if err != nil {
					return nil, err
				}
				layers = append(layers, l)
			}
		}
	}
	return layers, nil
}

// addDiffIDs spares a publish of those layers from unpacking Multus and the plugins, only to hash them.
func addDiffIDs(ctx context.Context, w *carried.Writer, layers []*layer.Layer) error {
	client, err := image.NewClient(image.Options{})
	if err != nil {
		return err
	}
	defer client.Close()
	for _, l := range layers {
		blobs, err := client.Pack(ctx, l)
		if err != nil {
			return err
		}
		for i, group := range l.Groups[:2] {
			if err := carried.AddNote(w, carried.DiffID+group.Digest(), blobs[i].DiffID); err != nil {
				return err
			}
		}
	}
	return nil
}

func carriedLicenses(ctx context.Context, all cniassets.Request) (text []byte, err error) {
	var seen []string
	for _, all.Arch = range cniassets.Architectures() {
		set, err := cniassets.Obtain(ctx, all)
		if err != nil {
			return nil, err
		}
		for _, asset := range set.Assets() {
			for _, license := range asset.Licenses {
				if slices.Contains(seen, asset.Name+license.SHA256) {
					continue
				}
				seen = append(seen, asset.Name+license.SHA256)
				file, err := license.Open()
				if err != nil {
					return nil, err
				}
				content, err := io.ReadAll(file)
				if err := errors.Join(err, file.Close()); err != nil {
					return nil, err
				}
				text = fmt.Appendf(text, "==== %s %s: %s\n\n%s\n", asset.Name, asset.Version, license.Name, content)
			}
		}
	}
	return text, nil
}
