package cniassets

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/internal/splice"
	"github.com/netlayer/netlayer/pkg/cniassets/internal/unpack"
)

// cacheVersion changes whenever the same key would give other files.
const cacheVersion = "1"

var hexDigest = lazy.Regexp(`^[0-9a-f]{64}$`)

// cache keeps files by their digest, and records of which files a piece of work
// gave. Both appear by rename and are verified in each run, so readers take no
// lock, and a crash can cost a rebuild but never give a wrong file.
type cache struct {
	dir     string
	digests *digests
	// missing says why there is no directory, which matters only to what a release does not carry.
	missing error
	isLazy  bool
}

// record is one binary and what goes with it.
type record struct {
	Binary   File   `json:"binary"`
	Licenses []File `json:"licenses"`
	// Digest is the h1: sum of the module or the digest of the image that it came from.
	Digest string `json:"digest,omitempty"`
}

func openCache(dir string, known *digests) (cache, error) {
	if dir == "" {
		var err error
		if dir, err = fsutil.CacheDir(); err != nil {
			return cache{missing: err}, nil
		}
	}
	dir, err := fsutil.Abs(filepath.Join(dir, "assets"))
	if err != nil {
		return cache{}, err
	}
	c := cache{dir: dir, digests: known}
	c.sweep()
	return c, nil
}

func cacheKey(parts ...string) string {
	sum := sha256.Sum256([]byte(cacheVersion + "\x00" + strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])
}

func (c cache) blobPath(digest string) string { return filepath.Join(c.dir, "blobs", digest) }
func (c cache) recordPath(key string) string  { return filepath.Join(c.dir, "records", key) }

// intact reports whether the cache holds the file's exact bytes, and sets its Path.
func (c cache) intact(file *File) bool {
	if !hexDigest().MatchString(file.SHA256) {
		return false
	}
	file.Path = c.blobPath(file.SHA256)
	digest, size, err := c.digests.ofPath(file.Path)
	return err == nil && digest == file.SHA256 && size == file.Size
}

func (r *record) files() []*File {
	files := []*File{&r.Binary}
	for i := range r.Licenses {
		files = append(files, &r.Licenses[i])
	}
	return files
}

var errDamaged = errors.New("damaged")

// load returns fs.ErrNotExist for work that was never done, and errDamaged for
// a record or file that has changed since.
func (c cache) load(key string) (record, error) {
	text, err := os.ReadFile(c.recordPath(key))
	if err != nil {
		return record{}, fs.ErrNotExist
	}
	checksum, body, _ := bytes.Cut(text, []byte("\n"))
	var rec record
	if string(checksum) != cacheKey(key, string(body)) || json.Unmarshal(body, &rec) != nil {
		return record{}, errDamaged
	}
	if !c.holds(&rec) {
		return record{}, errDamaged
	}
	return rec, nil
}

func (c cache) holds(rec *record) bool {
	files := rec.files()
	if binary := files[0]; c.isLazy && binary.Size >= splice.Large && hexDigest().MatchString(binary.SHA256) {
		if binary.Path = c.blobPath(binary.SHA256); c.digests.trust(*binary) {
			files = files[1:]
		}
	}
	return !slices.ContainsFunc(files, func(file *File) bool { return !c.intact(file) })
}

// save writes the record below a digest of itself and its key.
func (c cache) save(key string, rec record) error {
	body, err := json.Marshal(rec)
	if err != nil {
		return err
	}
	text := cacheKey(key, string(body)) + "\n" + string(body)
	return c.write(strings.NewReader(text), func() string { return c.recordPath(key) })
}

// put stores content under its digest, in place of any damaged copy.
func (c cache) put(name string, content io.Reader) (File, error) {
	file, hash := File{Name: name}, sha256.New()
	counted := &countingReader{Reader: io.TeeReader(content, hash)}
	err := c.write(counted, func() string {
		file.SHA256, file.Size = hex.EncodeToString(hash.Sum(nil)), counted.size
		file.Path = c.blobPath(file.SHA256)
		return file.Path
	})
	if counted.err != nil {
		return File{}, counted.err
	}
	return file, err
}

