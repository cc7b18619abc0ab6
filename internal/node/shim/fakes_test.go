package shim

// The Multus and the delegates of this package's tests are fakes: this test binary under other names. They touch no
// namespace, so they need no root. test/netns runs the real ones.

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/types"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/testenv"
)

const (
	fakeType = "fake"
	// These are under the test's root. failDir holds a CNI error for each call that is to fail, named as in callsPath.
	callsPath = "/calls"
	failDir   = "/fail/"
)

func TestMain(m *testing.M) {
	fake := map[string]func(root, command string, stdin []byte) error{"multus": fakeMultus, fakeType: fakeDelegate}
	root, name, _ := strings.Cut(os.Args[0], device.BinDir+"/")
	if fake[name] == nil {
		// Under -race, each fake would sleep for a second before it exits.
		os.Setenv("GORACE", os.Getenv("GORACE")+" atexit_sleep_ms=0")
		os.Exit(m.Run())
	}
	if err := fake[name](root, os.Getenv("CNI_COMMAND"), testenv.Value(io.ReadAll(os.Stdin))); err != nil {
		_ = types.NewError(codeOf(err), err.Error(), "").Print()
		os.Exit(1)
	}
}

// codeOf is the code that the runtime gets for an error.
func codeOf(err error) uint {
	if reported, ok := errors.AsType[*types.Error](err); ok {
		return reported.Code
	}
	return types.ErrInternal
}

// recordCall notes a call, and fails it if the test asked for that.
func recordCall(root, call string) error {
	file := testenv.Value(os.OpenFile(root+callsPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600))
	defer file.Close()
	fmt.Fprintln(file, call)
	data, err := os.ReadFile(root + failDir + call)
	if err != nil {
		return nil
	}
	var failure types.Error
	return cmp.Or[error](json.Unmarshal(data, &failure), &failure)
}

func fakeDelegate(root, command string, stdin []byte) error {
	var config types.PluginConf
	if err := json.Unmarshal(stdin, &config); err != nil {
		return err
	}
	call := strings.TrimSpace(command + " " + config.Name + " " + os.Getenv("CNI_IFNAME"))
	if err := recordCall(root, call); err != nil || command != "ADD" {
		return err
	}
	fmt.Printf(`{"cniVersion":%q,"ips":[{"address":%q}]}`, config.CNIVersion, podAddress)
	return nil
}

// fakeNetwork is an entry of the fake's cache.
type fakeNetwork struct {
	Name, IfnameRequest string
	Config              json.RawMessage
}

// fakeMultus keeps the habits of the real one that the shim corrects. Unlike that, it keeps a delegate's error code.
func fakeMultus(_, command string, stdin []byte) error {
	var config multusConfig
	if err := json.Unmarshal(stdin, &config); err != nil {
		return err
	}
	cachePath := filepath.Join(config.CNIDir, os.Getenv("CNI_CONTAINERID"))
	plugins := libcni.NewCNIConfigWithCacheDir(filepath.SplitList(os.Getenv("CNI_PATH")), config.CNIDir, nil)
	var networks []fakeNetwork
	cached, err := os.ReadFile(cachePath)
	if err == nil && command == "DEL" {
		err = json.Unmarshal(cached, &networks)
	} else {
		networks, err = fetchNetworks(config)
	}
	switch {
	case errors.Is(err, errNoPod):
		fmt.Print(`{"cniVersion":"1.0.0","ips":[{"address":"0.0.0.0/0"}]}`)
		return nil
	case err != nil:
		return err
	case command == "DEL":
		for _, network := range slices.Backward(networks) {
			err = errors.Join(err, plugins.DelNetworkList(network.arguments()))
		}
		if err == nil {
			os.Remove(cachePath)
		}
		return err
	}
	if err := host.WriteFile(cachePath, testenv.Value(json.Marshal(networks)), 0o600); err != nil {
		return err
	}
	var primary types.Result
	for _, network := range networks {
		ctx, list, runtime := network.arguments()
		result, err := plugins.AddNetworkList(ctx, list, runtime)
		if err != nil {
			return fmt.Errorf("[shop/web]: error adding container to network %q: %w", list.Name, err)
		}
		primary = cmp.Or(primary, result)
	}
	return primary.Print()
}

func (n fakeNetwork) arguments() (context.Context, *libcni.NetworkConfigList, *libcni.RuntimeConf) {
	return context.Background(), testenv.Value(libcni.NetworkConfFromBytes(n.Config)), &libcni.RuntimeConf{
		ContainerID: os.Getenv("CNI_CONTAINERID"), NetNS: os.Getenv("CNI_NETNS"), IfName: n.IfnameRequest,
	}
}

var errNoPod = errors.New("no such pod")

// fetchNetworks lists the primary network, and those that the API says the pod requests.
func fetchNetworks(config multusConfig) ([]fakeNetwork, error) {
	networks := []fakeNetwork{{"primary", os.Getenv("CNI_IFNAME"), config.Delegates[0]}}
	if config.Kubeconfig == "" {
		return networks, nil
	}
	server := regexp.MustCompile(`http://127\.0\.0\.1:[^"]+`).Find(testenv.Value(os.ReadFile(config.Kubeconfig)))
	name := cni.PodFromArgs(os.Getenv("CNI_ARGS"))
	pod, err := get[kube.Pod](string(server) + kube.PodPath(name.Namespace, name.Name))
	if kube.IsNotFound(err) {
		return nil, errNoPod
	} else if err != nil {
		return nil, fmt.Errorf("Multus: error waiting for pod: %w", err)
	}
	annotation := pod.Metadata.Annotations[device.NetworksAnnotation]
	for _, s := range testenv.Value(cni.ParseSelections(annotation, name.Namespace)) {
		nad, err := get[kube.NAD](string(server) + kube.NADPath(s.Namespace, s.Name))
		if err != nil {
			const format = "Multus: cannot find a network-attachment-definition (%s) in namespace (%s): %w"
			return nil, fmt.Errorf(format, s.Name, s.Namespace, err)
		}
		networks = append(networks, fakeNetwork{s.ID(), s.Interface, json.RawMessage(nad.Spec.Config)})
	}
	return networks, nil
}

// get is not kube's, which refuses the relay's kubeconfig for having no user.
func get[T any](url string) (object T, err error) {
	response, err := http.Get(url)
	if err != nil {
		return object, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		err = json.NewDecoder(response.Body).Decode(&object)
		return object, err
	}
	refusal := &kube.StatusError{}
	return object, cmp.Or[error](json.NewDecoder(response.Body).Decode(refusal), refusal)
}
