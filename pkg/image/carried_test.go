package image

import (
	"bytes"
	"io"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/netlayer/netlayer/internal/carried"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/layer"
)

func TestCarriedFilesGiveTheSameLayers(t *testing.T) {
	t.Cleanup(func() { carried.Use(nil) })
	file := func(name string) layer.File { return layer.NewFile("/usr/"+name, 0o755, []byte(randomData(name))) }
	first, second, own := file("first"), file("second"), file("own")
	l := &layer.Layer{Groups: []layer.Group{
		{Name: "whole", Files: []layer.File{first, layer.NewFile("/usr/licence", 0o644, []byte("terms")), second}},
		{Name: "mixed", Files: []layer.File{first, own}},
	}}
	// pack also counts the layers that went into the cache.
	pack := func(payload []byte) (described []Blob, cached int) {
		carried.Use(payload)
		dir := t.TempDir()
		client := testenv.Value(NewClient(Options{CacheDir: dir}))
		defer client.Close()
		blobs := testenv.Value(client.pack(t.Context(), l))
		for _, b := range blobs {
			stream := testenv.Value(b.open(t.Context()))
			if sent := testenv.Value(
				io.ReadAll(stream),
			); digest.FromBytes(sent) != b.Digest ||
				len(sent) != int(b.Size) {
				t.Errorf("the %s layer is not what its descriptor says", b.group)
			}
			stream.Close()
		}
		return describe(blobs), len(testenv.Value(filepath.Glob(filepath.Join(dir, "*.tar.gz"))))
	}
	want, _ := pack(nil)

	var w carried.Writer
	for _, f := range []layer.File{first, second} {
		testenv.Must(t, w.Add(f.SHA256, func(w io.Writer) error { return writeContent(t.Context(), w, f) }))
	}
	whole := w.Payload()
	damaged := bytes.Clone(whole)
	damaged[1000]++
	testenv.Must(t, Carry(t.Context(), &w, l.Groups[1:]))
	started := w.Payload()
	testenv.Must(t, Carry(t.Context(), &w, l.Groups))
	for _, c := range []struct {
		name    string
		payload []byte
		cached  int
	}{{"whole", whole, 1}, {"partly hashed", started, 1}, {"hashed", w.Payload(), 1}, {"damaged", damaged, 2}} {
		if got, cached := pack(c.payload); !reflect.DeepEqual(got, want) || cached != c.cached {
			t.Errorf("%s: got %v with %d in the cache, want %v with %d", c.name, got, cached, want, c.cached)
		}
	}
	for want, payload := range map[int][]byte{0: whole, 1: started, 3: w.Payload()} {
		if carried.Use(payload); hashedFiles(l.Groups[0]) != want {
			t.Errorf("the hash resumes after %d files, want %d", hashedFiles(l.Groups[0]), want)
		}
	}
}

func hashedFiles(group layer.Group) int {
	_, files := resumeHash(group, carried.Note[[]byte])
	return files
}
