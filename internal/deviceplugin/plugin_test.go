package deviceplugin

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/testenv"
)

const du = "example.com/du"

// fakeKubelet is the kubelet's side of the API, for what test/units cannot make the real one do or show.
type fakeKubelet struct {
	api.UnimplementedRegistrationServer
	t        *testing.T
	root     string
	requests chan *api.RegisterRequest
}

func start(t *testing.T) *fakeKubelet {
	// t.TempDir is too long for a socket.
	k := &fakeKubelet{t: t, root: testenv.Value(os.MkdirTemp("/tmp", "")), requests: make(chan *api.RegisterRequest, 9)}
	done := make(chan error)
	go func() { done <- run(t.Context(), k.root) }()
	t.Cleanup(func() {
		testenv.Must(t, <-done)
		testenv.Must(t, os.RemoveAll(k.root))
	})
	for _, dir := range []string{platform.DevicePluginDir, filepath.Dir(device.RegistrationsPath)} {
		testenv.Must(t, os.MkdirAll(k.root+dir, 0o755))
	}
	server, listener := grpc.NewServer(), testenv.Value(net.Listen("unix", k.root+kubeletSocket))
	api.RegisterRegistrationServer(server, k)
	go server.Serve(listener) //nolint:errcheck // No registration would then come.
	t.Cleanup(server.Stop)
	return k
}

func (k *fakeKubelet) Register(_ context.Context, request *api.RegisterRequest) (*api.Empty, error) {
	k.requests <- request
	return &api.Empty{}, nil
}

// accept connects to the next registration, and returns a function that waits for each list of devices.
func (k *fakeKubelet) accept() (conn *grpc.ClientConn, wantList func(string)) {
	k.t.Helper()
	testenv.WaitUntil(k.t, "it registers", func() bool { return len(k.requests) > 0 })
	socket := filepath.Join(k.root, platform.DevicePluginDir, (<-k.requests).Endpoint)
	conn = testenv.Value(grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials())))
	k.t.Cleanup(func() { _ = conn.Close() })
	stream := testenv.Value(api.NewDevicePluginClient(conn).ListAndWatch(k.t.Context(), &api.Empty{}))
	return conn, func(want string) {
		k.t.Helper()
		var got []string
		for _, d := range testenv.Value(stream.Recv()).Devices {
			got = append(got, d.ID+" "+d.Health)
			for _, node := range d.GetTopology().GetNodes() {
				got = append(got, fmt.Sprint("NUMA ", node.ID))
			}
		}
		if strings.Join(got, ", ") != want {
			k.t.Fatalf("the list is %q, want %q", got, want)
		}
	}
}

func (k *fakeKubelet) writePools(text string) {
	testenv.WriteFile(k.t, k.root+"/new", text)
	testenv.Must(k.t, os.Rename(k.root+"/new", k.root+device.PoolsPath))
}

func (k *fakeKubelet) setPools(pools ...device.PoolState) {
	k.writePools(string(testenv.Value(json.Marshal(pools))))
}

func (k *fakeKubelet) plug(address, driver, numaNode string) {
	dir := filepath.Join(k.root, pciDevices, address)
	testenv.WriteFile(k.t, dir+"/numa_node", numaNode+"\n")
	if driver != "" {
		testenv.Must(k.t, os.Symlink("../../drivers/"+driver, dir+"/driver"))
	}
}

func pool(resource string, vfio bool, addresses ...string) device.PoolState {
	state := device.PoolState{Pool: device.Pool{Resource: resource, VFIO: vfio}}
	for _, address := range addresses {
		state.Ready = append(state.Ready, device.VF{PCIAddress: address})
	}
	return state
}

func TestTheListFollowsThePools(t *testing.T) {
	k := start(t)
	k.setPools(pool(du, false), pool("", false, "private"))
	_, wantList := k.accept()
	wantList("")

	k.plug("a", "igbvf", "0")
	k.plug("b", "igbvf", "-1")
	k.plug("unbound", "", "-1")
	k.plug("vfio", device.VFIODriver, "1")
	k.setPools(pool(du, false, "a", "unbound", "gone"), pool(du, false, "b", "vfio"))
	wantList("a Healthy, NUMA 0, unbound Unhealthy, gone Unhealthy, b Healthy, vfio Unhealthy, NUMA 1")

	k.setPools(pool(du, true, "b", "vfio"))
	wantList("b Unhealthy, vfio Healthy, NUMA 1")

	// A damaged file changes nothing, so the next list is the one that this driver causes.
	testenv.Must(t, os.Remove(filepath.Join(k.root, pciDevices, "vfio", "driver")))
	k.writePools("[{")
	wantList("b Unhealthy, vfio Unhealthy, NUMA 1")

	k.setPools(pool(du, true))
	wantList("")
	if len(k.requests) > 0 {
		t.Errorf("it also registered %v", <-k.requests)
	}

	testenv.Must(t, os.Remove(k.root+device.PoolsPath))
	testenv.WaitUntil(t, "the resource is withdrawn", func() bool {
		_, err := os.Stat(filepath.Join(k.root, platform.DevicePluginDir, socketName(du)))
		report, _ := os.ReadFile(k.root + device.RegistrationsPath)
		return err != nil && string(report) == "{}"
	})
}

