package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/pkg/cniassets"
	"github.com/netlayer/netlayer/pkg/project"
	"github.com/netlayer/netlayer/pkg/source"
)

// projectFlags are shared by the commands that check a spec before they use it.
type projectFlags struct {
	project.LoadOptions
}

func (f *projectFlags) register(cmd *cobra.Command) {
	f.registerReading(cmd)
	f.registerBundle(cmd)
	cmd.Flags().BoolVar(&f.Locked, "locked", false, "fail unless the lock pins exactly what the spec needs")
	cmd.Flags().BoolVar(&f.IgnoreK8sAPI, "ignore-k8s-api", false,
		"start pods even when their data cannot be had from the Kubernetes API")
}

func (f *projectFlags) registerBundle(cmd *cobra.Command) {
	cmd.Flags().Func("bundle",
		"take the binaries from this `file`, with no Go or network (default: $NETLAYER_BUNDLE, else the spec's)",
		func(path string) error {
			f.Bundle = &path
			return nil
		})
}

func (f *projectFlags) registerReading(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.AllowRemote, "allow-remote", false, "let kustomizations fetch remote bases and files")
	cmd.Flags().BoolVar(&f.Strict, "strict", false, "fail on warnings too")
}

// load prints the spec's findings on stderr, and fails if they stop a build.
func (f *projectFlags) load(cmd *cobra.Command, path string) (*project.Project, error) {
	projects, err := f.loadAll(cmd, []string{path})
	if err != nil {
		return nil, err
	}
	return projects[0], nil
}

// loadAll is load for one spec or more. It reports the findings of each, not only of the first that fails.
func (f *projectFlags) loadAll(cmd *cobra.Command, paths []string) ([]*project.Project, error) {
	options := f.LoadOptions
	options.Progress = cmd.ErrOrStderr()
	projects, err := project.LoadAll(cmd.Context(), paths, options)
	if failed, ok := errors.AsType[*project.CheckError](err); ok {
		return nil, cmp.Or(failed.Report.Write(cmd.ErrOrStderr(), string(report.Text)), errReported)
	} else if err != nil {
		return nil, err
	}
	return projects, projects[0].Report().Write(cmd.ErrOrStderr(), string(report.Text))
}

// reportAssetErrors prints an error in the spec's assets as the findings that it is.
func reportAssetErrors(cmd *cobra.Command, err error) error {
	specErr, ok := errors.AsType[*cniassets.SpecError](err)
	if !ok {
		return err
	}
	var files source.Files
	for _, finding := range specErr.Findings {
		files.Read(finding.File) // only to show the line
	}
	return cmp.Or(report.Write(cmd.ErrOrStderr(), report.Text, &files, specErr.Findings), errReported)
}

// specByFlag refuses arguments to a command that takes its spec through -f.
func specByFlag(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return report.Usagef("%s takes no argument such as %q; name a spec with -f", cmd.Name(), args[0])
	}
	return nil
}

func completeArch(cmd *cobra.Command) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("arch",
		cobra.FixedCompletions(cniassets.Architectures(), cobra.ShellCompDirectiveNoFileComp)))
}
