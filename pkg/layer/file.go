package layer

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/netlayer/netlayer/pkg/cniassets"
)

const (
	plainMode      fs.FileMode = 0o644
	executableMode fs.FileMode = 0o755
)

// File is a regular file, a directory or a symbolic link, owned by root.
type File struct {
	// Path is absolute, as on the device.
	Path string
	// Mode holds the type and the permissions.
	Mode fs.FileMode
	// Link is a link's target, relative to its directory.
	Link string
	// Size and SHA256, in hex, describe a regular file's content.
	Size   int64
	SHA256 string

	data  []byte
	asset *cniassets.File
}

// Open reads a regular file's content.
func (f File) Open() (io.ReadCloser, error) {
	if f.asset != nil {
		return f.asset.Open()
	}
	return io.NopCloser(bytes.NewReader(f.data)), nil
}

// NewFile makes a regular file with the given content. A link or a directory is a plain File value.
func NewFile(name string, mode fs.FileMode, data []byte) File {
	sum := sha256.Sum256(data)
	return File{
		Path: name, Mode: mode, Size: int64(len(data)), SHA256: hex.EncodeToString(sum[:]), data: bytes.Clone(data),
	}
}

func cachedFile(name string, mode fs.FileMode, file cniassets.File) File {
	return File{Path: name, Mode: mode, Size: file.Size, SHA256: file.SHA256, asset: &file}
}

// link makes a relative link, which stays valid in a build context and in a deployment's checkout.
func link(name, target string) File {
	up, dir := "", path.Dir(name)
	for ; !strings.HasPrefix(target, dir+"/"); dir = path.Dir(dir) {
		up += "../"
	}
	return File{Path: name, Mode: fs.ModeSymlink | 0o777, Link: up + strings.TrimPrefix(target, dir+"/")}
}

func withDirs(files []File) []File {
	all := slices.Clone(files)
	for _, file := range files {
		for dir := path.Dir(file.Path); dir != "/" && dir != "."; dir = path.Dir(dir) {
			all = append(all, File{Path: dir, Mode: fs.ModeDir | executableMode})
		}
	}
	return sortFiles(all)
}

func sortFiles(files []File) []File {
	slices.SortStableFunc(files, func(a, b File) int { return cmp.Compare(a.Path, b.Path) })
	return slices.CompactFunc(files, func(a, b File) bool {
		return a.Path == b.Path && a.Mode.IsDir() && b.Mode.IsDir()
	})
}

// validate holds the layer to what lets a rebase remove it whole.
func (l *Layer) validate() error {
	files := l.Files()
	for i, file := range files {
		if file.Path != path.Clean(file.Path) || strings.ContainsFunc(file.Path, unicode.IsControl) {
			return fmt.Errorf("%q is not a plain path; remove its control characters, dots and extra slashes",
				file.Path)
		}
		isLink := file.Mode.Type() == fs.ModeSymlink && file.Link != ""
		if !isLink && !file.Mode.IsDir() && (!file.Mode.IsRegular() || file.SHA256 == "") {
			return fmt.Errorf("%s is not a directory, a link with a target, or a file from NewFile", file.Path)
		}
		if !strings.HasPrefix(file.Path+"/", "/usr/") || file.Path == "/usr/local" || file.Path == "/usr/etc" {
			return fmt.Errorf("%s would outlive the image or replace a link in it", file.Path)
		}
		if i > 0 && files[i-1].Path == file.Path {
			return fmt.Errorf("two files of the layer are at %s; give the plugin another name", file.Path)
		}
	}
	return nil
}
