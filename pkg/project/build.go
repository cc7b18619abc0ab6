package project

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/imageref"
	"github.com/netlayer/netlayer/internal/inputs"
	"github.com/netlayer/netlayer/internal/progress"
	"github.com/netlayer/netlayer/internal/sbom"
	"github.com/netlayer/netlayer/pkg/blueprint"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/containerfile"
	"github.com/netlayer/netlayer/pkg/image"
	"github.com/netlayer/netlayer/pkg/layer"
	"github.com/netlayer/netlayer/pkg/rpm"
)

const (
	blueprintFile = "blueprint.toml"
	repoDir       = "repo"
)

// BuildOptions say what to build, and where.
type BuildOptions struct {
	// Dir is the output directory. The default is out.
	Dir string
	// Arch is the devices' architecture, amd64 or arm64. The default is this machine's.
	Arch string
	// SourceDate is the RPM's build time. The default is $SOURCE_DATE_EPOCH, and never the clock.
	SourceDate time.Time
	// RPMKey, if set, signs the RPM and its repository.
	RPMKey *rpm.Key
	// Images reads the images that binaries come from. The default is a client with [RegistryOptions].
	Images *image.Client
	// Progress, if set, receives notes and the progress of slow steps.
	Progress io.Writer
}

// Output says where a build's files are.
type Output struct {
	// Dir is the build context, with its Containerfile if the spec has a base.
	Dir string
	// Blueprint is the path of the osbuild blueprint, and Repo that of the dnf repository with its RPM.
	Blueprint, Repo string
	// RPM is the path of that package, and PublicKey that of the key that verifies it, if it is signed.
	RPM, PublicKey string
}

// Build writes a Containerfile with its context, a blueprint with its RPM, and an SBOM, as netlayer build does. The
// base is never contacted. The directory is replaced in one step, and only if it is empty or an earlier output.
func (p *Project) Build(ctx context.Context, options BuildOptions) (*Output, error) {
	var err error
	if options.Arch, err = inputs.ParseArch(options.Arch); err != nil {
		return nil, err
	}
	if options.SourceDate, err = dateOrDefault(options.SourceDate); err != nil {
		return nil, err
	}
	client, release, err := clientOrDefault(options.Images, options.Progress)
	if err != nil {
		return nil, err
	}
	defer release()
	options.Images = client

	dir := cmp.Or(options.Dir, "out")
	var written rpm.Package
	err = fsutil.ReplaceOutput(ctx, dir, func(fresh string) error {
		l, err := p.writeContext(ctx, fresh, options)
		if err != nil {
			return err
		}
		written, err = rpm.WriteSignedRepo(ctx, filepath.Join(fresh, repoDir), l, options.SourceDate, options.RPMKey)
		if err != nil {
			return err
		}
		return p.writeBlueprint(fresh, l, written)
	})
	if err != nil {
		return nil, err
	}
	output := &Output{Dir: dir, Blueprint: filepath.Join(dir, blueprintFile), Repo: filepath.Join(dir, repoDir)}
	output.RPM = filepath.Join(output.Repo, written.FileName())
	if options.RPMKey != nil {
		output.PublicKey = filepath.Join(output.Repo, rpm.PublicKeyFile)
	}
	return output, nil
}

// writeContext assembles the layer, and writes the Containerfile, its context and the SBOM.
func (p *Project) writeContext(ctx context.Context, dir string, options BuildOptions) (*layer.Layer, error) {
	l, binaries, err := p.assemble(ctx, &cniassets.Batch{}, options.Arch, options.Images, options.Progress)
	if err != nil {
		return nil, err
	}
	document, err := sbom.Encode(p.spec, binaries)
	if err != nil {
		return nil, err
	}
	if err := containerfile.Write(ctx, dir, l, p.pinnedBase(options.Progress)); err != nil {
		return nil, err
	}
	return l, os.WriteFile(filepath.Join(dir, sbom.FileName), document, 0o644)
}

func (p *Project) writeBlueprint(dir string, l *layer.Layer, written rpm.Package) (err error) {
	base := p.blueprint
	if base == nil {
		if base, err = blueprint.New(l.Name, l.Version); err != nil {
			return err
		}
	}
	text, err := base.WithPackage(written.Name, written.Version+"-"+written.Release)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, blueprintFile), text, 0o644)
}

// pinnedBase is the base for a FROM line. Only a registry's images can be named by digest there.
func (p *Project) pinnedBase(notes io.Writer) string {
	base, digest := p.spec.Base, inputs.BaseDigest(p.spec, p.lock)
	printf := progress.New(notes).Printf
	if p.spec.BaseImage() != base {
		dir := filepath.Dir(p.spec.Tree.At("base").File)
		printf("The base %s is a path from %s, so run podman build there", base, dir)
	}
	if digest == "" || imageref.Digest(base) != "" {
		return base
	}
	pinned, ok := imageref.WithDigest(base, digest)
	if !ok {
		printf("A Containerfile cannot name %s by digest, so only publish holds it to the lock", base)
		return base
	}
	return pinned
}

func dateOrDefault(given time.Time) (time.Time, error) {
	if given.IsZero() {
		return inputs.SourceDate()
	}
	// As the variable gives it, so that the time zone cannot move a digest.
	return time.Unix(given.Unix(), 0).UTC(), nil
}
