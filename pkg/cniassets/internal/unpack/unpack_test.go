package unpack

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/tiny"
)

func archiveOf(ctx context.Context, t *testing.T, content string) Walker {
	t.Helper()
	file := testenv.Value(os.Open(filepath.Join(testenv.WriteFiles(t, map[string]string{"a": content}), "a")))
	t.Cleanup(func() { file.Close() })
	return Archive(ctx, file)
}

// readAll gives each entry's content, or its target after an arrow.
func readAll(walk Walker) (map[string]string, error) {
	entries := map[string]string{}
	return entries, walk(func(e Entry) error {
		if e.Link != "" {
			entries[e.Name] = "-> " + e.Link
			return nil
		}
		stream := testenv.Value(e.Open())
		defer stream.Close()
		content, err := io.ReadAll(stream)
		entries[e.Name] = string(content)
		return err
	})
}

func TestArchiveHasFilesAndLinksUnderCleanNames(t *testing.T) {
	archive := tiny.Tar(t, map[string]string{"./bin//a": "1", "/b": "2"},
		tar.Header{Name: "bin/", Typeflag: tar.TypeDir},
		tar.Header{Name: "pipe", Typeflag: tar.TypeFifo},
		tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: "../b"})
	for format, content := range map[string]string{
		"tar": archive, "tar.gz": tiny.Gzip(t, archive), "tar.zst": string(zstd.EncodeTo(nil, []byte(archive))),
	} {
		got, err := readAll(archiveOf(t.Context(), t, content))
		testenv.Must(t, err)
		if diff := cmp.Diff(map[string]string{"bin/a": "1", "b": "2", "link": "-> ../b"}, got); diff != "" {
			t.Errorf("%s:\n%s", format, diff)
		}
	}
}

func TestDirFollowsLinksToFiles(t *testing.T) {
	dir := testenv.WriteFiles(t, map[string]string{"bin/a": "1"})
	for link, target := range map[string]string{"file": "bin/a", "dir": "bin", "dangling": "absent"} {
		testenv.Must(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	got, err := readAll(Dir(t.Context(), dir))
	testenv.Must(t, err)
	if diff := cmp.Diff(map[string]string{"bin/a": "1", "file": "1"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestBadArchivesAreRefusedBeforeAVisit(t *testing.T) {
	for _, c := range []struct{ content, want string }{
		{"text", ErrNotArchive.Error()},
		{tiny.Gzip(t, tiny.Executable("amd64", 0)+string(make([]byte, 512))), ErrNotArchive.Error()},
		{tiny.Tar(t, map[string]string{"a/../../b": ""}), "points outside"},
		{tiny.Tar(t, nil, tar.Header{Name: "zeros", Size: MaxSize + 1}), "more than 4 GiB"},
	} {
		got, err := readAll(archiveOf(t.Context(), t, c.content))
		testenv.WantError(t, err, c.want)
		if len(got) > 0 {
			t.Errorf("%s: visited %v", c.want, got)
		}
	}
}

func TestCancelledWalk(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	files := map[string]string{"a": "1"}
	for _, walk := range []Walker{archiveOf(ctx, t, tiny.Tar(t, files)), Dir(ctx, testenv.WriteFiles(t, files))} {
		if _, err := readAll(walk); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
}
