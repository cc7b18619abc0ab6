package cniassets

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"

	"github.com/netlayer/netlayer/internal/progress"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/spec"
)

// Request says which binaries a layer needs. Only Arch is required.
type Request struct {
	// Spec may be nil, for the defaults.
	Spec *spec.Spec
	// Arch is amd64 or arm64.
	Arch string
	// Plugins are the names that networks use. Those that are neither reference
	// plugins nor among the spec's assets are left to the base.
	Plugins []string
	// DevicePlugin asks for it even if no pool has a resource, as a bundle for later specs does.
	DevicePlugin bool
	// Lock holds the pins to apply.
	Lock *spec.Lock
	// Locked refuses a lock that is missing or stale.
	Locked bool
	// Bundle is an archive or directory that WriteBundle wrote. With one, neither Go
	// nor a network is used, but to compile netlayer's own programs if another release wrote it.
	Bundle string
	// CacheDir defaults to $NETLAYER_CACHE, and then to netlayer in the user's cache directory.
	CacheDir string
	// Progress receives messages about slow work. With a warm cache nothing is written.
	Progress io.Writer

	// ResolveImage gives the digest that an image's name stands for now. It and
	// ReadImage are called one at a time, and only for assets from an image.
	ResolveImage func(ctx context.Context, name string) (string, error)
	// ReadImage visits the files of the image with that digest, as a container would see them.
	ReadImage func(ctx context.Context, name, digest, arch string, visit func(
		path string, header *tar.Header, content io.Reader,
	) error) error

	// only, unless it is nil, names the plugins that ObtainPlugins wants.
	only []string
}

// Obtain returns the verified binaries of a layer, and builds or unpacks those
// that the cache lacks. An error in the spec's own assets is a *SpecError.
func Obtain(ctx context.Context, req Request) (*Set, error) {
	return new(Batch).Obtain(ctx, req)
}

func (b *Batch) obtain(ctx context.Context, req Request) (*Set, []recipe, error) {
	if !slices.Contains(Architectures(), req.Arch) {
		return nil, nil, fmt.Errorf("%q is not an architecture that netlayer builds for; %s",
			req.Arch, suggest.Cure(req.Arch, Architectures()))
	}
	req.Spec = cmp.Or(req.Spec, &spec.Spec{})
	findings := append(Check(req.Spec), CheckLock(req.Spec, req.Lock)...)
	if req.Locked && len(findings) == 0 {
		findings = checkLocked(req)
	}
	if len(findings) > 0 {
		return nil, nil, &SpecError{findings}
	}
	recipes, err := plan(req)
	if err != nil {
		return nil, nil, err
	}
	o, err := b.newObtainer(req)
	if err != nil {
		return nil, nil, err
	}
	node := len(recipes) - len(ownNames(req))
	if req.Bundle != "" {
		if o.bundle, err = o.openBundle(ctx, recipes[node:]); err != nil {
			return nil, nil, err
		}
		o.takeBundledDefaults(recipes)
	}
	o.chooseGo(ctx, recipes)
	if o.cache.missing != nil && o.needsCache(recipes) {
		return nil, nil, o.cache.missing
	}
	assets, err := o.all(ctx, recipes)
	if err != nil {
		return nil, nil, err
	}
	goVersion, err := o.goVersion(ctx)
	if err != nil {
		return nil, nil, err
	}
	for i, r := range recipes {
		if isOwn(r.name) && r.compiler != goVersion {
			assets[i].Go = r.compiler
		}
	}
	set := &Set{Arch: req.Arch, Go: goVersion, Multus: assets[0], Plugins: assets[1:node:node], Node: assets[node]}
	if node+1 < len(assets) {
		set.DevicePlugin = &assets[node+1]
	}
	return set, recipes, nil
}

// obtainer is one call of Obtain.
type obtainer struct {
	Request
	batch    *Batch
	cache    cache
	bundle   *bundle
	progress *progress.Reporter
	// carried is nil unless this is a release.
	carried *bundleIndex
	// chosenGo stands in for a lock's, and is empty for the user's own.
	chosenGo string
	// buildMu lets one build run at a time, since two would both compile what they share.
	buildMu sync.Mutex
}

func (b *Batch) newObtainer(req Request) (*obtainer, error) {
	c, err := openCache(req.CacheDir, &b.digests)
	if err != nil {
		return nil, err
	}
	c.isLazy = b.Lazy
	return &obtainer{
		Request:  req,
		batch:    b,
		cache:    c,
		progress: progress.New(req.Progress),
		carried:  b.carriedIndex(),
	}, nil
}

