package main

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/pgzip"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	shellPackage = "./hack/release/sh"
	rootsPackage = "golang.org/x/crypto/x509roots/fallback/bundle"
	imageHome    = "/home/netlayer"
	imageWork    = "/work"
)

// writeImage writes netlayer's own image as an oci-archive, from the files that each architecture's RPM installs.
func (r release) writeImage(ctx context.Context, dir string, installed map[string][]file) error {
	if len(installed) == 0 {
		return nil
	}
	notices, err := thirdPartyLicenses(ctx, shellPackage, rootsPackage)
	if err != nil {
		return err
	}
	layout := layout{}
	index := oci.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageIndex}
	for _, arch := range slices.Sorted(maps.Keys(installed)) {
		shell, err := compile(ctx, dir, shellPackage, "linux", arch, "-ldflags", "-s -w")
		if err != nil {
			return err
		}
		files := map[string]file{
			"bin/sh": {mode: 0o755, content: shell},
			"etc/passwd": {
				mode:    0o644,
				content: []byte("root:x:0:0::" + imageHome + ":/bin/sh\n"),
			},
			"etc/group":                         {mode: 0o644, content: []byte("root:x:0:\n")},
			"etc/ssl/certs/ca-certificates.crt": {mode: 0o644, content: rootCertificates()},

			"usr/share/licenses/netlayer/IMAGE-LICENSES": {mode: 0o644, content: notices},
		}
		// A pipeline may choose any UID.
		for _, writable := range []string{"/tmp", "/var/tmp", imageHome, imageWork} {
			files[writable[1:]+"/"] = file{mode: 0o1777}
		}
		for _, f := range installed[arch] {
			files[f.installed[1:]] = f
		}
		manifest, err := r.addImage(layout, arch, files)
		if err != nil {
			return err
		}
		index.Manifests = append(index.Manifests, manifest)
	}
	// The archive holds one image, which is itself an index.
	tagged := layout.add(index.MediaType, asJSON(index))
	tagged.Annotations = map[string]string{oci.AnnotationRefName: "localhost/netlayer:" + r.version}
	index.Manifests = []oci.Descriptor{tagged}
	layout[oci.ImageIndexFile] = file{mode: 0o644, content: asJSON(index)}
	layout[oci.ImageLayoutFile] = file{mode: 0o644, content: asJSON(oci.ImageLayout{Version: oci.ImageLayoutVersion})}
	archive, err := r.tarOf(layout)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, fmt.Sprintf("netlayer_%s_image.tar", r.version)), archive, 0o644)
}

// addImage adds an image of one layer, and returns its manifest.
func (r release) addImage(to layout, arch string, files map[string]file) (oci.Descriptor, error) {
	layer, err := r.tarOf(files)
	if err != nil {
		return oci.Descriptor{}, err
	}
	var compressed bytes.Buffer
	compressor := pgzip.NewWriter(&compressed)
	_, err = compressor.Write(layer)
	if err := errors.Join(err, compressor.Close()); err != nil {
		return oci.Descriptor{}, err
	}
	config := oci.Image{
		Created: &r.date, Platform: oci.Platform{OS: "linux", Architecture: arch},
		RootFS: oci.RootFS{Type: "layers", DiffIDs: []digest.Digest{digest.FromBytes(layer)}},
		Config: oci.ImageConfig{
			Entrypoint: []string{"/usr/bin/netlayer"}, WorkingDir: imageWork,
			Env: []string{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + imageHome},
			Labels: map[string]string{
				oci.AnnotationTitle: "netlayer", oci.AnnotationDescription: summary, oci.AnnotationVersion: r.version,
				oci.AnnotationSource: "https://github.com/netlayer/netlayer", oci.AnnotationLicenses: "Apache-2.0",
			},
		},
	}
	manifest := to.add(oci.MediaTypeImageManifest, asJSON(oci.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageManifest,
		Config: to.add(oci.MediaTypeImageConfig, asJSON(config)),
		Layers: []oci.Descriptor{to.add(oci.MediaTypeImageLayerGzip, compressed.Bytes())},
	}))
	manifest.Platform = &config.Platform
	return manifest, nil
}

// layout is the files of an OCI image layout, by their names.
type layout map[string]file

func (l layout) add(mediaType string, content []byte) oci.Descriptor {
	sum := digest.FromBytes(content)
	l[path.Join(oci.ImageBlobsDir, sum.Algorithm().String(), sum.Encoded())] = file{mode: 0o644, content: content}
	return oci.Descriptor{MediaType: mediaType, Digest: sum, Size: int64(len(content))}
}

func asJSON[T oci.Image | oci.Manifest | oci.Index | oci.ImageLayout](document T) []byte {
	content, _ := json.Marshal(document) // these types always have a JSON form
	return content
}

// tarOf archives files, and the directories above them, in order. A directory's name ends in a slash.
func (r release) tarOf(files map[string]file) ([]byte, error) {
	all := map[string]file{}
	for name := range files {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			all[dir+"/"] = file{mode: 0o755}
		}
	}
	maps.Copy(all, files)
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		f := all[name]
		header := &tar.Header{Name: name, Mode: f.mode, Size: int64(len(f.content)), ModTime: r.date}
		if strings.HasSuffix(name, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f.content); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}

// rootCertificates are Mozilla's, less those that it trusts only up to a date, which PEM cannot say.
func rootCertificates() []byte {
	var all []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			all = append(all, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return all
}
