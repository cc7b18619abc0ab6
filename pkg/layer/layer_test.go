package layer_test

import (
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"slices"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/layer"
)

func ExampleLayer_With() {
	built := &layer.Layer{Name: "site", Arch: "amd64", Groups: []layer.Group{{Name: "networks"}}}

	grown, err := built.With(layer.NewFile("/usr/lib/sysctl.d/90-site.conf",
		0o644, []byte("net.ipv4.ip_forward = 1\n")))
	if err != nil {
		log.Fatal(err)
	}
	for _, file := range grown.Files() {
		if file.Mode.IsRegular() {
			fmt.Println(file.Mode, file.Path)
		}
	}
	// Output:
	// -rw-r--r-- /usr/lib/netlayer/files
	// -rw-r--r-- /usr/lib/sysctl.d/90-site.conf
}

func oneFile(t *testing.T) *layer.Layer {
	t.Helper()
	empty := &layer.Layer{Groups: []layer.Group{{Name: "networks"}}}
	return testenv.Value(empty.With(layer.NewFile("/usr/a/file", 0o644, []byte("text"))))
}

func TestAddedFilesAreListedForRemovalAndLeaveTheOriginal(t *testing.T) {
	first := oneFile(t)
	before := first.Groups[0].Digest()
	second := testenv.Value(first.With(layer.File{
		Path: "/usr/b/link", Mode: fs.ModeSymlink | 0o777, Link: "../a/file",
	}))

	files := second.Files()
	list := files[slices.IndexFunc(files, func(f layer.File) bool { return f.Path == device.FilesPath })]
	got := string(testenv.Value(io.ReadAll(testenv.Value(list.Open()))))
	if want := "/usr/a/file\n/usr/b/link\n" + device.FilesPath + "\n"; got != want {
		t.Errorf("the list is %q, want %q", got, want)
	}
	if first.Groups[0].Digest() != before {
		t.Error("the original changed")
	}
}

func TestFilesThatARebaseCouldNotRemoveAreRefused(t *testing.T) {
	bad := []layer.File{
		{Path: "/usr/no-content", Mode: 0o644, Size: 3},
		{Path: "/usr/no-target", Mode: fs.ModeSymlink},
		layer.NewFile("/usr/pipe", os.ModeNamedPipe, nil),
	}
	for _, path := range []string{
		"/etc/a", "/usr/local/a", "/usr/etc/a", "usr/b", "", "/usr/../etc/a", "/usr/b\n/usr/bin/sh", "/usr",
		"/usr/a/file", "/usr/a", "/usr/a/file/below", device.FilesPath,
	} {
		bad = append(bad, layer.NewFile(path, 0o644, nil))
	}
	for _, file := range bad {
		if _, err := oneFile(t).With(file); err == nil {
			t.Errorf("%q of mode %s was accepted", file.Path, file.Mode)
		}
	}
}
