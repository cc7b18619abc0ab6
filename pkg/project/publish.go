package project

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/inputs"
	"github.com/netlayer/netlayer/internal/progress"
	"github.com/netlayer/netlayer/internal/sbom"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/image"
)

// PublishOptions say what image to make, and where to write it. In Destination, Identity, DigestFile and SBOMFile,
// {name} and {version} stand for the spec's own.
type PublishOptions struct {
	// Destination is a registry reference, or an oci:, oci-archive: or containers-storage: name. It is required.
	Destination string
	// Architectures are the devices': amd64, arm64, or both in one index. The default is this machine's.
	Architectures []string
	// LayerOnly leaves out the base.
	LayerOnly bool
	// Key, if set, signs the image, which needs a registry.
	Key *image.Key
	// Identity is the name that the signature vouches for. The default is Destination.
	Identity string
	// DigestFile and SBOMFile, if set, receive the image's digest and a CycloneDX SBOM of the layer.
	DigestFile, SBOMFile string
	// SourceDate is the image's time. The default is $SOURCE_DATE_EPOCH, and else the base's time.
	SourceDate time.Time
	// Images reads and writes all images. The default is a client with [RegistryOptions].
	Images *image.Client
	// Progress, if set, receives notes and the progress of slow steps. A client in Images has a writer of its own.
	Progress io.Writer
	// OnPublished, if set, is called as soon as an image's tag has moved. Its error stops the publishing.
	OnPublished func(Published) error
}

// Published is an image that is at its destination.
type Published struct {
	// Destination has {name} and {version} filled in.
	Destination string
	// Digest is that of the manifest or index, as in sha256:HEX.
	Digest string
}

// Publish appends the layer to the base and writes the image, as netlayer publish does. Only what the destination
// lacks is sent, and the tag moves last.
func (p *Project) Publish(ctx context.Context, options PublishOptions) (Published, error) {
	all, err := PublishAll(ctx, []*Project{p}, options)
	if len(all) == 0 {
		return Published{}, err
	}
	return all[0], err
}

// PublishAll is [Project.Publish] for several projects, each with a destination of its own. All images are built
// before the first is written, and what they share is verified and sent once. The tags of one oci: directory move
// in groups. With an error, it returns those that were published.
func PublishAll(ctx context.Context, projects []*Project, options PublishOptions) ([]Published, error) {
	if len(options.Architectures) == 0 {
		options.Architectures = []string{""}
	}
	var err error
	if options.Architectures, err = inputs.ParseArchList(options.Architectures); err != nil {
		return nil, err
	}
	client, release, err := clientOrDefault(options.Images, options.Progress)
	if err != nil {
		return nil, err
	}
	defer release()
	options.Images = client

	targets, err := newTargets(projects, options)
	if err != nil {
		return nil, err
	}
	// A binary whose layer is cached is never read, unless for an SBOM.
	batch := cniassets.Batch{Lazy: options.SBOMFile == ""}
	digests, err := publishAll(ctx, targets, &batch, options)
	var published []Published
	for i, digest := range digests {
		published = append(published, Published{Destination: targets[i].Destination, Digest: digest})
	}
	return published, err
}

// publishAll goes on with a repaired cache, if that was the trouble.
func publishAll(
	ctx context.Context, targets []target, batch *cniassets.Batch, options PublishOptions,
) ([]string, error) {
	var digests []string
	var recordErr error
	publications, err := prepareAll(ctx, targets, batch, options.Progress)
	if err == nil {
		digests, err = options.Images.PublishAll(ctx, publications, func(i int, digest string) error {
			recordErr = targets[i].record(Published{Destination: targets[i].Destination, Digest: digest})
			return recordErr
		})
	}
	if err == nil || recordErr != nil || ctx.Err() != nil || !batch.Recheck() {
		return digests, err
	}
	more, err := publishAll(ctx, targets[len(digests):], batch, options)
	return append(digests, more...), err
}

func prepareAll(
	ctx context.Context, targets []target, batch *cniassets.Batch, notes io.Writer,
) ([]*image.Publication, error) {
	counter := progress.New(notes).Count("Building the images", len(targets))
	defer counter.End()
	publications := make([]*image.Publication, len(targets))
	for i, t := range targets {
		var err error
		if publications[i], err = t.prepare(ctx, batch); err != nil {
			if len(targets) > 1 {
				err = fmt.Errorf("%s: %w", t.project.spec.File, err)
			}
			return nil, err
		}
		counter.Add()
	}
	return publications, nil
}

// prepare builds the image and writes its SBOM, but nothing to the destination.
func (t target) prepare(ctx context.Context, batch *cniassets.Batch) (*image.Publication, error) {
	p := t.project
	created, err := dateOrDefault(t.SourceDate)
	if err != nil {
		return nil, err
	}
	request := image.Request{Destination: t.Destination, Created: created, Key: t.Key, Identity: t.Identity}
	if !t.LayerOnly {
		request.Base, request.BaseDigest = p.spec.BaseImage(), inputs.BaseDigest(p.spec, p.lock)
		// A wrong base should show at once, not after minutes of compiling.
		for _, arch := range t.Architectures {
			base := image.Source{Name: request.Base, Arch: arch, Digest: request.BaseDigest}
			if _, err := t.Images.OpenBase(ctx, base); err != nil {
				return nil, inputs.BaseError(p.spec, err)
			}
		}
	}
	var sets []*cniassets.Set
	for _, arch := range t.Architectures {
		l, binaries, err := p.assemble(ctx, batch, arch, t.Images, t.Progress)
		if err != nil {
			return nil, err
		}
		request.Layers, sets = append(request.Layers, l), append(sets, binaries)
	}
	publication, err := t.Images.Prepare(ctx, request)
	if err != nil || t.SBOMFile == "" {
		return publication, err
	}
	document, err := sbom.Encode(p.spec, sets...)
	if err != nil {
		return nil, err
	}
	return publication, fsutil.WriteFile(t.SBOMFile, document)
}

func (t target) record(published Published) error {
	if t.OnPublished != nil {
		if err := t.OnPublished(published); err != nil {
			return err
		}
	}
	if t.DigestFile == "" {
		return nil
	}
	return fsutil.WriteFile(t.DigestFile, []byte(published.Digest))
}
