// Package devicedir lays out a device's files in a directory, for the commands that take a root.
package devicedir

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/testenv"
)

// Machine is a device whose /etc and /var outlive its boots.
type Machine struct {
	Root     string
	Platform *platform.Platform
}

// New returns a machine with the given kubeconfigs in the platform's places. Either may be empty.
func New(tb testing.TB, platform *platform.Platform, nodeKubeconfig, adminKubeconfig string) *Machine {
	tb.Helper()
	m := &Machine{Root: tb.TempDir(), Platform: platform}
	if nodeKubeconfig != "" {
		m.Write(tb, platform.NodeKubeconfig, testenv.ReadFile(tb, nodeKubeconfig))
	}
	if adminKubeconfig != "" {
		m.Write(tb, platform.AdminKubeconfig, testenv.ReadFile(tb, adminKubeconfig))
	}
	return m
}

// Write writes a file at a path of the device.
func (m *Machine) Write(tb testing.TB, path, content string) {
	tb.Helper()
	testenv.WriteFile(tb, filepath.Join(m.Root, path), content)
}

// Remove deletes a path of the device.
func (m *Machine) Remove(tb testing.TB, path string) {
	tb.Helper()
	testenv.Must(tb, os.RemoveAll(filepath.Join(m.Root, path)))
}

// Boot starts a new boot with a layer that holds the objects and no binaries.
func (m *Machine) Boot(tb testing.TB, description device.Description, objects ...device.Object) *host.Layer {
	tb.Helper()
	m.install(tb, description, objects)
	return m.Reboot(tb)
}

func (m *Machine) install(tb testing.TB, description device.Description, objects []device.Object) {
	tb.Helper()
	m.Remove(tb, "/usr")
	testenv.Must(tb, os.CopyFS(filepath.Join(m.Root, "usr"), os.DirFS(testenv.Repo(tb, "layers", "common", "usr"))))
	if description.Whereabouts {
		testenv.Must(tb, os.CopyFS(m.Root, os.DirFS(testenv.Repo(tb, "layers", "whereabouts"))))
	}
	description.Platform = m.Platform.Name
	m.Write(tb, device.DescriptionPath, string(testenv.Value(json.Marshal(description))))
	m.Write(tb, device.ObjectsPath, string(testenv.Value(json.Marshal(device.ObjectList{Items: objects}))))
}

// Reboot starts a new boot with the same layer.
func (m *Machine) Reboot(tb testing.TB) *host.Layer {
	tb.Helper()
	m.Remove(tb, "/run")
	m.Write(tb, "/proc/sys/kernel/random/boot_id", rand.Text()+"\n")
	layer, err := host.LoadLayer(m.Root)
	testenv.Must(tb, err)
	return layer
}

// NAD is a baked NAD with the given namespace/name.
func NAD(id, config string) device.Object {
	namespace, name, _ := strings.Cut(id, "/")
	return device.Object{
		APIVersion: device.NADAPIVersion, Kind: device.KindNAD,
		Metadata: device.Metadata{Namespace: namespace, Name: name}, Spec: device.NADSpec{Config: config},
	}
}
