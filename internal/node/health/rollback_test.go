package health

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/testenv"
)

func TestRollbackDirUnderRealOstree(t *testing.T) {
	testenv.Tools(t, "ostree")
	if os.Geteuid() != 0 {
		testenv.Missing(t, "root, for ostree admin")
	}
	t.Setenv("OSTREE_SYSROOT_DEBUG", "mutable-deployments,no-xattrs")
	layer := &host.Layer{Root: t.TempDir()}
	sysroot := layer.Path("/sysroot")
	admin := func(args ...string) {
		testenv.Run(t, "ostree", append([]string{"admin", "--sysroot=" + sysroot}, args...)...)
	}
	testenv.Must(t, os.Mkdir(sysroot, 0o755))
	testenv.Run(t, "ostree", "admin", "init-fs", sysroot)
	testenv.Run(t, "ostree", "config", "--repo="+sysroot+"/ostree/repo", "set", "core.fsync", "false")
	admin("os-init", "edge")
	for _, dir := range []string{"boot", "ostree"} {
		testenv.Must(t, os.Symlink("sysroot/"+dir, layer.Path(dir)))
	}
	deploy := func(version string) {
		tree := testenv.WriteFiles(t, map[string]string{
			"usr/lib/modules/1/vmlinuz": "kernel", "usr/etc/os-release": "ID=edge\n", "usr/version": version,
		})
		testenv.Run(t, "ostree", "commit", "--repo="+sysroot+"/ostree/repo", "--no-xattrs", "--branch=image", tree)
		admin("deploy", "--os=edge", "--retain", "image")
	}
	want := func(version string) {
		t.Helper()
		entries := testenv.Value(filepath.Glob(layer.Path("/boot/loader/entries/*")))
		_, options, _ := strings.Cut(testenv.ReadFile(t, entries[len(entries)-1]), "options ")
		options, _, _ = strings.Cut(options, "\n")
		testenv.WriteFile(t, layer.Path("/proc/cmdline"), options)
		dir, onOstree := rollbackDir(layer)
		if got, _ := os.ReadFile(filepath.Join(dir, "usr/version")); !onOstree || string(got) != version {
			t.Errorf("got %q with version %q, and %t; want version %q", dir, got, onOstree, version)
		}
	}
	deploy("1")
	want("")
	deploy("2")
	want("1")
	deploy("3")
	want("2")
}