func textFile(name, text string) File {
	sum := sha256.Sum256([]byte(text))
	return File{Name: name, Size: int64(len(text)), SHA256: hex.EncodeToString(sum[:]), text: text}
}

// putFile is put for a file on disk, and writes nothing if the cache has it.
func (c cache) putFile(name, path string) (File, error) {
	digest, size, err := c.digests.ofPath(path)
	if err != nil {
		return File{}, err
	}
	if file := (File{Name: name, Size: size, SHA256: digest}); c.intact(&file) {
		return file, nil
	}
	content, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer content.Close()
	return c.put(name, content)
}

// putText is putFile for text in memory.
func (c cache) putText(name, text string) (File, error) {
	file := textFile(name, text)
	if file.text = ""; c.intact(&file) {
		return file, nil
	}
	return c.put(name, strings.NewReader(text))
}

// putEntry is put for an entry of an archive, and refuses one that is larger than limit.
func (c cache) putEntry(name string, e unpack.Entry, limit int64) (File, error) {
	if e.Size > limit {
		return File{}, fmt.Errorf("%q is larger than %d MiB", e.Name, limit>>20)
	}
	content, err := e.Open()
	if err != nil {
		return File{}, err
	}
	defer content.Close()
	if file, onDisk := content.(*os.File); onDisk {
		return c.putFile(name, file.Name())
	}
	return c.put(name, content)
}

// write copies content to a scratch file, then renames it to the path that target gives.
func (c cache) write(content io.Reader, target func() string) (err error) {
	defer func() {
		if err != nil {
			err = &cacheError{err}
		}
	}()
	for _, subdir := range []string{"tmp", "blobs", "records"} {
		if err := os.MkdirAll(filepath.Join(c.dir, subdir), 0o755); err != nil {
			return err
		}
	}
	scratch, err := fsutil.NewScratch(filepath.Join(c.dir, "tmp"))
	if err != nil {
		return err
	}
	defer scratch.Close()
	temp, err := os.Create(filepath.Join(scratch.Path, "file"))
	if err != nil {
		return err
	}
	_, err = io.Copy(temp, content)
	// Tests and tools run the binaries in place.
	if err := errors.Join(err, temp.Chmod(0o555), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), target())
}

// withLock runs work in an empty directory, while no other process works under
// the same key. It calls onWait if it has to wait for one.
func (c cache) withLock(ctx context.Context, key string, onWait func(), work func(dir string) error) error {
	for _, subdir := range []string{"tmp", "locks"} {
		if err := os.MkdirAll(filepath.Join(c.dir, subdir), 0o755); err != nil {
			return &cacheError{err}
		}
	}
	lock, err := os.OpenFile(filepath.Join(c.dir, "locks", key), os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return &cacheError{err}
	}
	defer lock.Close()
	// The lock only avoids duplicate work, so a file system without locks does no harm.
	if err := fsutil.Lock(ctx, lock, onWait); err != nil {
		return err
	}
	dir, err := fsutil.NewScratch(filepath.Join(c.dir, "tmp"))
	if err != nil {
		return &cacheError{err}
	}
	defer dir.Close()
	return work(dir.Path)
}

// sweep removes what killed runs left. Earlier releases did not lock their
// file-* and work-*, so those are left for a day.
func (c cache) sweep() {
	tmp := filepath.Join(c.dir, "tmp")
	fsutil.SweepScratch(tmp)
	entries, _ := os.ReadDir(tmp)
	for _, entry := range entries {
		unlocked := strings.HasPrefix(entry.Name(), "file-") || strings.HasPrefix(entry.Name(), "work-")
		if info, err := entry.Info(); unlocked && err == nil && time.Since(info.ModTime()) > 24*time.Hour {
			_ = os.RemoveAll(filepath.Join(tmp, entry.Name()))
		}
	}
}

// countingReader also keeps its error, to tell a bad source from a full cache.
type countingReader struct {
	io.Reader
	size int64
	err  error
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.size += int64(n)
	if err != nil && err != io.EOF {
		r.err = err
	}
	return n, err
}
