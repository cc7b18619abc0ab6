package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/rpmpack"
	"github.com/klauspost/compress/gzip"
)

func (r release) writeArchive(path string, files []file) error {
	var out bytes.Buffer
	// Unlike the standard library, this passes quickly over the payload, which is compressed already.
	compressed := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressed)
	for _, f := range files {
		if err := archive.WriteHeader(&tar.Header{
			Name: f.name, Mode: f.mode, Size: int64(len(f.content)), ModTime: r.date,
		}); err != nil {
			return err
		}
		if _, err := archive.Write(f.content); err != nil {
			return err
		}
	}
	if err := errors.Join(archive.Close(), compressed.Close()); err != nil {
		return err
	}
	return os.WriteFile(path, out.Bytes(), 0o644)
}

func (r release) writeRPM(dir, arch string, files []file) error {
	meta := rpmpack.RPMMetaData{
		Name: "netlayer", Version: strings.ReplaceAll(r.version, "-", "~"), Release: "1",
		Arch:    map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[arch],
		Summary: summary, Description: summary + ".", Licence: "Apache-2.0",
		BuildHost: "localhost", BuildTime: r.date, Compressor: "zstd",
	}
	archive, err := rpmpack.NewRPM(meta)
	if err != nil {
		return err
	}
	for _, owned := range []string{"/usr/share/licenses/netlayer", "/usr/share/doc/netlayer"} {
		archive.AddFile(rpmpack.RPMFile{Name: owned, Mode: 0o040755, Owner: "root", Group: "root"})
	}
	for _, f := range files {
		archive.AddFile(rpmpack.RPMFile{
			Name:  f.installed,
			Body:  f.content,
			Mode:  uint(f.mode),
			Owner: "root",
			Group: "root",
			MTime: uint32(r.date.Unix()),
		})
	}
	var out bytes.Buffer
	if err := archive.Write(&out); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, fmt.Sprintf("netlayer-%s-1.%s.rpm", meta.Version, meta.Arch)), out.Bytes(),
		0o644)
}
