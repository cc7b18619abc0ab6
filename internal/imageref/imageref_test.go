package imageref

import (
	"slices"
	"strings"
	"testing"
)

var (
	sha256Digest = "sha256:" + strings.Repeat("a", 64)
	sha512Digest = "sha512:" + strings.Repeat("b", 128)
)

func TestIsReference(t *testing.T) {
	for _, name := range []string{
		"os", "os:1", "edge/os", "docker://os", "Registry.example.com:5000/a__b/c--d:_V1.2-x", "[::1]:5000/os",
		"a_b.c/os", "a..b/os", "os:1@" + sha256Digest, "os@" + sha512Digest, strings.Repeat("x", 300),
	} {
		if !IsReference(name) {
			t.Errorf("%q is refused", name)
		}
	}
	for _, name := range []string{
		"", "OS", "os:", "os:.1", "a/", "a//b", "a___b", ".a/os", "a_b..c/os", "a_b:5000/os", "me:secret@host/os",
		"docker://", "docker://docker://os", "os:" + strings.Repeat("t", 129), "os@0", "os@" + sha256Digest[:70],
		"os@sha256:" + strings.Repeat("A", 64), "os@sha384:" + strings.Repeat("c", 96),
	} {
		if IsReference(name) {
			t.Errorf("%q is accepted", name)
		}
	}
}

func TestWithDigest(t *testing.T) {
	for name, want := range map[string]string{
		"os":                            "os@D",
		"example.com:5000/os":           "example.com:5000/os@D",
		"example.com:5000/os:1":         "example.com:5000/os@D",
		"docker://[::1]:5000/edge/os:1": "docker://[::1]:5000/edge/os@D",
		"oci:os":                        "",
		"docker:1":                      "",
		"containers-storage:os":         "",
		"not a name":                    "",
	} {
		if got, ok := WithDigest(name, "D"); got != want || ok != (want != "") {
			t.Errorf("%s: got %q, %v, want %q", name, got, ok, want)
		}
	}
}

func TestDigests(t *testing.T) {
	for name, want := range map[string][2]string{
		"os:1":                    {"", ""},
		"os:1@" + sha256Digest:    {sha256Digest, sha256Digest},
		"os@" + sha512Digest:      {sha512Digest, sha512Digest},
		"os@sha265:ab":            {"", "sha265:ab"},
		"docker-archive:a.tar:@0": {"", ""},
		"containers-storage:[overlay@/store]os@" + sha256Digest: {sha256Digest, ""},
	} {
		if got := [2]string{Digest(name), ClaimedDigest(name)}; got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestSplitTransport(t *testing.T) {
	for _, c := range []struct {
		name, transport, rest string
		explicit, file, store bool
	}{
		{"example.com:5000/os:1", Registry, "example.com:5000/os:1", false, false, false},
		{"oci", Registry, "oci", false, false, false},
		{"docker://os:1", Registry, "os:1", true, false, false},
		{"oci://os:1", Layout, "//os:1", true, true, false},
		{"oci-archive:os.tar", Archive, "os.tar", true, true, false},
		{"docker-archive:os.tar", DockerArchive, "os.tar", true, true, false},
		{"dir:os", Dir, "os", true, true, false},
		{"containers-storage:os:1", Storage, "os:1", true, false, true},
		{"docker-daemon:os:1", "docker-daemon", "os:1", true, false, true},
		{"sif:os", "sif", "os", true, false, false},
	} {
		got := c
		got.transport, got.rest = SplitTransport(c.name)
		got.explicit, got.file, got.store = HasTransport(c.name), IsFile(got.transport), IsStore(got.transport)
		if got != c {
			t.Errorf("got %+v, want %+v", got, c)
		}
	}
}

func TestSplitPath(t *testing.T) {
	exists := func(path string) bool { return slices.Contains([]string{"job", "job:1", "job:1/a:b"}, path) }
	for name, want := range map[string][2]string{
		"os":                  {"os", ""},
		"os:example.com/os:1": {"os", "example.com/os:1"},
		"job:2":               {"job", "2"},
		"job:1":               {"job:1", ""},
		"job:1/new:tag":       {"job:1/new", "tag"},
		"job:1/a:b:tag":       {"job:1/a:b", "tag"},
	} {
		if path, tag := SplitPath(name, exists); [2]string{path, tag} != want {
			t.Errorf("%s: got %q and %q, want %q", name, path, tag, want)
		}
	}
}
