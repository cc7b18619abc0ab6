package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/inputs"
	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/internal/workspace"
	"github.com/netlayer/netlayer/pkg/project"
)

type bundleOptions struct {
	file, output  string
	architectures []string
	allPlugins    bool
	project       projectFlags
	registry      registryFlags
}

func newBundleCommand() *cobra.Command {
	var o bundleOptions
	cmd := &cobra.Command{
		Use:   "bundle",
		Short: "Write the binaries to one file, for a machine with no Go or network",
		Long: `Write Multus, the plugins and netlayer-node to one archive. Given that archive,
netlayer builds and publishes with no Go and no network. A released netlayer needs one
only for what it does not carry: your own modules, or the versions of an older lock.

The bundle holds what the spec needs, as its lock pins it. With no spec it holds the
defaults and every plugin. Its SHA-256 is printed as sha256sum would.`,
		Example: `  netlayer bundle -o assets.tar.gz --all-plugins

  # Then, beyond the air gap
  netlayer build --bundle assets.tar.gz`,
		Args: specByFlag,
		RunE: o.run,
	}
	addSpecFlag(cmd, &o.file, "the spec")
	cmd.Flags().StringVarP(&o.output, "output", "o", "netlayer-assets.tar.gz", "the `file` to write")
	cmd.Flags().StringSliceVar(&o.architectures, "arch", nil,
		"the `architectures` to hold (default: the lock's, else amd64,arm64)")
	cmd.Flags().BoolVar(&o.allPlugins, "all-plugins", false, "add the plugins that the spec does not use yet")
	completeArch(cmd)
	o.project.registerReading(cmd)
	o.registry.add(cmd)
	return cmd
}

func (o *bundleOptions) run(cmd *cobra.Command, _ []string) error {
	architectures, err := inputs.ParseArchList(o.architectures)
	if err != nil {
		return err
	}
	if o.output == "" {
		return report.Usagef("--output needs a file")
	}
	if err := inputs.CheckOutputFile("--output", o.output); err != nil {
		return err
	}
	client, err := o.registry.client(cmd)
	if err != nil {
		return err
	}
	defer client.Close()
	var p *project.Project
	if _, err := os.Lstat(o.file); !errors.Is(err, fs.ErrNotExist) || cmd.Flags().Changed("file") {
		if p, err = o.project.load(cmd, o.file); err != nil {
			return err
		}
	}
	sum, err := workspace.WriteBundle(cmd.Context(), p, workspace.BundleOptions{
		File: o.output, Architectures: architectures, AllPlugins: o.allPlugins,
		Images: client, Progress: cmd.ErrOrStderr(),
	})
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%x  %s\n", sum, o.output)
	return err
}
