package cniassets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/netlayer/netlayer/pkg/cniassets/internal/unpack"
)

// bundle is an opened asset bundle, for one architecture.
type bundle struct {
	*bundleIndex
	// otherRelease says that another release wrote it. Its programs of netlayer are then of no
	// use, since the layer's units and files work only with this release's.
	otherRelease bool
	// unpack copies into the cache all that it lacks, in one pass.
	unpack func() error
}

const rebuildHint = "write it again with this netlayer's bundle command"

// openBundle takes the recipes of netlayer's programs, of which netlayer-node is the first.
func (o *obtainer) openBundle(ctx context.Context, own []recipe) (*bundle, error) {
	index, err := o.batch.bundles.get(o.Bundle, func() (*bundleIndex, error) { return readBundleIndex(ctx, o.Bundle) })
	if err != nil {
		return nil, fmt.Errorf("read the bundle %s: %w; name a file that netlayer bundle wrote", o.Bundle, err)
	}
	node := &own[0]
	bundled := index.find(node, o.Arch)
	if bundled == nil {
		return nil, fmt.Errorf("the bundle %s holds nothing for %s; %s and --arch %[2]s", o.Bundle, o.Arch, rebuildHint)
	}
	b := &bundle{bundleIndex: index}
	b.otherRelease = len(bundled.Records) != 1 || bundled.Records[0].Digest != node.digest
	const otherGo = "%s was built with %q, and the lock pins %q; run netlayer lock with the bundle, " +
		"or netlayer bundle with the lock"
	if o.Lock != nil && o.Lock.Go != index.Go {
		return nil, fmt.Errorf(otherGo, "the bundle "+o.Bundle, index.Go, o.Lock.Go)
	}
	for _, r := range own {
		if held := index.find(&r, o.Arch); held != nil && !b.otherRelease && r.pins != nil {
			if heldGo := cmp.Or(held.Go, index.Go); heldGo != o.lockedGo(&r) {
				return nil, fmt.Errorf(otherGo, r.name+" in the bundle "+o.Bundle, heldGo, o.lockedGo(&r))
			}
		}
	}
	b.unpack = sync.OnceValue(func() error {
		return o.progress.Step("Unpacking "+o.Bundle+" for "+o.Arch, func() error { return o.unpackBundle(ctx, b) })
	})
	return b, nil
}

// takeBundledDefaults lets another release's bundle choose, as its lock would,
// the versions that no lock pins. A later netlayer has later defaults.
func (o *obtainer) takeBundledDefaults(recipes []recipe) {
	for i := range recipes {
		r := &recipes[i]
		bundled := o.bundle.find(r, o.Arch)
		if !o.bundle.otherRelease || !r.isUpstream() || r.pins != nil || bundled == nil || len(bundled.Records) == 0 {
			continue
		}
		if sum := bundled.Records[0].Digest; bundled.Version != r.version && r.hasVersion(bundled.Version) &&
			moduleSum().MatchString(sum) {
			o.progress.Printf("Taking %s %s from the bundle %s; this release's default is %s",
				r.name, bundled.Version, o.Bundle, r.version)
			r.version, r.digest = bundled.Version, sum
		}
	}
}

// compileOwn obtains what another release's bundle cannot supply.
func (o *obtainer) compileOwn(ctx context.Context, r *recipe) ([]record, error) {
	records, err := o.fromCarriedOrModule(ctx, r)
	if err == nil || isCacheError(err) {
		return records, err
	}
	return nil, machineError{fmt.Errorf("the bundle %s belongs to another release of netlayer, "+
		"so %s must be compiled: %w\n"+
		"If this machine cannot have Go and its modules, run this release's netlayer bundle on one that can, "+
		"and bring that bundle here", o.Bundle, r.name, err)}
}

func (index *bundleIndex) find(r *recipe, arch string) *bundleAsset {
	for i, asset := range index.Assets {
		if asset.Name == r.name && asset.Arch == arch && asset.Source == r.source {
			return &index.Assets[i]
		}
	}
	return nil
}

func (o *obtainer) unpackBundle(ctx context.Context, b *bundle) error {
	missing := b.files(func(asset bundleAsset) bool {
		return asset.Arch == o.Arch && (!isOwn(asset.Name) || !b.otherRelease)
	})
	maps.DeleteFunc(missing, func(_ string, file File) bool { return o.cache.intact(&file) })
	err := walkBundle(ctx, o.Bundle, func(e unpack.Entry) error {
		want, wanted := missing[e.Name]
		if !wanted {
			return nil
		}
		got, err := o.cache.putEntry(want.Name, e, maxBinary)
		if err == nil && (got.SHA256 != want.SHA256 || got.Size != want.Size) {
			return fmt.Errorf("its %s does not have the digest that its index gives", want.Name)
		}
		delete(missing, e.Name)
		return err
	})
	if err == nil && len(missing) > 0 {
		err = fmt.Errorf("it lacks %s", slices.Min(slices.Collect(maps.Keys(missing))))
	}
	if err == nil || isCacheError(err) {
		return err
	}
	return machineError{fmt.Errorf("the bundle %s is damaged or has been tampered with: %w; copy it again",
		o.Bundle, err)}
}

// fromBundle returns errNotBundled for an asset that the bundle does not hold.
func (o *obtainer) fromBundle(r *recipe) ([]record, error) {
	bundled := o.bundle.find(r, o.Arch)
	if bundled == nil {
		return nil, fmt.Errorf("%w: %s lacks it; run netlayer bundle with this spec", errNotBundled, o.Bundle)
	}
	r.compiler = cmp.Or(bundled.Go, o.bundle.Go)
	var records []record
	for _, binary := range r.binaries {
		i := slices.IndexFunc(bundled.Records, func(rec record) bool { return rec.Binary.Name == binary })
		if i < 0 {
			return nil, fmt.Errorf("%w: %s lacks %s; run netlayer bundle with this spec",
				errNotBundled, o.Bundle, binary)
		}
		if r.digest != "" && r.digest != bundled.Records[i].Digest {
			return nil, fmt.Errorf(
				"%w: %s holds %q (%q), but %s is pinned; run netlayer bundle with this spec and lock",
				errNotBundled, o.Bundle, bundled.Version, bundled.Records[i].Digest, r.digest)
		}
		rec := bundled.Records[i]
		rec.Licenses = slices.Clone(rec.Licenses)
		records = append(records, rec)
	}
	for i := range records {
		if o.cache.holds(&records[i]) {
			continue
		}
		if err := o.bundle.unpack(); err != nil {
			return nil, err
		}
		if !o.cache.holds(&records[i]) {
			return nil, fmt.Errorf("the index of %s contradicts itself; %s", o.Bundle, rebuildHint)
		}
	}
	return records, nil
}

var errNotBundled = errors.New("not in the bundle")
