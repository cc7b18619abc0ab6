package containerfile

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/pkg/layer"
)

func writeGroup(ctx context.Context, root string, group layer.Group) error {
	if err := os.MkdirAll(root, 0o755); err != nil {
		return err
	}
	for _, file := range group.Files {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := writeFile(filepath.Join(root, file.Path), file); err != nil {
			return err
		}
	}
	// Last, as writing into a directory moves its time. podman puts these times into the layer's digest.
	for _, file := range append([]layer.File{{Path: "/"}}, group.Files...) {
		modified := unix.NsecToTimeval(contentTime(file).UnixNano())
		if err := unix.Lutimes(filepath.Join(root, file.Path), []unix.Timeval{modified, modified}); err != nil {
			return fmt.Errorf("set the time of %s: %w", file.Path, err)
		}
	}
	return nil
}

func writeFile(path string, file layer.File) error {
	switch {
	case file.Mode.IsDir():
		return os.Mkdir(path, file.Mode.Perm())
	case file.Link != "":
		return os.Symlink(file.Link, path)
	}
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, file.Mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	return errors.Join(err, out.Chmod(file.Mode), out.Close())
}

// contentTime is a moment in 2001 to 2010 that follows from the content. One fixed
// time would hide an edit of the same size from BuildKit and rsync, and the clock
// would make two builds differ.
func contentTime(file layer.File) time.Time {
	return time.Unix(1e9+int64(crc32.ChecksumIEEE([]byte(file.SHA256+file.Link))>>4), 0)
}
