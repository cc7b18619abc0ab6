package cli

import (
	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/schema"
)

func newSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of netlayer.toml",
		Example: `  # Refresh the copy that init wrote, after upgrading netlayer
  netlayer schema > netlayer.schema.json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			document, err := schema.JSON()
			if err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(document)
			return err
		},
	}
}
