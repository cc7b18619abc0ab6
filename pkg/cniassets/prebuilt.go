package cniassets

import (
	"archive/tar"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/pkg/cniassets/internal/unpack"
)

// fromPath returns the records of the binaries in a file or directory of the user's.
func (o *obtainer) fromPath(ctx context.Context, r *recipe) ([]record, error) {
	name := strings.ReplaceAll(string(r.table.Path), "{arch}", o.Arch)
	if isDir(name) {
		return o.fromDir(ctx, r, name)
	}
	file, err := openRegular(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	if size > unpack.MaxSize {
		return nil, fmt.Errorf("%s is larger than %d GiB", name, unpack.MaxSize>>30)
	}
	digest, _, err := o.cache.digests.of(ctx, file)
	if err != nil {
		return nil, err
	}
	if err := r.checkSHA256(o.Arch, name, digest); err != nil {
		return nil, err
	}
	if !unpack.HasMagic(file, 0, elf.ELFMAG) {
		records, err := o.extractOnce(ctx, r, digest, "", name, unpack.Archive(ctx, file))
		if !errors.Is(err, unpack.ErrNotArchive) {
			return records, err
		}
	}
	switch {
	case r.name == pluginsName:
		return nil, fmt.Errorf("%s is not a directory or an archive, and [assets.plugins] stands for many binaries",
			name)
	case r.table.File != "":
		return nil, r.errorAt(ruleUnavailable, "file",
			"%s is not a directory or an archive, so it holds no %s; remove this key", name, r.table.File)
	}
	binary, err := o.cache.putEntry(r.name, unpack.FileEntry(name, name, size), maxBinary)
	if err == nil && binary.SHA256 != digest {
		err = fmt.Errorf("%s changed while it was read", name)
	}
	return []record{{Binary: binary}}, err
}

// fromDir keeps no record, as any file in a directory may have changed.
func (o *obtainer) fromDir(ctx context.Context, r *recipe, dir string) ([]record, error) {
	if r.name == pluginsName && len(r.table.SHA256) > 0 {
		return nil, r.errorAt(ruleInvalid, "sha256",
			"one SHA-256 cannot pin the many binaries in a directory; remove it and run netlayer lock")
	}
	records, err := o.extract(r, r.binaries, dir, unpack.Dir(ctx, dir))
	if err != nil {
		return nil, err
	}
	return records, r.checkSHA256(o.Arch, r.name+" in "+dir, records[0].Binary.SHA256)
}

func (r *recipe) checkSHA256(arch, what, digest string) error {
	switch want, pinned := r.table.SHA256[arch]; {
	case len(r.table.SHA256) == 0 || want == digest:
		return nil
	case !pinned:
		return r.errorAt(ruleDigest, "sha256",
			"sha256 pins nothing for %s; add %s = %q if that is the digest that %s should have",
			arch, arch, digest, what)
	default:
		return r.errorAt(ruleDigest, "sha256",
			"%s has the SHA-256 %s, but %s is pinned; fetch it again, and move the pin only if you know why it changed",
			what, digest, want)
	}
}

// fromImage needs no registry once the image's digest is pinned and its binaries cached.
func (o *obtainer) fromImage(ctx context.Context, r *recipe) ([]record, error) {
	if o.ResolveImage == nil || o.ReadImage == nil {
		return nil, errors.New("the request has no way to read images")
	}
	name, digest := o.Spec.AssetImage(r.name), r.digest
	if digest == "" {
		var err error
		o.buildMu.Lock()
		digest, err = o.ResolveImage(ctx, name)
		o.buildMu.Unlock()
		if err != nil {
			return nil, err
		}
	}
	return o.extractOnce(ctx, r, digest, digest, name, func(visit func(unpack.Entry) error) error {
		return o.ReadImage(ctx, name, digest, o.Arch, func(name string, header *tar.Header, content io.Reader) error {
			if e := unpack.TarEntry(unpack.CleanName(name), header, content); e.Open != nil || e.Link != "" {
				return visit(e)
			}
			return nil
		})
	})
}

// extractOnce is extract through the cache, for content that its digest names.
func (o *obtainer) extractOnce(
	ctx context.Context, r *recipe, digest, imageDigest, where string, walk unpack.Walker,
) ([]record, error) {
	origin := cacheKey(digest, r.table.File, o.Arch)
	key := func(binary string) string { return cacheKey(origin, binary) }
	return o.cached(ctx, r, origin, key, func(_ string, missing []string) (records []record, err error) {
		err = o.progress.Step(fmt.Sprintf("Unpacking %s from %s", strings.Join(missing, ", "), where), func() error {
			records, err = o.extract(r, missing, where, walk)
			return err
		})
		for i := range records {
			records[i].Digest = imageDigest
		}
		return records, err
	})
}

// candidates are the files of one walk that may be needed, by their paths.
type candidates struct {
	binaries map[string]File
	licenses map[string]File
	links    map[string]string
}

// maxLicenses bounds the cache space that one archive full of licence files can take.
const maxLicenses = 2000

func (o *obtainer) extract(r *recipe, binaries []string, where string, walk unpack.Walker) ([]record, error) {
	found := candidates{map[string]File{}, map[string]File{}, map[string]string{}}
	err := walk(func(e unpack.Entry) (err error) {
		base := path.Base(e.Name)
		wanted := slices.Contains(binaries, base)
		if r.table.File != "" {
			base, wanted = r.name, e.Name == unpack.CleanName(strings.ReplaceAll(r.table.File, "{arch}", o.Arch))
		}
		switch {
		case wanted && e.Link != "":
			found.links[e.Name] = e.Link
		case wanted:
			found.binaries[e.Name], err = o.cache.putEntry(base, e, maxBinary)
		case e.Link == "" && e.Size <= maxText && len(found.licenses) < maxLicenses && isLicense(path.Base(e.Name)):
			found.licenses[e.Name], err = o.cache.putEntry(path.Base(e.Name), e, maxText)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", where, err)
	}
	records := make([]record, len(binaries))
	for i, binary := range binaries {
		name, err := found.choose(r, binary, o.Arch, where)
		if err != nil {
			return nil, err
		}
		records[i] = record{Binary: found.binaries[name], Licenses: found.licensesAbove(name)}
	}
	return records, nil
}

// choose picks a binary among files of the same name, such as its build for another architecture.
func (found candidates) choose(r *recipe, binary, arch, where string) (string, error) {
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(found.binaries)), func(name string) bool {
		return found.binaries[name].Name != binary
	})
	if len(paths) == 0 {
		return "", found.notFound(r, binary, where)
	}
	usable := slices.DeleteFunc(slices.Clone(paths), func(name string) bool {
		return checkExecutable(found.binaries[name], arch, true) != nil
	})
	if len(usable) == 0 {
		// The caller's own check will say what is wrong with it.
		return paths[0], nil
	}
	// One at the top wins over copies below it, such as those in an earlier output.
	if slices.Contains(usable, binary) {
		return binary, nil
	}
	for _, other := range usable {
		if found.binaries[other].SHA256 != found.binaries[usable[0]].SHA256 {
			return "", r.errorAt(ruleUnavailable, "", "%s holds both %q and %q; choose one with file in [assets.%s]",
				where, usable[0], other, binary)
		}
	}
	return usable[0], nil
}

func (found candidates) notFound(r *recipe, binary, where string) error {
	for _, name := range slices.Sorted(maps.Keys(found.links)) {
		if r.table.File != "" || path.Base(name) == binary {
			return r.errorAt(ruleUnavailable, "file", "%q in %s is a link to %q; set file to the binary itself",
				name, where, found.links[name])
		}
	}
	switch {
	case r.table.File != "":
		return r.errorAt(ruleUnavailable, "file", "%s holds no file %q; give the whole path inside it",
			where, r.table.File)
	case r.name == pluginsName:
		return r.errorAt(ruleUnavailable, "",
			"%s holds no file named %s; give that plugin an [assets.%s] table of its own", where, binary, binary)
	}
	return r.errorAt(ruleUnavailable, "", "%s holds no file named %s; set file to the binary's path inside it",
		where, binary)
}

// licensesAbove are those beside the binary or above it. The nearest of a name wins.
func (found candidates) licensesAbove(name string) []File {
	var licenses []File
	for dir := name; dir != "."; {
		dir = path.Dir(dir)
		for file, license := range found.licenses {
			if path.Dir(file) == dir {
				licenses = append(licenses, license)
			}
		}
	}
	return sortedFiles(licenses)
}
