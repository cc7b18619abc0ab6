package cniassets

import (
	"context"
	"encoding/json"
	"os"
	"sync"

	"github.com/netlayer/netlayer/pkg/cniassets/internal/gobuild"
	"github.com/netlayer/netlayer/pkg/cniassets/internal/unpack"
)

// Batch obtains the binaries of several specs, and verifies only once those that they share. It misses a file that
// changes later, so make one for each run. The zero value is ready, and takes one call at a time.
type Batch struct {
	// Lazy takes a large binary in the cache for intact if its size is right. It suits a caller that verifies whatever
	// it reads, as a publication does, and that calls Recheck after an error.
	Lazy bool

	assets memo[obtained]
	// toolchains holds each Go that was needed, which with a lock and a warm cache is none.
	toolchains memo[*gobuild.Toolchain]
	bundles    memo[*bundleIndex]
	carried    *bundleIndex
	digests    digests
}

// Obtain is [Obtain] within the batch. The sets that it returns share their slices.
func (b *Batch) Obtain(ctx context.Context, req Request) (*Set, error) {
	set, _, err := b.obtain(ctx, req)
	return set, err
}

// Recheck verifies what Lazy took for intact. If it reports damage, the work is worth doing again, as the batch is then
// new and not lazy.
func (b *Batch) Recheck() (isDamaged bool) {
	for path, want := range b.digests.trusted {
		if digest, _, err := b.digests.ofPath(path); err != nil || digest != want {
			*b = Batch{}
			return true
		}
	}
	return false
}

// obtained is all that comes of a recipe.
type obtained struct {
	asset    Asset
	compiler string
	records  []record
}

// once is one, unless the batch has followed an equal recipe.
func (o *obtainer) once(ctx context.Context, r *recipe) (Asset, error) {
	table, err := json.Marshal(r.table)
	if err != nil {
		return Asset{}, err
	}
	key := []string{
		o.cache.dir, o.Bundle, o.Arch, o.lockedGo(r), o.Spec.AssetImage(r.name),
		r.name, r.source, r.module, r.version, r.digest, string(table),
	}
	for _, binary := range r.binaries {
		key = append(key, binary, r.pins[o.Arch][binary])
	}
	result, err := o.batch.assets.get(cacheKey(key...), func() (obtained, error) {
		asset, err := o.one(ctx, r)
		return obtained{asset, r.compiler, r.records}, err
	})
	r.compiler, r.records = result.compiler, result.records
	return result.asset, err
}

// memo does the work under each key once. It keeps no error, since one may name a place in the spec that met it.
type memo[T any] struct {
	mu      sync.Mutex
	results map[string]func() (T, error)
}

func (m *memo[T]) get(key string, work func() (T, error)) (T, error) {
	m.mu.Lock()
	if m.results == nil {
		m.results = map[string]func() (T, error){}
	}
	if m.results[key] == nil {
		m.results[key] = sync.OnceValues(work)
	}
	result := m.results[key]
	m.mu.Unlock()
	value, err := result()
	if err != nil {
		m.mu.Lock()
		delete(m.results, key)
		m.mu.Unlock()
	}
	return value, err
}

// digests remembers the files that were hashed, for specs that bake different sets of the same binaries.
type digests struct {
	mu     sync.Mutex
	byPath map[string]hashed
	// trusted holds the digests, by path, of the files that were not hashed.
	trusted map[string]string
}

// trust reports whether the file has its size, and notes it for Recheck.
func (d *digests) trust(file File) bool {
	info, err := os.Stat(file.Path)
	if err != nil || !info.Mode().IsRegular() || info.Size() != file.Size {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.trusted == nil {
		d.trusted = map[string]string{}
	}
	d.trusted[file.Path] = file.SHA256
	return true
}

type hashed struct {
	os.FileInfo
	digest string
	size   int64
}

// of hashes an open file, unless it is the one that was hashed under that name, as large and as old.
func (d *digests) of(ctx context.Context, file *os.File) (digest string, size int64, err error) {
	info, err := file.Stat()
	if err != nil {
		return "", 0, err
	}
	d.mu.Lock()
	known, seen := d.byPath[file.Name()]
	d.mu.Unlock()
	if seen && os.SameFile(known.FileInfo, info) && known.size == info.Size() && known.ModTime().Equal(info.ModTime()) {
		return known.digest, known.size, nil
	}
	if digest, size, err = hashContent(unpack.NewReader(ctx, file, info.Size())); err != nil {
		return "", 0, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byPath == nil {
		d.byPath = map[string]hashed{}
	}
	d.byPath[file.Name()] = hashed{info, digest, size}
	return digest, size, nil
}

func (d *digests) ofPath(path string) (digest string, size int64, err error) {
	file, err := openRegular(path)
	if err != nil {
		return "", 0, err
	}
	defer file.Close()
	return d.of(context.Background(), file)
}
