package cniassets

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

// Limits on what an archive or folder may hold.
const (
	maxEntries  = 100_000
	maxUnpacked = 4 << 30
	maxBinary   = 512 << 20
	maxText     = 4 << 20
)

// entry is a file or link in an archive, folder or image. Nothing is ever
// written under its name, so no name can reach outside the cache.
type entry struct {
	// name is clean, with no leading slash.
	name string
	size int64
	// link is a link's target. Only an entry with none can be opened.
	link string
	open func() (io.ReadCloser, error)
}

// walker visits entries in their stored order.
type walker func(visit func(entry) error) error

var errNotArchive = errors.New("it is not a tar, tar.gz, tar.zst or zip archive")

// openRegular refuses a pipe or device, which could be read for ever.
func openRegular(name string) (*os.File, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	return os.Open(name)
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// walkFolder follows links to files, as a person who copied from it would.
func walkFolder(ctx context.Context, dir string) walker {
	return func(visit func(entry) error) error {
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
				return visit(entry{name: name, size: info.Size(), open: func() (io.ReadCloser, error) { return os.Open(full) }})
			}
			return nil
		})
	}
}

// walkArchive tells the format by content, not by name.
func walkArchive(ctx context.Context, file *os.File) walker {
	return func(visit func(entry) error) error {
		info, err := file.Stat()
		if err != nil {
			return err
		}
		visit = bounded(visit)
		raw := io.NewSectionReader(cancellable{ctx, file}, 0, info.Size())
		switch {
		case hasMagic(file, 0, "PK\x03\x04"):
			return walkZip(raw, visit)
		case hasMagic(file, 0, "\x1f\x8b"):
			plain, err := gzip.NewReader(raw)
			if err != nil {
				return err
			}
			return walkTar(plain, visit)
		case hasMagic(file, 0, "\x28\xb5\x2f\xfd"):
			plain, err := zstd.NewReader(raw, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
			if err != nil {
				return err
			}
			defer plain.Close()
			return walkTar(plain, visit)
		case hasMagic(file, 257, "ustar"):
			return walkTar(raw, visit)
		}
		return errNotArchive
	}
}

func hasMagic(file io.ReaderAt, offset int64, magic string) bool {
	found := make([]byte, len(magic))
	_, err := file.ReadAt(found, offset)
	return err == nil && bytes.Equal(found, []byte(magic))
}

// bounded refuses an archive by its headers, before their content is unpacked.
func bounded(visit func(entry) error) func(entry) error {
	count, room := 0, int64(maxUnpacked)
	return func(e entry) error {
		switch count++; {
		case count > maxEntries:
			return fmt.Errorf("it has more than %d entries", maxEntries)
		case e.size < 0 || e.size > room:
			return fmt.Errorf("it unpacks to more than %d GiB", maxUnpacked>>30)
		case slices.Contains(strings.Split(e.name, "/"), ".."):
			return fmt.Errorf("its entry %q points outside the archive", e.name)
		}
		room -= e.size
		if e.open == nil && e.link == "" {
			return nil
		}
		e.name = cleanName(e.name)
		return visit(e)
	}
}

func cleanName(name string) string { return path.Clean("/" + name)[1:] }

// tarEntry has neither link nor content for a folder or a device.
func tarEntry(name string, header *tar.Header, content io.Reader) entry {
	e := entry{name: name, size: header.Size}
	switch header.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse:
		e.open = func() (io.ReadCloser, error) { return io.NopCloser(content), nil }
	case tar.TypeSymlink, tar.TypeLink:
		e.link = header.Linkname
	}
	return e
}

func walkTar(plain io.Reader, visit func(entry) error) error {
	for archive, first := tar.NewReader(plain), true; ; first = false {
		header, err := archive.Next()
		switch {
		case err == io.EOF:
			// A compressed stream's checksum comes after the tar's padding.
			_, err := io.Copy(io.Discard, io.LimitReader(plain, maxText))
			return err
		case first && errors.Is(err, tar.ErrHeader):
			return errNotArchive
		case err != nil:
			return err
		}
		if err := visit(tarEntry(header.Name, header, archive)); err != nil {
			return err
		}
	}
}

func walkZip(raw *io.SectionReader, visit func(entry) error) error {
	archive, err := zip.NewReader(raw, raw.Size())
	if err != nil {
		return err
	}
	for _, file := range archive.File {
		e := entry{name: file.Name, size: int64(file.UncompressedSize64)}
		if file.Mode().IsRegular() {
			e.open = file.Open
		}
		if err := visit(e); err != nil {
			return err
		}
	}
	return nil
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

// store copies the entry into the cache, unless it is larger than limit.
func (e entry) store(c cache, name string, limit int64) (File, error) {
	if e.size > limit {
		return File{}, fmt.Errorf("%q is larger than %d MiB", e.name, limit>>20)
	}
	content, err := e.open()
	if err != nil {
		return File{}, err
	}
	defer content.Close()
	if file, onDisk := content.(*os.File); onDisk {
		return c.putFile(name, file.Name())
	}
	return c.put(name, content)
}
