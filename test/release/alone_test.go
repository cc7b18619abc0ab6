//go:build linux

package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/namespace"
	"github.com/netlayer/netlayer/internal/testenv/podman"
)

// installation is a netlayer, and the empty directory that it runs in.
type installation struct {
	dir     string
	command func(args ...string) *exec.Cmd
}

// firstHour goes from init to a published image, and returns the lock and the image's digest.
func (i installation) firstHour(t *testing.T, n *network) (lock, digest string) {
	t.Helper()
	run := func(args ...string) { testenv.Output(t, i.command(args...)) }
	run("init")
	spec := filepath.Join(i.dir, "netlayer.toml")
	testenv.WriteFile(t, spec, n.local(strings.Replace(testenv.ReadFile(t, spec), "# base =", "base =", 1)))
	run("check")
	run("lock")
	for arch := range machines {
		run("build", "--locked", "--arch", arch, "-o", arch)
		for _, binary := range [][2]string{{"multus", "multus"}, {"plugins", "bridge"}, {"node", device.ShimName}} {
			wantStaticBinary(t, testenv.ReadFile(t,
				filepath.Join(i.dir, arch, "rootfs", binary[0], device.BinDir, binary[1])), arch)
		}
	}
	// A repository of its own, as publish keeps an image that is there.
	image := "/" + strings.ToLower(t.Name()) + ":1"
	run("publish", "--locked", "--arch", "amd64,arm64", n.registry.Host+image)
	digest, err := crane.Digest(n.plain + image)
	testenv.Must(t, err)
	return testenv.ReadFile(t, filepath.Join(i.dir, "netlayer.lock")), digest
}

// inRoot runs a netlayer that has only the files under root, and the registry's certificate.
func inRoot(t *testing.T, n *network, root, program string) installation {
	t.Helper()
	testenv.Tools(t, "unshare")
	testenv.WriteFile(t, filepath.Join(root, "work/ca.crt"), testenv.ReadFile(t, n.certificate()))
	return installation{filepath.Join(root, "work"), func(args ...string) *exec.Cmd {
		cmd := exec.Command("unshare", append([]string{"--root", root, "--wd", "/work", program}, args...)...)
		cmd.Env = []string{"HOME=/home", "SSL_CERT_FILE=/work/ca.crt"}
		return cmd
	}}
}

func TestEachFormAloneGivesTheImageOfASourceBuild(t *testing.T) {
	n := newNetwork(t)
	archive := dist(t, archiveName("linux", runtime.GOARCH))
	wantLock, wantDigest := sourceBuild(t, n)
	wantSame := func(t *testing.T, i installation) {
		t.Helper()
		if got := testenv.Output(t, i.command("version")); !strings.Contains(got, "v"+version) {
			t.Error(got)
		}
		if lock, digest := i.firstHour(t, n); lock != wantLock || digest != wantDigest {
			t.Errorf("got %s from\n%s\nwant %s from\n%s", digest, lock, wantDigest, wantLock)
		}
	}

	t.Run("archive", func(t *testing.T) { wantSame(t, inRoot(t, n, unpack(t, archive), "/netlayer")) })

	t.Run("archive and bundle", func(t *testing.T) {
		const bundle = "netlayer_" + version + "_assets.tar.gz"
		root := unpack(t, archive)
		testenv.Run(t, "cp", dist(t, bundle), root)
		i := inRoot(t, n, root, "/netlayer")
		testenv.Output(t, i.command("init"))
		testenv.Output(t, i.command("build", "--bundle", "/"+bundle))
		wantStaticBinary(t, testenv.ReadFile(t, filepath.Join(i.dir, "out/rootfs/multus", device.BinDir, "multus")),
			runtime.GOARCH)
	})

	t.Run("RPM", func(t *testing.T) {
		testenv.Tools(t, "rpm")
		root := t.TempDir()
		testenv.Run(t, "rpm", "--root", root, "--install",
			dist(t, "netlayer-"+version+"-1."+strings.TrimSpace(testenv.Run(t, "uname", "-m"))+".rpm"))
		testenv.ReadFile(t, filepath.Join(root, "usr/share/man/man1/netlayer-build.1"))
		testenv.ReadFile(t, filepath.Join(root, "usr/share/bash-completion/completions/netlayer"))
		wantSame(t, inRoot(t, n, root, "/usr/bin/netlayer"))
	})

	t.Run("image", func(t *testing.T) {
		const image, user = "localhost/netlayer:" + version, 54321
		store, dir := podman.New(t), t.TempDir()
		store.Run("load", "--input", dist(t, imageArchive))
		testenv.Must(t, os.Chown(dir, user, user))
		wantSame(t, installation{dir, func(args ...string) *exec.Cmd {
			// As with Docker and Kubernetes, the user gets no line in /etc/passwd.
			return n.container(store, append([]string{
				"--user=54321:54321", "--passwd=false", "--volume", dir + ":/work", image,
			}, args...)...)
		}})
		testenv.Output(t, n.container(store, "--read-only", "--volume", dir+":/work:ro", image, "check"))
	})
}

// sourceBuild is the first hour of a netlayer that compiles its binaries. It has the test's Go and caches.
func sourceBuild(t *testing.T, n *network) (lock, digest string) {
	t.Helper()
	var program string
	dir := t.TempDir()
	namespace.OnHostNetwork(t, func() {
		program = testenv.Netlayer(t)
		// Compiling may need the Go proxy, and the rest needs the registry.
		for arch := range machines {
			testenv.Run(t, program, "build", "--arch", arch, "-f", testenv.Repo(t, "examples/bridge/netlayer.toml"),
				"-o", filepath.Join(t.TempDir(), "out"))
		}
	})
	return installation{dir, func(args ...string) *exec.Cmd {
		cmd := commandIn(dir, program, args...)
		cmd.Env = append(cmd.Environ(), "SSL_CERT_FILE="+n.certificate(), "SOURCE_DATE_EPOCH=")
		return cmd
	}}.firstHour(t, n)
}
