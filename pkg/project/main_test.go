package project_test

import (
	"errors"
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/registry"
	"github.com/netlayer/netlayer/internal/testenv/tiny"
	"github.com/netlayer/netlayer/pkg/cniassets"
)

var packageDir = testenv.Value(os.Getwd())

// TestMain runs the examples in a copy of testdata/site, whatever the developer's environment says.
func TestMain(m *testing.M) {
	dir := testenv.Value(os.MkdirTemp("", "site"))
	defer os.RemoveAll(dir)
	policy := filepath.Join(dir, "policy.json")
	err := errors.Join(
		writeSite(dir), os.Chdir(dir),
		os.WriteFile(policy, []byte(`{"default": [{"type": "insecureAcceptAnything"}]}`), 0o644),
		os.Setenv("CONTAINERS_POLICY_JSON", policy), os.Unsetenv("NETLAYER_BUNDLE"), os.Unsetenv("SOURCE_DATE_EPOCH"),
	)
	if err != nil {
		log.Panic(err)
	}
	m.Run()
}

// writeSite copies testdata/site to dir, and adds the binaries and the base that it names.
func writeSite(dir string) error {
	errs := []error{os.CopyFS(dir, os.DirFS(filepath.Join(packageDir, "testdata", "site")))}
	for _, arch := range cniassets.Architectures() {
		bin := filepath.Join(dir, "bin", arch)
		errs = append(errs, os.MkdirAll(bin, 0o755))
		for _, name := range append(cniassets.ReferencePlugins(), "multus") {
			errs = append(errs, os.WriteFile(filepath.Join(bin, name), []byte(tiny.Executable(arch, 0)), 0o755))
		}
	}
	base := testenv.Value(layout.Write(filepath.Join(dir, "base"), empty.Index))
	return errors.Join(append(errs, base.AppendIndex(registry.BaseIndex()))...)
}
