package machine

import (
	"embed"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/registry"
	"github.com/netlayer/netlayer/internal/testenv/tiny"
)

// PodImage has busybox as /sh, and runs until it is told to end.
const PodImage = "localhost/busybox:latest"

//go:embed kubelet
var kubeletFiles embed.FS

// PrepareKubelet writes what a real kubelet and containerd need to run in namespaces: kubelet.yaml, containerd.toml,
// PodImage as image.tar, and under sysctl the files to show the kubelet in place of the real machine's settings.
func (m *Machine) PrepareKubelet(dir string) {
	m.t.Helper()
	testenv.Must(m.t, os.CopyFS(dir, testenv.Value(fs.Sub(kubeletFiles, "kubelet"))))
	for name, value := range map[string]string{
		"vm/overcommit_memory": "1", "vm/panic_on_oom": "0", "kernel/panic": "10", "kernel/panic_on_oops": "1",
		"kernel/keys/root_maxkeys": "1000000", "kernel/keys/root_maxbytes": "25000000",
	} {
		testenv.WriteFile(m.t, filepath.Join(dir, "sysctl", name), value+"\n")
	}
	for _, name := range []string{"kernel/pid_max", "kernel/threads-max", bootIDSysctl} {
		testenv.WriteFile(m.t, filepath.Join(dir, "sysctl", name), testenv.ReadFile(m.t, "/proc/sys/"+name))
	}

	files := tiny.Tar(m.t, map[string]string{"sh": testenv.ReadFile(m.t, testenv.Value(exec.LookPath("busybox")))})
	image := registry.BaseImage(runtime.GOARCH, static.NewLayer([]byte(files), types.DockerUncompressedLayer))
	config := v1.Config{Cmd: []string{"/sh", "-c", "trap exit TERM; sleep inf & wait"}}
	testenv.Must(m.t, crane.Save(testenv.Value(mutate.Config(image, config)), PodImage, dir+"/image.tar"))
}
