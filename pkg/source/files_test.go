package source_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/pkg/source"
)

func TestEncodingsAndLineEndsGiveOneText(t *testing.T) {
	const want = "ä\nb\n"
	for name, raw := range map[string]string{
		"UTF-8":        want,
		"BOM":          "\ufeff" + want,
		"CRLF":         "ä\r\nb\r\n",
		"CR":           "ä\rb\r",
		"concatenated": "\ufeffä\r\n\ufeffb\r\n",
		"UTF-16LE":     "\xff\xfe\xe4\x00\r\x00\n\x00b\x00\n\x00",
		"UTF-16BE":     "\xfe\xff\x00\xe4\x00\n\x00b\x00\n",
	} {
		text, findings := new(source.Files).ReadStream("f", strings.NewReader(raw))
		if string(text) != want || len(findings) > 0 {
			t.Errorf("%s: got %q and %v", name, text, findings)
		}
	}
}

func TestInputThatIsNotTextIsLocated(t *testing.T) {
	for name, c := range map[string]struct{ raw, position string }{
		"Latin-1":             {"a\r\nöl\xe4n", "f:2:3"},
		"Latin-1 after a BOM": {"\ufeffa\xe4", "f:1:2"},
		"cut in a character":  {"a\xc3", "f:1:2"},
		"UTF-16 with no BOM":  {"a\x00\n\x00", "f:1:2"},
		"NUL, then Latin-1":   {"\x00\n\xe4", "f:1:1"},
		"far into a file":     {strings.Repeat("äö\n", 10_000) + "\xe4" + strings.Repeat("a", 10_000), "f:10001:1"},
	} {
		text, findings := new(source.Files).ReadStream("f", strings.NewReader(c.raw))
		want := c.position + ": error: this is not UTF-8 text; save the file as UTF-8 [file-encoding]"
		if text != nil || len(findings) != 1 || findings[0].String() != want {
			t.Errorf("%s: got %d bytes and %v, want %s", name, len(text), findings, want)
		}
	}
}

func TestAReleasedFileStillGivesItsLines(t *testing.T) {
	dir, files := testenv.WriteFiles(t, map[string]string{"a": "1\r\n2", "b": "3"}), &source.Files{}
	for _, name := range []string{"/a", "/b"} {
		files.Read(dir + name)
		files.Release(dir + name)
	}
	if got := slices.Concat(files.Lines(dir+"/a"), files.Lines(dir+"/b")); !slices.Equal(got, []string{"1", "2", "3"}) {
		t.Errorf("got %q", got)
	}
	testenv.Must(t, os.Remove(dir+"/a"))
	if got := files.Lines(dir + "/a"); got != nil {
		t.Errorf("the text was kept: %q", got)
	}
}
