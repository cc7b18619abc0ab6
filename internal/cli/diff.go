package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/diff"
	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/image"
	"github.com/netlayer/netlayer/pkg/spec"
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
		Long: `Compare two specs or images: networks key by key, settings, component versions, and
the bytes that a device on OLD downloads to get NEW.

A file, or a folder with a netlayer.toml, is a spec; anything else names an image.
Of an image only the small layer is read, and a spec's base is never contacted.`,
		Example: `  # What would publishing the working copy do to the fleet?
  netlayer diff registry.example.com/edge/os:stable netlayer.toml

  # For a pull request
  git worktree add ../main origin/main
  netlayer diff --format markdown ../main/netlayer.toml netlayer.toml`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return usagef("name two specs or images, as in: netlayer diff registry.example.com/edge/os:stable netlayer.toml")
			}
			return nil
		},
		RunE: options.run,
	}
	cmd.Flags().StringVar(&options.format, "format", diffFormats[0], "how to print the changes: text, json or markdown")
	cmd.Flags().StringVar(&options.arch, "arch", "", "the devices' architecture, amd64 or arm64 (default: the image's, else this machine's)")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(diffFormats, cobra.ShellCompDirectiveNoFileComp)))
	completeArch(cmd)
	options.project.register(cmd)
	options.registry.add(cmd)
	return cmd
}

func (o *diffOptions) run(cmd *cobra.Command, names []string) (err error) {
	if !slices.Contains(diffFormats, o.format) {
		return usagef("there is no format %q; %s", o.format, suggest.Cure(o.format, diffFormats))
	}
	if o.arch != "" {
		if o.arch, err = parseArch(o.arch); err != nil {
			return err
		}
	}
	client, err := o.registry.client(cmd)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, client.Close()) }()

	// Images go first: they are quick to read, and settle the architecture for a spec.
	var sides [2]*diff.Snapshot
	for i, name := range names {
		if specPath(name) == "" {
			if sides[i], err = o.readImage(cmd, client, name); err != nil {
				return err
			}
		}
	}
	for i, name := range names {
		if sides[i] == nil {
			if sides[i], err = o.readSpec(cmd, client, specPath(name)); err != nil {
				return err
			}
		}
	}
	changes, err := diff.Compare(sides[0], sides[1])
	if err != nil {
		return err
	}
	return o.print(cmd.OutOrStdout(), changes)
}

// specPath returns the spec that an argument names, or "" if it names an image.
func specPath(name string) string {
	switch info, err := os.Stat(name); {
	case image.HasTransport(name):
		return ""
	case err == nil && info.IsDir():
		return filepath.Join(fsutil.CleanPath(name), spec.DefaultFile)
	// A mistyped path must not be taken to a registry.
	case err == nil || isSpecName(name) || filepath.IsAbs(name) || name == "" || name[0] == '.':
		return fsutil.CleanPath(name)
	}
	return ""
}

func (o *diffOptions) readImage(cmd *cobra.Command, client *image.Client, name string) (*diff.Snapshot, error) {
	img, err := client.Open(cmd.Context(), image.Source{Name: name, Arch: o.arch})
	if err != nil {
		return nil, err
	}
	o.arch = img.Arch()
	snapshot, err := diff.FromImage(cmd.Context(), img)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return snapshot, nil
}

func (o *diffOptions) readSpec(cmd *cobra.Command, client *image.Client, path string) (*diff.Snapshot, error) {
	arch, err := parseArch(o.arch)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no %s; name a spec, a folder with a %s, or an image", path, spec.DefaultFile)
	}
	if filepath.Ext(path) == ".tar" {
		return nil, usagef("an image in a file needs its transport, as in oci-archive:%s", path)
	}
	p, err := o.project.load(cmd, path)
	if err != nil {
		return nil, err
	}
	l, err := p.Layer(cmd.Context(), arch, cmd.ErrOrStderr())
	if err != nil {
		return nil, err
	}
	base := p.Spec.Base
	if pin := p.BaseDigest(); pin != "" && !strings.HasSuffix(base, pin) {
		base += "@" + pin
	}
	return diff.FromLayer(cmd.Context(), client, l, base)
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
