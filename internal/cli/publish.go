package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/findspec"
	"github.com/netlayer/netlayer/internal/inputs"
	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/pkg/project"
	"github.com/netlayer/netlayer/pkg/spec"
)

type publishOptions struct {
	files         []string
	architectures []string
	layerOnly     bool
	digestFile    string
	sbomFile      string
	project       projectFlags
	registry      registryFlags
	sign          signFlags
}

func newPublishCommand() *cobra.Command {
	var o publishOptions
	cmd := &cobra.Command{
		Use:   "publish [-f SPEC...] DEST",
		Short: "Append the layer to the base and push the image, with no daemon or root",
		Long: `Check the spec, append its layers to the base and write the image to DEST: a
registry reference, or an oci:, oci-archive: or containers-storage: name. The base
is never unpacked, and only what DEST lacks is sent. The tag moves last, and then
DEST@digest is printed.

With several specs, {name} and {version} in DEST stand for each spec's own. All are
checked before any is published.`,
		Example: `  netlayer publish registry.example.com/edge/factory:1.0.0

  # One signed index for two architectures
  netlayer publish --arch amd64,arm64 --sign-by-sigstore-private-key cosign.key \
    registry.example.com/edge/factory:1.0.0

  # Every site, sharing the large layers
  netlayer publish -f sites/*.toml 'registry.example.com/edge/{name}:{version}'

  # For a USB stick
  netlayer publish oci-archive:factory.tar`,
		RunE: o.run,
	}
	cmd.Flags().StringArrayVarP(&o.files, "file", "f", []string{spec.DefaultFile}, "the `spec`; may be repeated")
	cmd.Flags().StringSliceVar(&o.architectures, "arch", nil,
		"the devices' `architectures`: amd64, arm64 or both (default: this machine's)")
	cmd.Flags().BoolVar(&o.layerOnly, "layer-only", false,
		"leave out the base, for COPY --from in a Containerfile of your own")
	cmd.Flags().StringVar(&o.digestFile, "digestfile", "", "write the image's digest to this `file`")
	cmd.Flags().StringVar(&o.sbomFile, "sbom", "", "write a CycloneDX SBOM of the layer to this `file`")
	completeArch(cmd)
	o.project.register(cmd)
	o.registry.add(cmd)
	o.sign.add(cmd)
	return cmd
}

func (o *publishOptions) run(cmd *cobra.Command, args []string) error {
	destination, err := o.parseArgs(cmd, args)
	if err != nil {
		return err
	}
	key, err := o.sign.key(cmd)
	if err != nil {
		return err
	}
	client, err := o.registry.client(cmd)
	if err != nil {
		return err
	}
	defer client.Close()
	projects, err := o.project.loadAll(cmd, o.files)
	if err != nil {
		return err
	}
	_, err = project.PublishAll(cmd.Context(), projects, project.PublishOptions{
		Destination: destination, Architectures: o.architectures, LayerOnly: o.layerOnly,
		Key: key, Identity: o.sign.identity, DigestFile: o.digestFile, SBOMFile: o.sbomFile,
		Images: client, Progress: cmd.ErrOrStderr(),
		OnPublished: func(published project.Published) error {
			// With an identity, devices pull by another name than this one.
			if len(projects) == 1 && !o.layerOnly && o.sign.identity == "" {
				fmt.Fprint(cmd.ErrOrStderr(), publishedSteps(published.Destination, o.architectures, key != nil))
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s@%s\n", published.Destination, published.Digest)
			return err
		},
	})
	return err
}

// parseArgs returns DEST. The specs before it are what a shell makes of -f sites/*.toml.
func (o *publishOptions) parseArgs(cmd *cobra.Command, args []string) (destination string, err error) {
	if len(args) == 0 || findspec.IsName(args[len(args)-1]) {
		return "", report.Usagef(
			"name the destination last, as in: netlayer publish registry.example.com/edge/factory:1")
	}
	specs := args[:len(args)-1]
	if slices.ContainsFunc(specs, func(arg string) bool { return !findspec.IsName(arg) }) {
		return "", report.Usagef("there can be one destination only")
	}
	o.files = manySpecs(cmd, o.files, specs)
	o.architectures, err = inputs.ParseArchList(o.architectures)
	return args[len(args)-1], err
}
