package shim

import (
	"context"
	"encoding/json"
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
	Name          string
	IfnameRequest string
	DefaultRoute  []net.IP `json:"default-route"`
}

// cachedDelegates is empty if Multus could not use its cache.
func (c *call) cachedDelegates() []delegate {
	var delegates []delegate
	if data, err := os.ReadFile(c.cachePath()); err != nil || json.Unmarshal(data, &delegates) != nil {
		return nil
	}
	return delegates
}

// dropDamagedResults removes what a full /run or a kill cut short.
// Multus fails a network's DEL on that, and frees nothing.
func (c *call) dropDamagedResults() {
	// A container's ID holds no wildcard.
	paths, _ := filepath.Glob(filepath.Join(c.path(multusDir), "results", "*-"+c.ContainerID+"-*"))
	for _, path := range paths {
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