// all takes the spec's own assets first, so that an error in them shows before
// minutes go into the defaults.
func (o *obtainer) all(ctx context.Context, recipes []recipe) ([]Asset, error) {
	assets := make([]Asset, len(recipes))
	for _, defaults := range []bool{false, true} {
		errs := make([]error, len(recipes))
		var running sync.WaitGroup
		for i := range recipes {
			if r := &recipes[i]; (r.source == defaultSource) == defaults && r.narrow(o.only) {
				running.Go(func() { assets[i], errs[i] = o.once(ctx, r) })
			}
		}
		running.Wait()
		if err := cmp.Or(ctx.Err(), summarize(recipes, errs)); err != nil {
			return nil, err
		}
	}
	return assets, nil
}

func (o *obtainer) one(ctx context.Context, r *recipe) (Asset, error) {
	records, err := o.records(ctx, r)
	if err != nil {
		return Asset{}, err
	}
	r.records = records
	asset := Asset{Name: r.name, Version: r.version, Source: r.source, Module: r.module, Digest: records[0].Digest}
	for _, path := range r.table.Licenses {
		license, err := o.cache.putFile(filepath.Base(string(path)), string(path))
		if isCacheError(err) {
			return Asset{}, err
		} else if err != nil {
			return Asset{}, r.errorAt(ruleUnavailable, "licenses", "cannot read the licence: %v", err)
		}
		asset.Licenses = append(asset.Licenses, license)
	}
	for _, rec := range records {
		if !r.pinAllows(o.Arch, rec.Binary) {
			return Asset{}, r.errorAt(ruleDigest, "",
				"%s for %s has the SHA-256 %s, but the lock pins %s; if the change is meant, run %s",
				rec.Binary.Name, o.Arch, rec.Binary.SHA256, r.pins[o.Arch][rec.Binary.Name], lockCommand(o.Spec))
		}
		// A carried binary was checked when the release was made.
		if rec.Binary.Path != "" {
			if err := checkExecutable(rec.Binary, o.Arch, r.table.AllowDynamic); err != nil {
				return Asset{}, r.errorAt(ruleExecutable, "", "%s %v", rec.Binary.Name, err)
			}
		}
		asset.Binaries = append(asset.Binaries, rec.Binary)
		asset.Licenses = append(asset.Licenses, rec.Licenses...)
	}
	if asset.Licenses, err = joinThirdParty(ctx, o.cache, sortedFiles(asset.Licenses)); err != nil {
		return Asset{}, err
	}
	if asset.Version == "" {
		asset.Version = "sha256-" + asset.Binaries[0].SHA256[:12]
	}
	return asset, nil
}

func (o *obtainer) records(ctx context.Context, r *recipe) ([]record, error) {
	if r.table.Path != "" {
		return o.fromPath(ctx, r)
	}
	if o.bundle != nil && o.bundle.otherRelease && isOwn(r.name) {
		return o.compileOwn(ctx, r)
	}
	if o.bundle != nil {
		// A site with no network may still have an image, in a directory or its own registry.
		if records, err := o.fromBundle(r); r.module != "" || !errors.Is(err, errNotBundled) {
			return records, err
		}
	}
	if r.module != "" {
		return o.fromCarriedOrModule(ctx, r)
	}
	return o.fromImage(ctx, r)
}

func (r *recipe) pinAllows(arch string, binary File) bool {
	pin, pinned := r.pins[arch][binary.Name]
	return !pinned || pin == binary.SHA256
}

// cached returns a record for each of the recipe's binaries. It calls produce
// for those that the cache lacks, and that no other process supplies meanwhile.
func (o *obtainer) cached(ctx context.Context, r *recipe, origin string, key func(binary string) string,
	produce func(dir string, missing []string) ([]record, error),
) ([]record, error) {
	records := make([]record, len(r.binaries))
	if missing, _ := o.load(r, key, records); len(missing) == 0 {
		return records, nil
	}
	o.buildMu.Lock()
	defer o.buildMu.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	onWait := func() { o.progress.Printf("Waiting for another netlayer that is working on %s", r.name) }
	return records, o.cache.withLock(ctx, origin, onWait, func(dir string) error {
		missing, damaged := o.load(r, key, records)
		for _, binary := range damaged {
			o.progress.Printf("The cache's copy of %s is damaged, and will be replaced", binary)
		}
		if len(missing) == 0 {
			return nil
		}
		produced, err := produce(dir, missing)
		if err != nil {
			return err
		}
		for i, binary := range missing {
			records[slices.Index(r.binaries, binary)] = produced[i]
			if err := o.cache.save(key(binary), produced[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// load fills the empty elements of records. One that disagrees with a pin counts
// as missing, since the cache may be what is wrong.
func (o *obtainer) load(r *recipe, key func(binary string) string, records []record) (missing, damaged []string) {
	for i, binary := range r.binaries {
		if records[i].Binary.Path != "" {
			continue
		}
		rec, err := o.cache.load(key(binary))
		if err == nil && (r.digest == "" || r.digest == rec.Digest) && r.pinAllows(o.Arch, rec.Binary) {
			records[i] = rec
			continue
		}
		missing = append(missing, binary)
		if errors.Is(err, errDamaged) {
			damaged = append(damaged, binary)
		}
	}
	return missing, damaged
}
