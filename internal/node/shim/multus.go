package shim

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/cni"
)

const (
	multusBinary = device.BinDir + "/multus"
	// multusDir is Multus's cache. In /run, no power cut can leave half a file in it.
	multusDir = device.RunDir + "/multus"
)

type multusConfig struct {
	CNIVersion         string                     `json:"cniVersion"`
	Name               string                     `json:"name"`
	Type               string                     `json:"type"`
	Delegates          []json.RawMessage          `json:"delegates"`
	Kubeconfig         string                     `json:"kubeconfig,omitempty"`
	BinDir             string                     `json:"binDir"`
	CNIDir             string                     `json:"cniDir"`
	RetryDeleteOnError bool                       `json:"retryDeleteOnError"`
	NamespaceIsolation bool                       `json:"namespaceIsolation,omitempty"`
	GlobalNamespaces   string                     `json:"globalNamespaces,omitempty"`
	RuntimeConfig      map[string]json.RawMessage `json:"runtimeConfig,omitempty"`
}

// multus runs Multus. Without a kubeconfig it leaves the API alone.
func (c *call) multus(ctx context.Context, command string, primary json.RawMessage, kubeconfig string) ([]byte, error) {
	config := multusConfig{
		CNIVersion: c.CNIVersion, Name: device.NetworkName, Type: "multus", Delegates: []json.RawMessage{primary},
		Kubeconfig: kubeconfig, BinDir: c.path(device.IPAMDir), CNIDir: c.path(multusDir), RetryDeleteOnError: true,
	}
	// The primary has its runtimeConfig already, but a NAD that takes its place does not.
	if c.annotations[device.DefaultNetworkAnnotation] != "" {
		config.RuntimeConfig = c.RuntimeConfig
	}
	// DEL must also free the networks of a pod that is older than the setting.
	if c.NamespaceIsolation && command == "ADD" {
		// To Multus an empty string means its default, and a comma two names that no namespace has.
		config.NamespaceIsolation, config.GlobalNamespaces = true, cmp.Or(strings.Join(c.GlobalNamespaces, ","), ",")
	}
	args := c.CmdArgs
	var err error
	if args.StdinData, err = json.Marshal(config); err != nil {
		return nil, err
	}
	return cni.RunPlugin(ctx, c.path(multusBinary), command, args)
}

func (c *call) cachePath() string { return filepath.Join(c.path(multusDir), c.ContainerID) }

// delegate is one of a pod's networks in Multus's cache.
type delegate struct {
	// Name is namespace/name for a NAD.
	Name string
	// IfName is filled in for a network that asked for none.
	IfName       string   `json:"ifnameRequest"`
	DefaultRoute []net.IP `json:"default-route"`
}

// cachedDelegates is empty if Multus could not use its cache.
func (c *call) cachedDelegates() []delegate {
	var delegates []delegate
	if data, err := os.ReadFile(c.cachePath()); err != nil || json.Unmarshal(data, &delegates) != nil {
		return nil
	}
	for i := range delegates {
		ifName := fmt.Sprintf("net%d", i)
		if i == 0 {
			ifName = c.IfName
		}
		delegates[i].IfName = cmp.Or(delegates[i].IfName, ifName)
	}
	return delegates
}

// cachedResults are the files in which libcni keeps each network's result. Their names end in that of the interface.
func (c *call) cachedResults() []string {
	// A container's ID holds no wildcard.
	paths, _ := filepath.Glob(filepath.Join(c.path(multusDir), "results", "*-"+c.ContainerID+"-*"))
	return paths
}

// dropDamagedResults removes what a full /run or a kill cut short.
// Multus fails a network's DEL on that, and frees nothing.
func (c *call) dropDamagedResults() {
	for _, path := range c.cachedResults() {
		if data, err := os.ReadFile(path); err == nil && !json.Valid(data) {
			os.Remove(path)
		}
	}
}

func (c *call) cachedNADs() []string {
	var names []string
	for _, delegate := range c.cachedDelegates() {
		if strings.Contains(delegate.Name, "/") {
			names = append(names, delegate.Name)
		}
	}
	return names
}
