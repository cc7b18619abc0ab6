package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/findspec"
	"github.com/netlayer/netlayer/internal/inputs"
	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/internal/show"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/internal/try"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

type tryOptions struct {
	file, site, format string
	values             []string
	timeout            time.Duration
	project            projectFlags
	registry           registryFlags
}

var tryFormats = []string{string(report.Text), string(report.JSON)}

func newTryCommand() *cobra.Command {
	var o tryOptions
	cmd := &cobra.Command{
		Use:   "try [-f SPEC] [--site NAME] [NETWORK...]",
		Short: "Run the networks here, and print what a pod gets",
		Long: `Check the spec, run each network with the baked plugins in throwaway namespaces, and
print the pod's interfaces, addresses and routes. Uplinks and DHCP are made up, and
this machine's own network is not touched. It fails if a network does, or if none ran.`,
		Example: `  netlayer try -f examples/bridge
  netlayer try -f examples/fleet --site north cameras   # one network of one site`,
		RunE: o.run,
	}
	flags := cmd.Flags()
	addSpecFlag(cmd, &o.file, "the `spec`, or its directory")
	flags.StringVar(&o.site, "site", "", "the `name` of a site in the table (default: the first by name)")
	flags.StringArrayVar(&o.values, "value", nil, "try `NAME=VALUE` in place of the site's own; may be repeated")
	flags.StringVar(&o.format, "format", tryFormats[0], "what to print: text or json")
	flags.DurationVar(&o.timeout, "timeout", try.DefaultTimeout, "how long a network's plugins may take")
	o.project.register(cmd)
	o.registry.add(cmd)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("format",
		cobra.FixedCompletions(tryFormats, cobra.ShellCompDirectiveNoFileComp)))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("site",
		func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return show.SiteNames(o.file), cobra.ShellCompDirectiveNoFileComp
		}))
	return cmd
}

func (o *tryOptions) checkUsage(cmd *cobra.Command, names []string) error {
	switch {
	case !slices.Contains(tryFormats, o.format):
		return report.Usagef("there is no format %q; %s", o.format, suggest.Cure(o.format, tryFormats))
	case o.site == "" && cmd.Flags().Changed("site"):
		return report.Usagef("--site is empty; name a site, or leave it out for the first")
	case o.timeout <= 0 || o.timeout > time.Hour:
		return report.Usagef("--timeout takes a time of up to an hour, such as 30s")
	case slices.ContainsFunc(names, findspec.IsName):
		return report.Usagef("try's arguments are networks; name a spec with -f")
	}
	return nil
}

func (o *tryOptions) run(cmd *cobra.Command, names []string) error {
	if err := o.checkUsage(cmd, names); err != nil {
		return err
	}
	arch, err := inputs.ParseArch("")
	if err != nil {
		return errors.New("the plugins are for amd64 and arm64; run netlayer try on such a machine")
	}
	client, err := o.registry.client(cmd)
	if err != nil {
		return err
	}
	defer client.Close()
	if info, err := os.Stat(o.file); err == nil && info.IsDir() {
		o.file = filepath.Join(o.file, spec.DefaultFile)
	}
	p, err := o.project.load(cmd, o.file)
	if err != nil {
		return err
	}
	from := show.FromProject(p, arch)
	site, hint := o.site, ""
	if sites := from.Sites(); site == "" && len(sites) > 0 {
		site, hint = sites[0], fmt.Sprintf(", the first of %d by name; pick another with --site NAME", len(sites))
	}
	view, findings, err := from.View(site, o.values)
	if err = errors.Join(err, report.Write(cmd.ErrOrStderr(), report.Text, &source.Files{}, findings)); err != nil {
		return err
	}
	if view == nil {
		return errReported
	}
	assets := inputs.Assets{
		Spec: p.Spec(), Networks: p.Networks(), Lock: p.Lock(), Locked: o.project.Locked, Bundle: o.project.Bundle,
		Images: client, Progress: cmd.ErrOrStderr(),
	}
	results, err := try.Run(cmd.Context(), try.Options{
		Setup: view.Setup(), Read: p.Networks(), Assets: assets.Request(arch), Names: names, Timeout: o.timeout,
	})
	if err != nil {
		return err
	}
	return o.print(cmd, try.Report{Site: view.Site(), Networks: results}, hint)
}

// print ends with the next command, and fails unless the trial has shown something and all of it works.
func (o *tryOptions) print(cmd *cobra.Command, r try.Report, siteHint string) error {
	w, build := cmd.OutOrStdout(), again(cmd, &o.project, "build", "site", "value", "format", "timeout")
	next, verdict := "Next: "+build, error(nil)
	switch {
	case r.Count(try.Failed) > 0:
		next, verdict = "Correct what failed, and try again.", errReported
	case len(r.Networks) == 0:
		next, verdict = "Nothing ran. Add a [[network]] to the spec, and try again.", errReported
	case r.Count(try.Passed) == 0:
		next, verdict = "Nothing ran. Only a device can show that it works: "+build, errReported
	}
	if o.format == string(report.JSON) {
		return cmp.Or(report.WriteJSON(w, r), verdict)
	}
	if r.Site != "" {
		fmt.Fprintf(w, "Site %s%s.\n\n", report.Inert(r.Site), siteHint)
	}
	err := r.WriteText(w)
	fmt.Fprintln(w, next)
	return cmp.Or(err, verdict)
}
