//go:build linux

package release

import (
	"archive/tar"
	"crypto/x509"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/podman"
)

const (
	imageArchive = "netlayer_" + version + "_image.tar"
	// copiedImage is where the examples' command puts it, in the registry.
	copiedImage = "/tools/netlayer:" + version
)

// copyImage runs the examples' command.
func (n *network) copyImage(t *testing.T) {
	t.Helper()
	testenv.Tools(t, "skopeo")
	copying := commandIn(dist(t), "sh", "-c", n.local(inTheExamples(t, "skopeo copy")))
	copying.Env = append(copying.Environ(), "SSL_CERT_FILE="+n.certificate())
	testenv.Output(t, copying)
}

// container is podman run on this network, with the registry's certificate inside and out.
func (n *network) container(store *podman.Podman, args ...string) *exec.Cmd {
	cmd := store.Command(append([]string{
		"run", "--rm", "--network=host", "--http-proxy=false", "--ulimit=nofile=1024", "--ulimit=nproc=1024",
		"--volume", n.certificate() + ":/ca.crt:ro", "--env=SSL_CERT_FILE=/ca.crt",
	}, args...)...)
	// The test's own network namespace serves.
	cmd.Args = slices.DeleteFunc(cmd.Args, func(arg string) bool { return arg == "--net" })
	cmd.Env = append(cmd.Environ(), "SSL_CERT_FILE="+n.certificate())
	return cmd
}

func TestTheImageHasBothArchitectures(t *testing.T) {
	n := newNetwork(t)
	n.copyImage(t)
	for arch := range machines {
		image, err := crane.Pull(n.plain+copiedImage, crane.WithPlatform(&v1.Platform{OS: "linux", Architecture: arch}))
		testenv.Must(t, err)
		config := testenv.Value(image.ConfigFile())
		if config.Architecture != arch || config.Config.Labels["org.opencontainers.image.version"] != version {
			t.Errorf("the config for %s is %+v", arch, config)
		}
		files := map[string]string{}
		layer := tar.NewReader(testenv.Value(testenv.Value(image.Layers())[0].Uncompressed()))
		for header, err := layer.Next(); err == nil; header, err = layer.Next() {
			files[header.Name] = string(testenv.Value(io.ReadAll(layer)))
		}
		wantStaticBinary(t, files["usr/bin/netlayer"], arch)
		wantStaticBinary(t, files["bin/sh"], arch)
		if roots := files["etc/ssl/certs/ca-certificates.crt"]; strings.Count(roots, "BEGIN CERTIFICATE") < 100 ||
			!x509.NewCertPool().AppendCertsFromPEM([]byte(roots)) {
			t.Errorf("%s lacks the CA roots", arch)
		}
		for name, want := range map[string]string{
			"LICENSE": "Apache License", "THIRD-PARTY-LICENSES": "containers/image", "IMAGE-LICENSES": "mvdan.cc/sh",
		} {
			if !strings.Contains(files["usr/share/licenses/netlayer/"+name], want) {
				t.Errorf("%s for %s lacks %q", name, arch, want)
			}
		}
	}
}
