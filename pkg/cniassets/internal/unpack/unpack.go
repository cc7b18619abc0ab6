// Package unpack walks the files of an archive or a directory, within limits. It writes nothing.
package unpack

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// Limits on what an archive or directory may hold.
const (
	// MaxSize bounds the sum of the entries' sizes.
	MaxSize    = 4 << 30
	maxEntries = 100_000
	maxPadding = 4 << 20
)

// Entry is a file or link in an archive, directory or image. Nothing is ever
// written under its name, so no name can reach outside the cache.
type Entry struct {
	// Name is clean, with no leading slash.
	Name string
	Size int64
	// Link is a link's target. Only an entry with none can be opened.
	Link string
	Open func() (io.ReadCloser, error)
}

// Walker visits entries in their stored order.
type Walker func(visit func(Entry) error) error

// ErrNotArchive is the error for a file of no known format.
var ErrNotArchive = errors.New("it is not a tar, tar.gz, tar.zst or zip archive")

// Dir walks a directory. It follows links to files, as a copy by hand would.
func Dir(ctx context.Context, dir string) Walker {
	return func(visit func(Entry) error) error {
		count := 0
		return fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
			if err := cmp.Or(ctx.Err(), err); err != nil {
				return err
			}
			if count++; count > maxEntries {
				return fmt.Errorf("it has more than %d entries", maxEntries)
			}
			full := filepath.Join(dir, name)
			if info, err := os.Stat(full); err == nil && info.Mode().IsRegular() {
				return visit(FileEntry(name, full, info.Size()))
			}
			return nil
		})
	}
}

// FileEntry is an entry for a file on disk.
func FileEntry(name, file string, size int64) Entry {
	return Entry{Name: name, Size: size, Open: func() (io.ReadCloser, error) { return os.Open(file) }}
}

// Archive walks a tar, tar.gz, tar.zst or zip file. It detects the format by content, not by name.
func Archive(ctx context.Context, file *os.File) Walker {
	return func(visit func(Entry) error) error {
		info, err := file.Stat()
		if err != nil {
			return err
		}
		visit = bounded(visit)
		raw := NewReader(ctx, file, info.Size())
		switch {
		case HasMagic(file, 0, "PK\x03\x04"):
			return walkZip(raw, visit)
		case HasMagic(file, 0, "\x1f\x8b"):
			plain, err := gzip.NewReader(raw)
			if err != nil {
				return err
			}
			return walkTar(plain, visit)
		case HasMagic(file, 0, "\x28\xb5\x2f\xfd"):
			plain, err := zstd.NewReader(raw, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
			if err != nil {
				return err
			}
			defer plain.Close()
			return walkTar(plain, visit)
		case HasMagic(file, 257, "ustar"):
			return walkTar(raw, visit)
		}
		return ErrNotArchive
	}
}

// HasMagic reports whether a file has the given bytes at an offset.
func HasMagic(file io.ReaderAt, offset int64, magic string) bool {
	found := make([]byte, len(magic))
	_, err := file.ReadAt(found, offset)
	return err == nil && bytes.Equal(found, []byte(magic))
}

// bounded refuses an archive by its headers, before their content is unpacked.
func bounded(visit func(Entry) error) func(Entry) error {
	count, remaining := 0, int64(MaxSize)
	return func(e Entry) error {
		switch count++; {
		case count > maxEntries:
			return fmt.Errorf("it has more than %d entries", maxEntries)
		case e.Size < 0 || e.Size > remaining:
			return fmt.Errorf("it unpacks to more than %d GiB", MaxSize>>30)
		case slices.Contains(strings.Split(e.Name, "/"), ".."):
			return fmt.Errorf("its entry %q points outside the archive", e.Name)
		}
		remaining -= e.Size
		if e.Open == nil && e.Link == "" {
			return nil
		}
		e.Name = CleanName(e.Name)
		return visit(e)
	}
}

// CleanName gives a path in the form of Entry.Name.
func CleanName(name string) string { return path.Clean("/" + name)[1:] }

// TarEntry converts a tar header. For a directory or a device, it has neither Link nor Open.
func TarEntry(name string, header *tar.Header, content io.Reader) Entry {
	e := Entry{Name: name, Size: header.Size}
	switch header.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse:
		e.Open = func() (io.ReadCloser, error) { return io.NopCloser(content), nil }
	case tar.TypeSymlink, tar.TypeLink:
		e.Link = header.Linkname
	}
	return e
}

func walkTar(plain io.Reader, visit func(Entry) error) error {
	for archive, first := tar.NewReader(plain), true; ; first = false {
		header, err := archive.Next()
		switch {
		case err == io.EOF:
			// A compressed stream's checksum comes after the tar's padding.
			_, err := io.Copy(io.Discard, io.LimitReader(plain, maxPadding))
			return err
		case first && errors.Is(err, tar.ErrHeader):
			return ErrNotArchive
		case err != nil:
			return err
		}
		if err := visit(TarEntry(header.Name, header, archive)); err != nil {
			return err
		}
	}
}

func walkZip(raw *io.SectionReader, visit func(Entry) error) error {
	archive, err := zip.NewReader(raw, raw.Size())
	if err != nil {
		return err
	}
	for _, file := range archive.File {
		e := Entry{Name: file.Name, Size: int64(file.UncompressedSize64)}
		if file.Mode().IsRegular() {
			e.Open = file.Open
		}
		if err := visit(e); err != nil {
			return err
		}
	}
	return nil
}

// NewReader reads the first size bytes of a file, and fails once ctx has ended.
func NewReader(ctx context.Context, file io.ReaderAt, size int64) *io.SectionReader {
	return io.NewSectionReader(cancellable{ctx, file}, 0, size)
}

type cancellable struct {
	ctx  context.Context
	file io.ReaderAt
}

func (c cancellable) ReadAt(p []byte, offset int64) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.file.ReadAt(p, offset)
}
