package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/buildinfo"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print netlayer's version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "netlayer version", buildinfo.Version())
			return err
		},
	}
}
