package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/pkg/check"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

type checkOptions struct {
	file        string
	format      report.Format
	strict      bool
	allowRemote bool
}

func newCheckCommand() *cobra.Command {
	options := checkOptions{format: report.Text}
	cmd := &cobra.Command{
		Use:   "check [-f SPEC | PATH...]",
		Short: "Find the mistakes that would fail on a device",
		Long: `Check a spec with its networks, or any files, folders and kustomizations with no
spec at all. The path - is standard input. No network, cluster or asset is needed.

The exit status is 1 if there is an error, or with --strict a warning.`,
		Example: `  netlayer check                            # netlayer.toml and all that it names
  netlayer check deploy/                    # manifests and kustomizations, with no spec
  helm template ./chart | netlayer check -
  netlayer check --strict --format github   # annotate a pull request`,
		RunE: options.run,
	}
	cmd.Flags().StringVarP(&options.file, "file", "f", spec.DefaultFile, "the spec to check")
	cmd.Flags().Var(&options.format, "format", "how to print findings: text, json or github")
	cmd.Flags().BoolVar(&options.strict, "strict", false, "fail on warnings too")
	cmd.Flags().BoolVar(&options.allowRemote, "allow-remote", false, "let kustomizations fetch remote bases and files")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(report.Formats(), cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

func (o *checkOptions) run(cmd *cobra.Command, paths []string) error {
	paths, err := o.manifestPaths(paths, cmd.Flags().Changed("file"))
	if err != nil {
		return err
	}
	files := &source.Files{}
	set, findings := o.check(cmd, files, paths)
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	if err := report.Write(cmd.OutOrStdout(), o.format, files, findings); err != nil {
		return err
	}
	if o.format != report.JSON {
		fmt.Fprintf(cmd.ErrOrStderr(), "Checked %s: %s\n", report.Count(len(set.Networks), "network"), report.Summary(findings))
	}
	if findings.Count(source.Error) > 0 || o.strict && len(findings) > 0 {
		return errReported
	}
	return nil
}

// manifestPaths returns the paths to check with no spec, or none for the spec in o.file.
func (o *checkOptions) manifestPaths(paths []string, specNamed bool) ([]string, error) {
	_, err := os.Stat(o.file)
	switch {
	case !specNamed && len(paths) == 0 && errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no %s here; name a spec with -f, name files or folders to check, or run netlayer init", o.file)
	case !specNamed && len(paths) == 1 && isSpecName(paths[0]):
		o.file = paths[0]
		return nil, nil
	case specNamed && len(paths) > 0, slices.ContainsFunc(paths, isSpecName):
		return nil, usagef("give either one spec or paths to manifests; a spec names its own manifests")
	case specNamed && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(o.file)), o.file == "-":
		return nil, usagef("-f names a spec; to check manifests, leave it out: netlayer check %s", o.file)
	}
	return paths, nil
}

func isSpecName(path string) bool { return filepath.Ext(path) == ".toml" }

func (o *checkOptions) check(cmd *cobra.Command, files *source.Files, paths []string) (*nad.Set, source.Findings) {
	if len(paths) > 0 {
		set, findings := nad.FromPaths(cmd.Context(), files, paths, nad.Options{Stdin: cmd.InOrStdin(), AllowRemote: o.allowRemote})
		return set, check.Run(files, set, nil, findings)
	}
	s, findings := spec.Load(files, o.file)
	if s == nil {
		return &nad.Set{}, findings.Sorted()
	}
	s.Kustomize.AllowRemote = s.Kustomize.AllowRemote || o.allowRemote
	set, read := nad.FromSpec(cmd.Context(), files, s)
	return set, check.Run(files, set, s, append(findings, read...))
}
