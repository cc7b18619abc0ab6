package image

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/opencontainers/image-spec/specs-go"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/pkg/layer"
)

// undated is the time of an image whose base has none. rpm-ostree orders images
// by time, so it must not be zero.
const undated = 946684800 // 2000-01-01

// draft is the image of one architecture, ready to send.
type draft struct {
	created     time.Time
	annotations map[string]string
	rawConfig   []byte
	layers      []blob
}

func (d draft) config() blob { return memoryBlob(v1.MediaTypeImageConfig, d.rawConfig) }

// emptyBase stands in for the base of an image that is only the layer.
func emptyBase(arch string) (*Image, error) {
	img := &Image{config: v1.Image{Platform: v1.Platform{OS: "linux", Architecture: arch}}}
	var err error
	img.rawConfig, err = json.Marshal(img.config)
	return img, err
}

// created is the later of the two times that ostree may read from an image, or zero.
func (img *Image) created() time.Time {
	created, _ := time.Parse(time.RFC3339, img.manifest.Annotations[v1.AnnotationCreated])
	if img.config.Created != nil && img.config.Created.After(created) {
		created = *img.config.Created
	}
	return created
}

// recipe is the image of one architecture, but for its date.
type recipe struct {
	base          *Image
	name, version string
	// added takes the place of the layers that publish gave to base before.
	added []blob
	// created is the date, unless the image that it replaces calls for another.
	created time.Time
}

func newRecipe(base *Image, l *layer.Layer, added []blob, created time.Time) (recipe, error) {
	if created.Unix() <= 0 {
		created = base.created()
	}
	if created.Unix() <= 0 {
		created = time.Unix(undated, 0)
	}
	r := recipe{base: base, name: l.Name, added: added, created: created}
	content, err := r.content()
	r.version = l.ImageVersion(string(content))
	return r, err
}

// content is the config and the annotations of an image that has no version yet, less
// every date that a publish chose. So an earlier publish beneath it leaves no trace.
func (r recipe) content() ([]byte, error) {
	dateless, err := r.compose(time.Time{})
	if err != nil {
		return nil, err
	}
	var config object
	var history []v1.History
	if err := json.Unmarshal(dateless.rawConfig, &config); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(config["history"], &history); err != nil {
		return nil, err
	}
	for i, entry := range history {
		if entry.CreatedBy == "" || entry.CreatedBy == removalStep {
			history[i].Created = nil
		}
	}
	if err := errors.Join(set(config, "history", history),
		set(config, "annotations", dateless.annotations)); err != nil {
		return nil, err
	}
	return json.Marshal(config)
}

func (r recipe) compose(created time.Time) (draft, error) {
	base, created := r.base, created.UTC()
	config, err := r.composeConfig(created)
	if err != nil {
		return draft{}, fmt.Errorf("add to the config of %s: %w", base.name, err)
	}
	annotations := map[string]string{}
	maps.Copy(annotations, base.manifest.Annotations)
	annotations[v1.AnnotationCreated] = created.Format(time.RFC3339Nano)
	annotations[device.VersionLabel] = r.version
	return draft{
		created:     created,
		annotations: annotations,
		rawConfig:   config,
		layers:      append(base.foreignLayers(), r.added...),
	}, nil
}

// object is JSON that is edited without losing the keys that netlayer does not know.
type object map[string]json.RawMessage

func set[T any](o object, key string, value T) (err error) {
	o[key], err = json.Marshal(value)
	return err
}

func (r recipe) composeConfig(created time.Time) ([]byte, error) {
	base, added := r.base, r.added
	var config object
	var parts struct {
		Config  object            `json:"config"`
		History []json.RawMessage `json:"history"`
	}
	if err := errors.Join(json.Unmarshal(base.rawConfig, &config), json.Unmarshal(base.rawConfig, &parts)); err != nil {
		return nil, err
	}

	labels := map[string]string{}
	maps.Copy(labels, base.config.Config.Labels)
	labels[device.NameLabel], labels[device.VersionLabel] = r.name, r.version
	container := object{}
	maps.Copy(container, parts.Config)

	rootFS := v1.RootFS{Type: "layers"}
	for _, layer := range append(base.foreignLayers(), added...) {
		rootFS.DiffIDs = append(rootFS.DiffIDs, layer.diffID)
	}
	history, err := composeHistory(base, parts.History, added, created)
	if err := errors.Join(err,
		set(container, "Labels", labels),
		set(config, "config", container),
		set(config, "rootfs", rootFS),
		set(config, "history", history),
		set(config, "created", created),
	); err != nil {
		return nil, err
	}
	return json.Marshal(config)
}

func composeHistory(
	base *Image, entries []json.RawMessage, added []blob, created time.Time,
) ([]json.RawMessage, error) {
	var history []json.RawMessage
	withoutEntry := len(base.foreignLayers())
	for i, entry := range base.config.History {
		if base.publishedEntry(entry) {
			continue
		}
		history = append(history, entries[i])
		if !entry.EmptyLayer {
			withoutEntry--
		}
	}
	// podman builds only on an image that has an entry for each layer.
	fresh := slices.Repeat([]v1.History{{Created: &created}}, max(withoutEntry, 0))
	for _, layer := range added {
		fresh = append(fresh, v1.History{Created: &created, CreatedBy: createdBy(layer)})
	}
	for _, entry := range fresh {
		encoded, err := json.Marshal(entry)
		if err != nil {
			return nil, err
		}
		history = append(history, encoded)
	}
	return history, nil
}

// manifest is OCI whatever the base's was, so that every kind of destination gets the same digest.
func (d draft) manifest(layers []v1.Descriptor) (document, error) {
	data, err := json.Marshal(v1.Manifest{
		Versioned:   specs.Versioned{SchemaVersion: 2},
		MediaType:   v1.MediaTypeImageManifest,
		Config:      d.config().Descriptor,
		Layers:      layers,
		Annotations: d.annotations,
	})
	return document{v1.MediaTypeImageManifest, data}, err
}

func composeIndex(recipes []recipe, manifests []document, annotations map[string]string) (document, error) {
	index := v1.Index{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: v1.MediaTypeImageIndex, Annotations: annotations,
	}
	for i, manifest := range manifests {
		entry := manifest.descriptor()
		entry.Platform = &recipes[i].base.config.Platform
		index.Manifests = append(index.Manifests, entry)
	}
	data, err := json.Marshal(index)
	return document{v1.MediaTypeImageIndex, data}, err
}
