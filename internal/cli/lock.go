package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/findspec"
	"github.com/netlayer/netlayer/internal/inputs"
	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/internal/workspace"
	"github.com/netlayer/netlayer/pkg/spec"
)

type lockOptions struct {
	files         []string
	architectures []string
	keep          bool
	project       projectFlags
	registry      registryFlags
}

func newLockCommand() *cobra.Command {
	var o lockOptions
	cmd := &cobra.Command{
		Use:   "lock [-f SPEC...]",
		Short: "Pin the base and the binaries in netlayer.lock",
		Long: `Pin the base's digest, the Go version and every binary in a lock beside the spec,
which build and publish then honour. Run it again to move the pins to what the spec
stands for today: it prints what moved.

A lock that specs share is written once, and for all of them, whichever you name.`,
		Example: `  netlayer lock

  # After an edit of the spec: pin what is new, and leave the base where it is
  netlayer lock --keep

  # For a fleet of one architecture
  netlayer lock --arch arm64

  # Many specs, each in its own lock or in the one that it names
  netlayer lock -f sites/*.toml`,
		Args: func(cmd *cobra.Command, args []string) error {
			return specByFlag(cmd, slices.DeleteFunc(slices.Clone(args), findspec.IsName))
		},
		RunE: o.run,
	}
	cmd.Flags().StringArrayVarP(&o.files, "file", "f", []string{spec.DefaultFile}, "the `spec`; may be repeated")
	cmd.Flags().StringSliceVar(&o.architectures, "arch", nil,
		"the `architectures` to pin, or with --keep to add (default: the lock's, else amd64,arm64)")
	cmd.Flags().BoolVar(&o.keep, "keep", false, "keep every pin that still fits the spec")
	completeArch(cmd)
	o.project.registerReading(cmd)
	o.project.registerBundle(cmd)
	o.registry.add(cmd)
	return cmd
}

func (o *lockOptions) run(cmd *cobra.Command, args []string) error {
	architectures, err := inputs.ParseArchList(o.architectures)
	if err != nil {
		return err
	}
	client, err := o.registry.client(cmd)
	if err != nil {
		return err
	}
	defer client.Close()
	o.project.SkipLockCheck = true
	projects, err := o.project.loadAll(cmd, manySpecs(cmd, o.files, args))
	if err != nil {
		return err
	}
	options := workspace.LockOptions{
		Architectures: architectures, Keep: o.keep, AllowRemote: o.project.AllowRemote, Bundle: o.project.Bundle,
		Images: client, Progress: cmd.ErrOrStderr(),
	}
	return workspace.UpdateLocks(cmd.Context(), projects, options, func(update *workspace.LockUpdate) error {
		return printLockUpdate(cmd.OutOrStdout(), update)
	})
}

func printLockUpdate(w io.Writer, update *workspace.LockUpdate) error {
	summary := "Nothing moved: %s is up to date for %s.\n"
	if len(update.Changes) > 0 {
		summary = "Wrote %s for %s.\n"
	}
	var out strings.Builder
	for _, line := range update.Changes {
		fmt.Fprintln(&out, report.Inert(line))
	}
	if update.Unnamed > 0 && len(update.Changes) > 0 {
		fmt.Fprintf(&out, "These changes also apply to %s that you did not name, as the lock is shared.\n",
			report.Count(update.Unnamed, "spec"))
	}
	fmt.Fprintf(&out, summary, update.File, strings.Join(update.Architectures, " and "))
	_, err := io.WriteString(w, out.String())
	return err
}
