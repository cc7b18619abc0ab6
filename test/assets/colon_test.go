package assets

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/tiny"
)

// A CI job's directory is often named after the job, as in build:north.
func TestAColonInEveryPath(t *testing.T) {
	s := newSite(t, "")
	s.push(s.image("gadget:1"), map[string][]byte{"gadget": []byte(tiny.Executable("amd64", 5))})
	testenv.Must(t, crane.SaveOCI(testenv.Value(crane.Pull(s.image("gadget:1"))), s.path("job:1/gadget")))
	testenv.Must(t, crane.SaveOCI(testenv.Value(crane.Pull(s.base)), s.path("job:1/base")))
	testenv.Must(t, os.Rename(s.path("bin"), s.path("job:1/bin:2")))
	testenv.Must(t, os.Mkdir(s.path("tmp:3"), 0o755))
	s.write("job:1/netlayer.toml",
		"name = \"site\"\nbase = \"oci:base\"\nassets.gadget.image = \"oci:gadget\""+
			strings.ReplaceAll(tinyTables, "bin/", "bin:2/"))
	s.env = append(s.env, "TMPDIR="+s.path("tmp:3"), "NETLAYER_CACHE="+s.path("cache:4"))

	const spec = " -f job:1/netlayer.toml"
	s.succeeds(lock+spec, "Building netlayer-node", "Wrote job:1/netlayer.lock")
	s.succeeds("bundle -o assets:5.tar.gz" + spec)
	s.env = append(s.env, "PATH="+t.TempDir(), "NETLAYER_CACHE="+s.path("cache:6"))
	s.succeeds(strictBuild + " --bundle assets:5.tar.gz -o out:7" + spec)
	s.wantContent("out:7/rootfs/plugins/usr/libexec/netlayer/cni/gadget", tiny.Executable("amd64", 5))
	s.wantAbsent("tmp:3/*")
}
