package cli

import (
	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/inputs"
	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/pkg/project"
)

func newBuildCommand() *cobra.Command {
	var (
		file, dir, archName string
		flags               projectFlags
		registry            registryFlags
		sign                rpmSignFlags
	)
	cmd := &cobra.Command{
		Use:   "build",
		Short: "Write a Containerfile, and a blueprint with its RPM",
		Long: `Check the spec, then write a Containerfile with its build context, an osbuild
blueprint with the RPM that it installs, and an SBOM. The base image is never
contacted: the registry flags serve only assets that come from an image. A spec with no
base gets only the Containerfile's fragment.

The output directory is replaced in one step, and only if it is empty or holds nothing
but an earlier output.`,
		Example: `  netlayer build

  # For a Raspberry Pi, from any machine
  netlayer build -f sites/north.toml -o out-north --arch arm64

  # With a signed RPM, for gpgcheck
  netlayer build --sign-by-openpgp-private-key rpm-key.asc`,
		Args: specByFlag,
		RunE: func(cmd *cobra.Command, _ []string) error {
			arch, err := inputs.ParseArch(archName)
			if err != nil {
				return err
			}
			if dir == "" {
				return report.Usagef("--output needs a directory")
			}
			key, err := sign.key(cmd)
			if err != nil {
				return err
			}
			client, err := registry.client(cmd)
			if err != nil {
				return err
			}
			defer client.Close()
			p, err := flags.load(cmd, file)
			if err != nil {
				return err
			}
			options := project.BuildOptions{
				Dir:      dir,
				Arch:     arch,
				RPMKey:   key,
				Images:   client,
				Progress: cmd.ErrOrStderr(),
			}
			output, err := p.Build(cmd.Context(), options)
			if err != nil {
				return err
			}
			return printRoutes(cmd, &flags, p, output, arch)
		},
	}
	addSpecFlag(cmd, &file, "the spec")
	cmd.Flags().StringVarP(&dir, "output", "o", "out", "the directory to write")
	cmd.Flags().StringVar(&archName, "arch", "", "the devices' architecture, amd64 or arm64 (default: this machine's)")
	completeArch(cmd)
	flags.register(cmd)
	registry.add(cmd)
	sign.add(cmd)
	return cmd
}
