package cli

import (
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/diff"
	"github.com/netlayer/netlayer/internal/inputs"
	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/project"
)

var diffFormats = []string{"text", "json", "markdown"}

type diffOptions struct {
	format, arch string
	project      projectFlags
	registry     registryFlags
}

func newDiffCommand() *cobra.Command {
	var options diffOptions
	cmd := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Show what changes on a device, and what it downloads",
		Long: `Compare two specs or images: networks key by key, settings, component versions, a
fleet's sites and devices, and the bytes that a device on OLD downloads to get NEW.

A file, or a directory with a netlayer.toml, is a spec; anything else names an image.
Of an image only the small layer is read, and a spec's base is never contacted.`,
		Example: `  # What would publishing the working copy do to the fleet?
  netlayer diff registry.example.com/edge/os:stable netlayer.toml

  # For a pull request
  git worktree add ../main origin/main
  netlayer diff --format markdown ../main/netlayer.toml netlayer.toml`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return report.Usagef(
					"name two specs or images, as in: netlayer diff registry.example.com/edge/os:stable netlayer.toml")
			}
			return nil
		},
		RunE: options.run,
	}
	cmd.Flags().StringVar(&options.format, "format", diffFormats[0], "how to print the changes: text, json or markdown")
	cmd.Flags().StringVar(&options.arch, "arch", "",
		"the devices' architecture, amd64 or arm64 (default: the image's, else this machine's)")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("format",
		cobra.FixedCompletions(diffFormats, cobra.ShellCompDirectiveNoFileComp)))
	completeArch(cmd)
	options.project.register(cmd)
	options.registry.add(cmd)
	return cmd
}

func (o *diffOptions) run(cmd *cobra.Command, names []string) (err error) {
	if !slices.Contains(diffFormats, o.format) {
		return report.Usagef("there is no format %q; %s", o.format, suggest.Cure(o.format, diffFormats))
	}
	if o.arch != "" {
		if o.arch, err = inputs.ParseArch(o.arch); err != nil {
			return err
		}
	}
	client, err := o.registry.client(cmd)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, client.Close()) }()

	changes, err := diff.Between(cmd.Context(), names[0], names[1], diff.Options{
		Arch: o.arch, Images: client, Progress: cmd.ErrOrStderr(),
		Load: func(path string) (*project.Project, error) { return o.project.load(cmd, path) },
	})
	if err != nil {
		return err
	}
	return o.print(cmd.OutOrStdout(), changes)
}

func (o *diffOptions) print(w io.Writer, changes *diff.Report) (err error) {
	switch o.format {
	case "json":
		err = report.WriteJSON(w, changes)
	case "markdown":
		_, err = io.WriteString(w, changes.Markdown())
	default:
		_, err = io.WriteString(w, changes.Text())
	}
	return err
}
