package cni_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/containernetworking/cni/pkg/skel"

	"github.com/netlayer/netlayer/internal/node/cni"
	"github.com/netlayer/netlayer/internal/testenv"
)

func TestAPluginIsNeitherAPodNorBehindTheRuntimesProxy(t *testing.T) {
	t.Setenv("NO_PROXY", "localhost")
	t.Setenv("KUBERNETES_SERVICE_HOST", "api.example.com")
	script := filepath.Join(t.TempDir(), "plugin")
	testenv.Must(t, os.WriteFile(script,
		[]byte("#!/bin/sh\necho \"$CNI_COMMAND,$NO_PROXY,$KUBERNETES_SERVICE_HOST\"\n"), 0o755))
	output, err := cni.RunPlugin(t.Context(), script, "ADD", skel.CmdArgs{})
	if got := strings.TrimSpace(string(output)); err != nil || got != "ADD,*," {
		t.Errorf("got %q, %v", got, err)
	}
}
