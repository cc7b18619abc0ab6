package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/project"
	"github.com/netlayer/netlayer/internal/report"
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
stands for today: it prints what moved.`,
		Example: `  netlayer lock

  # After an edit of the spec: pin what is new, and leave the base where it is
  netlayer lock --keep

  # For a fleet of one architecture
  netlayer lock --arch arm64

  # Every site, each in its own lock
  netlayer lock -f sites/*.toml`,
		Args: func(cmd *cobra.Command, args []string) error {
			return specByFlag(cmd, slices.DeleteFunc(slices.Clone(args), isSpecName))
		},
		RunE: o.run,
	}
	cmd.Flags().StringArrayVarP(&o.files, "file", "f", []string{spec.DefaultFile}, "the `spec`; may be repeated")
	cmd.Flags().StringSliceVar(&o.architectures, "arch", nil, "the `architectures` to pin, or with --keep to add (default: the lock's, else amd64,arm64)")
	cmd.Flags().BoolVar(&o.keep, "keep", false, "keep every pin that still fits the spec")
	completeArch(cmd)
	o.project.registerReading(cmd)
	o.project.registerBundle(cmd)
	o.registry.add(cmd)
	return cmd
}

func (o *lockOptions) run(cmd *cobra.Command, args []string) error {
	architectures, err := parseArchList(o.architectures)
	if err != nil {
		return err
	}
	if o.project.Images, err = o.registry.client(cmd); err != nil {
		return err
	}
	defer o.project.Images.Close()
	o.project.Relocking = true
	projects, err := o.project.loadAll(cmd, manySpecs(cmd, o.files, args))
	if err != nil {
		return err
	}
	for _, p := range projects {
		if err := o.relock(cmd, p, architectures); err != nil {
			return err
		}
	}
	return nil
}

func (o *lockOptions) relock(cmd *cobra.Command, p *project.Project, architectures []string) error {
	if len(architectures) == 0 || o.keep && p.HasLock() {
		architectures = slices.Compact(slices.Sorted(slices.Values(slices.Concat(architectures, p.LockedArchitectures()))))
	}
	moves, err := p.Relock(cmd.Context(), architectures, o.keep, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	summary := "Nothing moved: %s is up to date for %s.\n"
	if len(moves) > 0 {
		summary = "Wrote %s for %s.\n"
	}
	var out strings.Builder
	for _, line := range moves {
		fmt.Fprintln(&out, report.Inert(line))
	}
	fmt.Fprintf(&out, summary, spec.LockFile(p.Spec.File), strings.Join(architectures, " and "))
	_, err = fmt.Fprint(cmd.OutOrStdout(), out.String())
	return err
}