func TestItRegistersAgainWhenTheKubeletHangsUp(t *testing.T) {
	k := start(t)
	k.plug("a", "igbvf", "-1")
	k.setPools(pool(du, false, "a"))
	for range 3 {
		conn, wantList := k.accept()
		wantList("a Healthy")
		testenv.Must(t, conn.Close())
	}
}

func TestTheKubeletsPathsAreTheAPIs(t *testing.T) {
	if kubeletSocket != api.KubeletSocket {
		t.Errorf("%s is not %s", kubeletSocket, api.KubeletSocket)
	}
}

func vfioOffer(groups ...string) (vfs offer) {
	for i, group := range groups {
		vfs = append(vfs, vf{VF: device.VF{PCIAddress: string(rune('a' + i)), IOMMUGroup: group}, vfio: true})
	}
	return vfs
}

func TestAllocate(t *testing.T) {
	vfs := vfioOffer("7", "8", "0")
	response := testenv.Value(vfs.allocate("my-corp.example.com/Du_1.x", []string{"c", "a"}))
	const name = "PCIDEVICE_MY-CORP_EXAMPLE_COM_DU_1_X"
	want := &api.ContainerAllocateResponse{
		Envs: map[string]string{name: "c,a", name + "_INFO": `{` +
			`"a":{"generic":{"deviceID":"a"},"vfio":{"dev-mount":"/dev/vfio/7","mount":"/dev/vfio/vfio"}},` +
			`"c":{"generic":{"deviceID":"c"},"vfio":{"dev-mount":"/dev/vfio/0","mount":"/dev/vfio/vfio"}}}`},
		Devices: []*api.DeviceSpec{
			{HostPath: "/dev/vfio/vfio", ContainerPath: "/dev/vfio/vfio", Permissions: "rw"},
			{HostPath: "/dev/vfio/0", ContainerPath: "/dev/vfio/0", Permissions: "rw"},
			{HostPath: "/dev/vfio/7", ContainerPath: "/dev/vfio/7", Permissions: "rw"},
		},
	}
	if !proto.Equal(response, want) {
		t.Errorf("got\n%v\nwant\n%v", response, want)
	}
	_, err := vfs.allocate(du, []string{"a", "z"})
	testenv.WantError(t, err, du+" has no VF z")
}

func TestRememberedDeviceNodes(t *testing.T) {
	ids, kernel := []string{"b", "a"}, vfioOffer("", "")
	kernel[0].vfio, kernel[1].vfio = false, false
	remember := func(resource string, vfs offer) string {
		answer := testenv.Value(proto.Marshal(testenv.Value(vfs.allocate(resource, []string{"a", "b"}))))
		return fmt.Sprintf(`{"Data": {"PodDeviceEntries": [{"ResourceName": %q, "DeviceIDs": {"0": ["a"], "1": ["b"]},
			"AllocResp": %s}]}}`, resource, testenv.Value(json.Marshal(answer)))
	}
	for name, test := range map[string]struct{ file, want string }{
		"the same":         {remember(du, vfioOffer("7", "8")), ""},
		"moved":            {remember(du, vfioOffer("6", "7")), "remembers /dev/vfio/6, /dev/vfio/7 for a, b"},
		"another driver":   {remember(du, kernel), "remembers no device node"},
		"another resource": {remember("example.com/gpu", kernel), ""},
		"another format":   {`{"Data": []}`, ""},
	} {
		path := filepath.Join(t.TempDir(), "checkpoint")
		testenv.WriteFile(t, path, test.file)
		err := checkRemembered(path, du, ids, testenv.Value(vfioOffer("7", "8").allocate(du, ids)))
		if (err == nil) != (test.want == "") || !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}

func TestAVFIsRenamedOnlyIfItsPodWouldGetOtherNodes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "checkpoint")
	// boot offers VFs in the groups, and has the kubelet remember a new pod on the first.
	boot := func(decided names, groups ...string) string {
		vfs := vfioOffer(groups...)
		decided.apply(path, du, vfs)
		answer := testenv.Value(vfs.allocate(du, []string{vfs[0].id()}))
		if got := answer.Envs[variable(du)]; got != "a" || strings.Contains(answer.Envs[variable(du)+"_INFO"], "@") {
			t.Errorf("the pod is told %v", answer.Envs)
		}
		testenv.WriteFile(t, path, fmt.Sprintf(
			`{"Data": {"PodDeviceEntries": [{"ResourceName": %q, "DeviceIDs": {"0": [%q]}, "AllocResp": %s}]}}`,
			du, vfs[0].id(), testenv.Value(json.Marshal(testenv.Value(proto.Marshal(answer))))))
		return vfs.devices()[0].ID + " " + vfs.devices()[1].ID
	}
	for i, c := range [][3]string{
		{"7", "8", "a b"}, {"7", "8", "a b"}, {"6", "7", "a@6 b"}, {"6", "7", "a@6 b"}, {"7", "8", "a b"},
	} {
		if got := boot(names{}, c[0], c[1]); got != c[2] {
			t.Fatalf("boot %d offers %s, want %s", i, got, c[2])
		}
	}
	decided := names{}
	boot(decided, "6", "7")
	testenv.Must(t, os.Remove(path))
	if got := boot(decided, "6", "7"); got != "a@6 b" {
		t.Errorf("once the kubelet has forgotten the earlier pod, the same run offers %s", got)
	}
}
