package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/findspec"
	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/pkg/project"
	"github.com/netlayer/netlayer/pkg/spec"
)

type checkOptions struct {
	specs       []string
	exclude     []string
	format      report.Format
	strict      bool
	allowRemote bool
}

func newCheckCommand() *cobra.Command {
	options := checkOptions{format: report.Text}
	cmd := &cobra.Command{
		Use:   "check [-f SPEC... | PATH...]",
		Short: "Find the mistakes that would fail on a device",
		Long: `Check a spec with its networks, or any files, directories and kustomizations with no
spec at all. The specs in a directory are checked too. The path - is standard input.
No network, cluster or asset is needed.

The exit status is 1 if there is an error, or with --strict a warning.`,
		Example: `  netlayer check                            # netlayer.toml and all that it names
  netlayer check sites/                     # many specs, each alone
  netlayer check deploy/                    # manifests and kustomizations, with no spec
  netlayer check . --exclude vendor         # a whole repository
  helm template ./chart | netlayer check -
  netlayer check --strict --format github   # annotate a pull request`,
		RunE: options.run,
	}
	cmd.Flags().StringArrayVarP(&options.specs, "file", "f", nil,
		"a `spec` to check; may be repeated (default: "+spec.DefaultFile+")")
	cmd.Flags().StringArrayVar(&options.exclude, "exclude", nil,
		"pass over what a `pattern` matches in the directories, as in .gitignore; may be repeated")
	cmd.Flags().Var(&options.format, "format", "how to print findings: text, json or github")
	cmd.Flags().BoolVar(&options.strict, "strict", false, "fail on warnings too")
	cmd.Flags().BoolVar(&options.allowRemote, "allow-remote", false, "let kustomizations fetch remote bases and files")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("format",
		cobra.FixedCompletions(report.Formats(), cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

func (o *checkOptions) run(cmd *cobra.Command, args []string) error {
	specs, paths, err := o.parseArgs(args)
	if err != nil {
		return err
	}
	if len(o.exclude) > 0 && len(paths) == 0 {
		return report.Usagef("all that a spec names is baked, and so checked; --exclude is for a directory, " +
			"as in: netlayer check . --exclude vendor")
	}
	ctx, done := context.WithCancel(cmd.Context())
	defer done()
	go keepLargeHeapLean(ctx)
	result, err := project.Check(ctx, project.CheckOptions{
		Specs: specs, Paths: paths, Stdin: cmd.InOrStdin(), Strict: o.strict, AllowRemote: o.allowRemote,
		Exclude: o.exclude, Progress: cmd.ErrOrStderr(),
	})
	if err != nil {
		return err
	}
	if err := result.Write(cmd.OutOrStdout(), string(o.format)); err != nil {
		return err
	}
	if o.format != report.JSON {
		what := fmt.Sprintf("%s and %s in %s", report.Count(result.Networks, "network"),
			report.Count(result.Workloads, "workload"), report.Count(result.Files, "file"))
		if result.Specs > len(specs) {
			what += ", with " + report.Count(result.Specs, "spec")
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Checked %s, and passed over %s: %s\n", what,
			report.Count(result.PassedOver, "file"), report.Summary(result.Findings))
	}
	if result.Err() != nil {
		return errReported
	}
	return nil
}

// parseArgs sorts the command line into specs, or else paths to check with no spec.
func (o *checkOptions) parseArgs(args []string) (specs, paths []string, err error) {
	for _, file := range o.specs {
		if file == "-" || slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(file)) {
			return nil, nil, report.Usagef("-f names a spec; to check manifests, leave it out: netlayer check %s", file)
		}
	}
	specs = o.specs
	for _, arg := range args {
		if findspec.IsName(arg) {
			specs = append(specs, arg)
		} else {
			paths = append(paths, arg)
		}
	}
	if len(specs) > 0 && len(paths) > 0 {
		return nil, nil, report.Usagef("give either specs or paths to manifests; a spec names its own manifests")
	}
	if len(specs)+len(paths) > 0 {
		return specs, paths, nil
	}
	if _, err := os.Stat(spec.DefaultFile); errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf(
			"there is no %s here; name a spec, name files or directories to check, or run netlayer init",
			spec.DefaultFile)
	}
	return []string{spec.DefaultFile}, nil, nil
}
