package image

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/internal/splice"
	"github.com/netlayer/netlayer/pkg/layer"
)

// A published layer is known by its history entry, "netlayer publish GROUP DIFFID".
// Unlike an annotation, that survives recompression and a later podman build.
// Images outlive releases, so the form is fixed.
const historyPrefix = "netlayer publish "

func createdBy(layer blob) string {
	if layer.group == removalGroup {
		return removalStep
	}
	return historyPrefix + layer.group + " " + layer.diffID.String()
}

func parseCreatedBy(entry v1.History) (group string, diffID digest.Digest, ok bool) {
	rest, published := strings.CutPrefix(entry.CreatedBy, historyPrefix)
	group, id, found := strings.Cut(rest, " ")
	return group, digest.Digest(id), published && found
}

func publishedGroups(history []v1.History) map[digest.Digest]string {
	groups := map[digest.Digest]string{}
	for _, entry := range history {
		if group, diffID, ok := parseCreatedBy(entry); ok {
			groups[diffID] = group
		}
	}
	return groups
}

func (img *Image) hasNetlayer() bool {
	_, labelled := img.config.Config.Labels[device.NameLabel]
	return labelled
}

// publishedEntry reports whether a history entry stands for a layer that publish
// added, and that has not been squashed since.
func (img *Image) publishedEntry(entry v1.History) bool {
	_, diffID, ok := parseCreatedBy(entry)
	return ok && slices.Contains(img.config.RootFS.DiffIDs, diffID)
}

// foreignLayers are those that publish did not add.
func (img *Image) foreignLayers() []blob {
	return slices.DeleteFunc(slices.Clone(img.layers), func(layer blob) bool { return layer.group != "" })
}

// hasBuiltLayer reports whether files of netlayer may remain in foreignLayers.
// Each publish removes those beneath it, so only a later build matters.
func (img *Image) hasBuiltLayer() bool {
	for _, entry := range slices.Backward(img.config.History) {
		if img.publishedEntry(entry) {
			return false
		}
		if strings.Contains(entry.CreatedBy, device.NameLabel) {
			break
		}
	}
	return img.hasNetlayer()
}

// maxCopied is more than a layer takes that holds all of netlayer's files.
const maxCopied = 128 << 20

// copyToUsr is how podman and BuildKit record a COPY to /usr or to the root.
var copyToUsr = lazy.Regexp(`\bCOPY .* /(usr/?)? *(# buildkit)?$`)

// copiedLayers are those since the last publish that may be a COPY from a layer-only image, which carries no label.
func (img *Image) copiedLayers() (copied []blob) {
	layers := img.layers
	for _, entry := range slices.Backward(img.config.History) {
		if img.publishedEntry(entry) || len(layers) == 0 {
			break
		}
		if entry.EmptyLayer {
			continue
		}
		top := layers[len(layers)-1]
		if layers = layers[:len(layers)-1]; top.Size <= maxCopied && copyToUsr().MatchString(entry.CreatedBy) {
			copied = slices.Insert(copied, 0, top)
		}
	}
	return copied
}

// removalGroup names the layer of whiteouts. It stays when the image becomes a base in turn.
const removalGroup = "removal"

const removalStep = "netlayer: remove the files of an earlier layer"

// removal returns a layer that deletes what a build from netlayer's Containerfile
// put into the image, or no layer. Such files may share a layer with others.
func (img *Image) removal(ctx context.Context) ([]blob, error) {
	candidates := img.copiedLayers()
	if img.hasBuiltLayer() {
		candidates = img.foreignLayers()
	}
	inventory, err := img.inventories(ctx, candidates)
	if err != nil {
		return nil, err
	}
	entries := map[string]fs.FileMode{}
	for line := range strings.Lines(inventory) {
		name := path.Clean(strings.TrimSuffix(line, "\n"))
		if !strings.HasPrefix(name, "/usr/") {
			continue
		}
		entries[path.Join(path.Dir(name), whiteoutPrefix+path.Base(name))] = 0o644
		for dir := path.Dir(name); dir != "/"; dir = path.Dir(dir) {
			entries[dir] = fs.ModeDir | 0o755
		}
	}
	if len(entries) == 0 {
		return nil, nil
	}
	var group layer.Group
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		group.Files = append(group.Files, layer.File{Path: name, Mode: entries[name]})
	}
	whiteouts, err := compressInMemory(func(w io.Writer) error { return splice.WriteTar(w, tarEntries(ctx, group)) })
	whiteouts.group = removalGroup
	return []blob{whiteouts}, err
}

// inventories joins the lists of files that builds left. There is one for each
// build that was stacked on another. Large layers are fetched only until one is found.
func (img *Image) inventories(ctx context.Context, layers []blob) (string, error) {
	var lists strings.Builder
	for _, layer := range slices.Backward(layers) {
		if layer.Size > smallLayer && lists.Len() > 0 {
			continue
		}
		files, err := img.readFiles(ctx, []blob{layer}, []string{device.FilesPath})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		lists.Write(files[device.FilesPath])
	}
	return lists.String(), nil
}
