package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/fromcluster"
	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/internal/workspace"
	"github.com/netlayer/netlayer/pkg/project"
	"github.com/netlayer/netlayer/pkg/spec"
)

// maxShownFindings is how many findings init prints. More would push its notes off the screen.
const maxShownFindings = 5

var namespaceName = lazy.Regexp(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

type initOptions struct {
	file        string
	fromCluster bool
	cluster     fromcluster.Options
}

func newInitCommand() *cobra.Command {
	var options initOptions
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a starter spec, or one from a cluster's NADs",
		Long: fmt.Sprintf(`Write a spec, and beside it the JSON Schema that lets an editor complete it. An
existing file is never overwritten.

--from-cluster reads up to %d NADs from the cluster that kubectl would use, and
changes nothing there.`, fromcluster.MaxNADs),
		Example: `  netlayer init
  netlayer init -f sites/north.toml
  netlayer init --from-cluster --context store-12`,
		Args: specByFlag,
		RunE: options.run,
	}
	addSpecFlag(cmd, &options.file, "the spec to write")
	flags, cluster := cmd.Flags(), &options.cluster
	flags.BoolVar(&options.fromCluster, "from-cluster", false, "take the networks from a live cluster")
	flags.StringVar(&cluster.Kubeconfig, "kubeconfig", "",
		"the cluster's kubeconfig `file` (default: $KUBECONFIG or ~/.kube/config)")
	flags.StringVar(&cluster.Context, "context", "", "the `name` of a context in it (default: the current one)")
	flags.StringSliceVarP(&cluster.Namespaces, "namespace", "n", nil,
		"read only this `namespace`; may be repeated (default: all)")
	flags.DurationVar(&cluster.Timeout, "timeout", time.Minute, "how long to wait for the cluster")
	return cmd
}

func (o *initOptions) run(cmd *cobra.Command, _ []string) error {
	if err := o.checkFlags(cmd); err != nil {
		return err
	}
	if o.fromCluster {
		return o.runFromCluster(cmd)
	}
	if err := workspace.Init(o.file); err != nil {
		return err
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s, with one network to start from.\n%s",
		report.Inert(o.file), o.tryNext())
	return err
}

func (o *initOptions) checkFlags(cmd *cobra.Command) error {
	for _, name := range []string{"kubeconfig", "context", "namespace", "timeout"} {
		switch flag := cmd.Flag(name); {
		case flag.Changed && !o.fromCluster:
			return report.Usagef("--%s needs --from-cluster", name)
		case flag.Changed && strings.Trim(flag.Value.String(), "[]") == "":
			// An unset variable in a script must not choose another cluster, or all namespaces.
			return report.Usagef("--%s is empty; give it a value, or leave it out", name)
		}
	}
	for _, name := range o.cluster.Namespaces {
		if !namespaceName().MatchString(name) {
			return report.Usagef("no namespace can be named %q; use lower-case letters, digits and hyphens", name)
		}
	}
	if o.cluster.Timeout <= 0 {
		return report.Usagef("--timeout must be above zero, such as 5m")
	}
	return nil
}

func (o *initOptions) runFromCluster(cmd *cobra.Command) error {
	if err := workspace.CheckFree(o.file); err != nil {
		return err
	}
	cluster, err := fromcluster.Read(cmd.Context(), o.cluster)
	if err != nil {
		return err
	}
	draft, err := cluster.Draft(cmd.Context(), o.file)
	if err != nil {
		return err
	}
	if err := workspace.InitWith(o.file, draft.Spec, draft.Beside); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%s\n\n", strings.Join(draft.Notes, "\n")); err != nil {
		return err
	}
	result, err := project.Check(cmd.Context(), project.CheckOptions{Specs: []string{o.file}})
	if err != nil {
		return err
	}
	return o.conclude(cmd.OutOrStdout(), result)
}

// conclude does not fail for findings: they are the cluster's, and the spec is where to mend them.
func (o *initOptions) conclude(w io.Writer, result *project.Report) error {
	summary, next := report.Summary(result.Findings), o.tryNext()
	if len(result.Findings) > maxShownFindings {
		summary += ", which " + o.command("check") + " lists"
	} else if err := result.Write(w, string(report.Text)); err != nil {
		return err
	}
	if result.Err() != nil {
		next = "Next, mend the errors until this passes:\n  " + o.command("check") + "\n"
	}
	_, err := fmt.Fprintf(w, "Checked %s: %s\n\nWhen you replace the cluster's Multus, %s.\n\n%s",
		report.Count(result.Networks, "network"), summary, platform.KeepCRD, next)
	return err
}

func (o *initOptions) tryNext() string {
	return "Next, see what a pod gets, with no device:\n  " + o.command("try") + "\n"
}

func (o *initOptions) command(name string) string {
	if o.file == spec.DefaultFile {
		return "netlayer " + name
	}
	return "netlayer " + name + " -f " + shellPath(o.file)
}
