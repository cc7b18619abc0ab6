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
	groups, err := usualGroups(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := image.Carry(ctx, &w, groups); err != nil {
		return nil, nil, err
	}
	payload = w.Payload()
	carried.Use(payload)
	licenses, err = carriedLicenses(ctx, all)
	return payload, licenses, err
}

// usualGroups have the default plugins and up to two more, with and without whereabouts and the device plugin.
func usualGroups(ctx context.Context) (groups []layer.Group, err error) {
	var batch cniassets.Batch
	extra := slices.DeleteFunc(cniassets.ReferencePlugins(), func(name string) bool {
		return slices.Contains(cniassets.DefaultPlugins(), name)
	})
	choices := [][]string{nil}
	for i, first := range extra {
		for _, second := range extra[i:] {
			choices = append(choices, []string{first, second})
		}
	}
	for _, arch := range cniassets.Architectures() {
		for _, plugins := range choices {
			plain, full := request(arch, plugins...), request(arch, append(plugins, cniconf.Whereabouts)...)
			full.DevicePlugin = true
			if groups, err = appendGroups(ctx, groups, &batch, plain, full); err != nil {
				return nil, err
			}
		}
	}
	return groups, nil
}

func appendGroups(
	ctx context.Context, groups []layer.Group, batch *cniassets.Batch, requests ...cniassets.Request,
) ([]layer.Group, error) {
	for _, req := range requests {
		set, err := batch.Obtain(ctx, req)
		if err != nil {
			return nil, err
		}
		l, err := layer.New(req.Spec, &nad.Set{}, set)
		if err != nil {
			return nil, err
		}
		groups = append(groups, l.Groups...)
	}
	return groups, nil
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
