package cni

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/containernetworking/cni/pkg/invoke"
	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"
)

// RunPlugin runs the program at path with the call's environment and input, and returns its output.
// A failure that the plugin reports is a *types.Error.
func RunPlugin(ctx context.Context, path, command string, call skel.CmdArgs) ([]byte, error) {
	return Executor().ExecPlugin(ctx, path, call.StdinData, append(os.Environ(),
		"CNI_COMMAND="+command,
		"CNI_CONTAINERID="+call.ContainerID,
		"CNI_NETNS="+call.Netns,
		"CNI_IFNAME="+call.IfName,
		"CNI_ARGS="+call.Args,
		"CNI_PATH="+call.Path,
		// With these two, Multus without a kubeconfig would take itself for a pod.
		"KUBERNETES_SERVICE_HOST=",
		"KUBERNETES_SERVICE_PORT=",
		// The runtime's proxy is for pulling images. sync and health reach the API without one, and so must pods.
		"NO_PROXY=*",
		// Multus lives for a moment on a few megabytes, and would spend part of it collecting them.
		"GOGC=400",
	))
}

// Executor is for libcni. A plugin that it runs does not outlive us, nor do the plugin's children.
func Executor() invoke.Exec { return executor{&invoke.DefaultExec{RawExec: &invoke.RawExec{}}} }

type executor struct{ *invoke.DefaultExec }

func (executor) ExecPlugin(ctx context.Context, path string, stdin []byte, environment []string) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, path)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = bytes.NewReader(stdin), &stdout, &stderr, environment
	err := runAsGroup(cmd)
	if err == nil {
		return stdout.Bytes(), nil
	}
	var reported types.Error
	if json.Unmarshal(stdout.Bytes(), &reported) == nil && reported.Msg != "" {
		return nil, &reported
	}
	if firstLine, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n"); firstLine != "" {
		return nil, fmt.Errorf("run %s: %w: %s", path, err, firstLine)
	}
	return nil, fmt.Errorf("run %s: %w", path, err)
}
