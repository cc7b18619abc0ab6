package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/baked"
	"github.com/netlayer/netlayer/internal/inputs"
	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/internal/show"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/image"
	"github.com/netlayer/netlayer/pkg/source"
)

type showOptions struct {
	file, site, format, arch string
	values                   []string
	project                  projectFlags
	registry                 registryFlags
}

func newShowCommand() *cobra.Command {
	var options showOptions
	cmd := &cobra.Command{
		Use:   "show [-f SPEC|IMAGE] [--site NAME]",
		Short: "Print what a site gets",
		Long: `Print a site's devices, values, kernel arguments, uplinks, bridges, pools and networks,
from a spec or an image.
With no --site, that is what a device with no row in the table gets.
A spec needs no binaries and no network. Of an image only the small layer is read.`,
		Example: `  netlayer show -f examples/fleet --site north
  netlayer show -f examples/fleet --site north --value vlan=130   # try a value
  netlayer show -f examples/fleet --site north --format yaml      # for kubectl`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return report.Usagef("show takes no argument such as %q; name a spec or an image with -f, "+
					"and a site with --site", args[0])
			}
			return nil
		},
		RunE: options.run,
	}
	flags := cmd.Flags()
	addSpecFlag(cmd, &options.file, "the `spec` or image to read")
	flags.StringVar(&options.site, "site", "", "the `name` of a site in the table")
	flags.StringArrayVar(&options.values, "value", nil, "try `NAME=VALUE` in place of the site's own; may be repeated")
	flags.StringVar(&options.format, "format", show.Formats()[0],
		"what to print: text, json, yaml, mermaid or site-file")
	flags.StringVar(&options.arch, "arch", "",
		"the devices' architecture, amd64 or arm64 (default: both for a spec; an image's, else this machine's)")
	flags.BoolVar(&options.project.AllowRemote, "allow-remote", false,
		"let kustomizations fetch remote bases and files")
	options.registry.add(cmd)

	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("format",
		cobra.FixedCompletions(show.Formats(), cobra.ShellCompDirectiveNoFileComp)))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("site",
		func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return show.SiteNames(options.file), cobra.ShellCompDirectiveNoFileComp
		}))
	completeArch(cmd)
	return cmd
}

func (o *showOptions) run(cmd *cobra.Command, _ []string) (err error) {
	if !slices.Contains(show.Formats(), o.format) {
		return report.Usagef("there is no format %q; %s", o.format, suggest.Cure(o.format, show.Formats()))
	}
	// An unset shell variable must not give a site the defaults.
	if o.site == "" && cmd.Flags().Changed("site") {
		return report.Usagef("--site is empty; name a site, or leave it out for a device with no row")
	}
	if o.arch != "" {
		if o.arch, err = inputs.ParseArch(o.arch); err != nil {
			return err
		}
	}
	from, err := o.read(cmd)
	if err != nil {
		return err
	}
	view, findings, err := from.View(o.site, o.values)
	if err = errors.Join(err, report.Write(cmd.ErrOrStderr(), report.Text, &source.Files{}, findings)); err != nil {
		return err
	}
	if view == nil {
		return errReported
	}
	if err := view.Write(cmd.OutOrStdout(), o.format); err != nil {
		return err
	}
	for _, note := range view.Notes(o.format) {
		fmt.Fprintln(cmd.ErrOrStderr(), note)
	}
	return nil
}

func (o *showOptions) read(cmd *cobra.Command) (from *show.Source, err error) {
	path, err := baked.SpecPath(o.file)
	if err != nil {
		return nil, err
	}
	if path != "" {
		// The lock pins binaries, which are not shown.
		o.project.SkipLockCheck = true
		p, err := o.project.load(cmd, path)
		if err != nil {
			return nil, err
		}
		return show.FromProject(p, o.arch), nil
	}
	client, err := o.registry.client(cmd)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, client.Close()) }()
	return show.FromImage(cmd.Context(), client, image.Source{Name: o.file, Arch: o.arch})
}
