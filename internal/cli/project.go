package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/project"
	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/pkg/source"
)

// projectFlags are shared by the commands that check a spec before they use it.
type projectFlags struct {
	project.Options
	strict bool
}

func (f *projectFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.IgnoreK8sAPI, "ignore-k8s-api", false, "start pods even when their data cannot be had from the Kubernetes API")
	cmd.Flags().BoolVar(&f.AllowRemote, "allow-remote", false, "let kustomizations fetch remote bases and files")
	cmd.Flags().BoolVar(&f.strict, "strict", false, "fail on warnings too")
}

// load prints the spec's findings on stderr, and fails if they stop a build.
func (f *projectFlags) load(cmd *cobra.Command, path string) (*project.Project, error) {
	var files source.Files
	p, findings := project.Load(cmd.Context(), &files, path, f.Options)
	if len(findings) == 0 {
		return p, nil
	}
	if err := report.Write(cmd.ErrOrStderr(), report.Text, &files, findings); err != nil {
		return nil, err
	}
	if p == nil || f.strict {
		return nil, errReported
	}
	return p, nil
}

// parseArch accepts the names that Go and containers use, and those of uname and RPM.
func parseArch(name string) (string, error) {
	switch name {
	case "amd64", "x86_64":
		return "amd64", nil
	case "arm64", "aarch64":
		return "arm64", nil
	case "":
		return parseArch(runtime.GOARCH)
	}
	return "", usagef("cannot build for %q; --arch takes amd64 or arm64", name)
}
