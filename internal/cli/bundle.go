package cli

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/pkg/cniassets"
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
		Long: `Write Multus, the plugins and netlayer-node to one archive. Given that archive, this
release of netlayer builds and publishes with no Go and no network. A later release
takes Multus and the plugins from it, and needs Go for netlayer-node.

The bundle holds what the spec needs, as its lock pins it. With no spec it holds the
defaults and every reference plugin. Its SHA-256 is printed as sha256sum would.`,
		Example: `  netlayer bundle -o assets.tar.gz --all-plugins

  # Then, beyond the air gap
  netlayer build --bundle assets.tar.gz`,
		Args: specByFlag,
		RunE: o.run,
	}
	addSpecFlag(cmd, &o.file, "the spec")
	cmd.Flags().StringVarP(&o.output, "output", "o", "netlayer-assets.tar.gz", "the `file` to write")
	cmd.Flags().StringSliceVar(&o.architectures, "arch", nil, "the `architectures` to hold (default: the lock's, else amd64,arm64)")
	cmd.Flags().BoolVar(&o.allPlugins, "all-plugins", false, "add the reference plugins that the spec does not use yet")
	completeArch(cmd)
	o.project.registerReading(cmd)
	o.registry.add(cmd)
	return cmd
}

func (o *bundleOptions) run(cmd *cobra.Command, _ []string) error {
	architectures, err := parseArchList(o.architectures)
	if err != nil {
		return err
	}
	if o.output == "" {
		return usagef("--output needs a file")
	}
	if err := checkOutputFile("--output", o.output); err != nil {
		return err
	}
	if o.project.Images, err = o.registry.client(cmd); err != nil {
		return err
	}
	defer o.project.Images.Close()
	request, usual, err := o.request(cmd)
	if err != nil {
		return err
	}
	if len(architectures) == 0 {
		architectures = usual
	}
	hash := sha256.New()
	err = fsutil.WriteFileFrom(o.output, func(w io.Writer) error {
		return cniassets.WriteBundle(cmd.Context(), io.MultiWriter(w, hash), request, architectures)
	})
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%x  %s\n", hash.Sum(nil), o.output)
	return err
}

// request also gives the architectures to take if none is asked for.
func (o *bundleOptions) request(cmd *cobra.Command) (cniassets.Request, []string, error) {
	if _, err := os.Lstat(o.file); errors.Is(err, fs.ErrNotExist) && !cmd.Flags().Changed("file") {
		return cniassets.Request{Plugins: cniassets.ReferencePlugins(), Progress: cmd.ErrOrStderr()}, cniassets.Architectures(), nil
	}
	p, err := o.project.load(cmd, o.file)
	if err != nil {
		return cniassets.Request{}, nil, err
	}
	request := p.AssetRequest("", cmd.ErrOrStderr())
	// The spec's bundle is most likely the very one to be replaced.
	request.Bundle = ""
	if o.allPlugins {
		request.Plugins = cniassets.ReferencePlugins()
	}
	return request, p.LockedArchitectures(), nil
}
