package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/workspace"
	"github.com/netlayer/netlayer/pkg/spec"
)

func newInitCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a commented starter spec",
		Long: `Write a commented starter spec, and beside it the JSON Schema that lets an editor
complete it. An existing file is never overwritten.`,
		Example: `  netlayer init
  netlayer init -f sites/north.toml`,
		Args: specByFlag,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := workspace.Init(file); err != nil {
				return err
			}
			next := "netlayer build"
			if file != spec.DefaultFile {
				next += " -f " + shellPath(file)
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. Set its base and networks, then run %s.\n", file, next)
			return err
		},
	}
	addSpecFlag(cmd, &file, "the spec to write")
	return cmd
}
