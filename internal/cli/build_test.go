package cli_test

import (
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

func TestBuildNamesTheKernelArgumentsForRoutesThatIgnoreThem(t *testing.T) {
	dir := testenv.WriteFiles(t, map[string]string{
		"plain.toml": diffSpec, "host.toml": diffSpec + "[host]\nhugepages.2M = 64",
	})
	run := trustingRunner(t)
	testenv.WantText(t, run("build", "-f", dir+"/host.toml", "-o", dir+"/out"),
		"sudo rpm-ostree kargs --append=default_hugepagesz=2M --append=hugepages=64\n",
		`append = "default_hugepagesz=2M hugepages=64"`)
	if out := run("build", "-f", dir+"/plain.toml", "-o", dir+"/out"); strings.Contains(out, "kernel") {
		t.Errorf("with no [host], build prints\n%s", out)
	}
}
