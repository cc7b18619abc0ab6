package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/project"
	"github.com/netlayer/netlayer/pkg/image"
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

// site is one spec on its way to its destination.
type site struct {
	project               *project.Project
	destination, identity string
	digestFile, sbomFile  string
	publication           *image.Publication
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
	cmd.Flags().StringSliceVar(&o.architectures, "arch", nil, "the devices' `architectures`: amd64, arm64 or both (default: this machine's)")
	cmd.Flags().BoolVar(&o.layerOnly, "layer-only", false, "leave out the base, for COPY --from in a Containerfile of your own")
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
	o.project.Images = client

	sites, err := o.load(cmd, destination)
	if err != nil {
		return err
	}
	if err := checkApart(client, sites); err != nil {
		return err
	}
	for _, s := range sites {
		err := o.prepare(cmd, s, key)
		if err != nil && len(sites) > 1 {
			return fmt.Errorf("%s: %w", s.project.Spec.File, err)
		}
		if err != nil {
			return err
		}
	}
	for _, s := range sites {
		if err := s.publish(cmd); err != nil {
			return err
		}
	}
	return nil
}

// parseArgs returns DEST. The specs before it are what a shell makes of -f sites/*.toml.
func (o *publishOptions) parseArgs(cmd *cobra.Command, args []string) (destination string, err error) {
	if len(args) == 0 || isSpecName(args[len(args)-1]) {
		return "", usagef("name the destination last, as in: netlayer publish registry.example.com/edge/factory:1")
	}
	specs := args[:len(args)-1]
	if slices.ContainsFunc(specs, func(arg string) bool { return !isSpecName(arg) }) {
		return "", usagef("there can be one destination only")
	}
	o.files = manySpecs(cmd, o.files, specs)
	if len(o.architectures) == 0 {
		o.architectures = []string{""}
	}
	o.architectures, err = parseArchList(o.architectures)
	return args[len(args)-1], err
}

func (o *publishOptions) load(cmd *cobra.Command, destination string) ([]*site, error) {
	projects, err := o.project.loadAll(cmd, o.files)
	if err != nil {
		return nil, err
	}
	var sites []*site
	for _, p := range projects {
		s := &site{project: p, destination: destination, identity: o.sign.identity, digestFile: o.digestFile, sbomFile: o.sbomFile}
		for _, text := range []*string{&s.destination, &s.identity, &s.digestFile, &s.sbomFile} {
			if *text, err = expand(*text, p.Spec); err != nil {
				return nil, err
			}
		}
		if err := cmp.Or(checkOutputFile("--digestfile", s.digestFile), checkOutputFile("--sbom", s.sbomFile)); err != nil {
			return nil, err
		}
		sites = append(sites, s)
	}
	return sites, nil
}

func expand(text string, s *spec.Spec) (string, error) {
	if s.Version == "" && strings.Contains(text, "{version}") {
		return "", fmt.Errorf("%s has no version to put in the place of {version}", s.File)
	}
	text = strings.NewReplacer("{name}", s.Name, "{version}", s.Version).Replace(text)
	if strings.ContainsAny(text, "{}") {
		return "", usagef("only {name} and {version} can stand in braces")
	}
	return text, nil
}

// checkApart keeps one site's devices from getting another's networks.
func checkApart(client *image.Client, sites []*site) error {
	owners := map[string]*site{}
	for _, s := range sites {
		destination, err := client.CheckDestination(s.destination)
		if err != nil {
			return err
		}
		for _, place := range []string{destination, s.digestFile, s.sbomFile} {
			if other := owners[place]; other != nil && place != "" {
				return usagef("%s and %s would both be written to %s; put {name} in it, and give each spec its own name",
					other.project.Spec.File, s.project.Spec.File, place)
			}
			owners[place] = s
		}
	}
	return nil
}

func (o *publishOptions) prepare(cmd *cobra.Command, s *site, key *image.Key) (err error) {
	s.publication, err = s.project.Prepare(cmd.Context(), o.project.Images, project.PublishOptions{
		Architectures: o.architectures, LayerOnly: o.layerOnly, Destination: s.destination, Key: key, Identity: s.identity,
	}, cmd.ErrOrStderr())
	if err != nil || s.sbomFile == "" {
		return err
	}
	sbom, err := s.project.SBOM(cmd.Context(), o.architectures, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	return fsutil.WriteFile(s.sbomFile, sbom)
}

func (s *site) publish(cmd *cobra.Command) error {
	digest, err := s.publication.Publish(cmd.Context())
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%s@%s\n", s.destination, digest); err != nil || s.digestFile == "" {
		return err
	}
	return fsutil.WriteFile(s.digestFile, []byte(digest))
}
