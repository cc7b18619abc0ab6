package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/device/kargs"
	"github.com/netlayer/netlayer/internal/inputs"
	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/pkg/project"
)

func newBuildCommand() *cobra.Command {
	var (
		file, dir, archName string
		flags               projectFlags
		registry            registryFlags
	)
	cmd := &cobra.Command{
		Use:   "build",
		Short: "Write a Containerfile, and a blueprint with its RPM",
		Long: `Check the spec, then write a Containerfile with its build context, an osbuild
blueprint with the RPM that it installs, and an SBOM. The base image is never
contacted: the registry flags serve only assets that come from an image.

The output directory is replaced in one step, and only if it is empty or holds nothing
but an earlier output.`,
		Example: `  netlayer build

  # For a Raspberry Pi, from any machine
  netlayer build -f sites/north.toml -o out-north --arch arm64`,
		Args: specByFlag,
		RunE: func(cmd *cobra.Command, _ []string) error {
			arch, err := inputs.ParseArch(archName)
			if err != nil {
				return err
			}
			if dir == "" {
				return report.Usagef("--output needs a directory")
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
			options := project.BuildOptions{Dir: dir, Arch: arch, Images: client, Progress: cmd.ErrOrStderr()}
			output, err := p.Build(cmd.Context(), options)
			if err != nil {
				return err
			}
			return printNextSteps(cmd.OutOrStdout(), p, output, arch)
		},
	}
	addSpecFlag(cmd, &file, "the spec")
	cmd.Flags().StringVarP(&dir, "output", "o", "out", "the directory to write")
	cmd.Flags().StringVar(&archName, "arch", "", "the devices' architecture, amd64 or arm64 (default: this machine's)")
	completeArch(cmd)
	flags.register(cmd)
	registry.add(cmd)
	return cmd
}

func printNextSteps(w io.Writer, p *project.Project, output *project.Output, arch string) error {
	repo, err := filepath.Abs(output.Repo)
	if err != nil {
		return err
	}
	blueprint := shellPath(output.Blueprint)
	ostree := fmt.Sprintf("  sudo image-builder build edge-commit --blueprint %s --extra-repo %s",
		blueprint, shellPath((&url.URL{Scheme: "file", Path: repo}).String()))
	if p.Spec().Blueprint == "" {
		ostree = fmt.Sprintf("  %s alone would make an image with no Kubernetes. Set blueprint in the spec\n"+
			"  to the one that installs %s, and build again for the image-builder build command.",
			blueprint, p.Spec().Platform)
	}
	args, err := p.Spec().KernelArgs(arch)
	if err != nil {
		return err
	}
	image := "registry.example.com/" + p.Spec().Name + ":" + cmp.Or(p.Spec().Version, "latest")
	_, err = fmt.Fprintf(w, `Wrote %[1]s: %[2]s for %[3]s on %[4]s.

With bootc (put in your own registry):
  podman build -t %[5]s %[1]s
  podman push %[5]s
  sudo bootc switch --apply %[5]s   # on each device
  sudo bootc upgrade --apply   # instead, on one that follows this tag already

With rpm-ostree:
%[6]s
%[7]s`, shellPath(output.Dir), report.Count(len(p.Networks().Networks), "network"), p.Spec().Platform, arch, image,
		ostree, kernelArgSteps(args))
	return err
}

// kernelArgSteps are for the routes that ignore kargs.d. The blueprint cannot carry the arguments instead: it is for a
// commit, for which osbuild refuses or ignores customizations.kernel.append.
func kernelArgSteps(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return fmt.Sprintf(`
Only bootc applies the kernel arguments of [host]. With rpm-ostree, run this once on each device, and reboot:
  sudo %s
Or put them in the blueprint of the disk or installer (not of the commit):
  [customizations.kernel]
  append = %q
With the RPM alone, give the same arguments to the boot loader.
`, kargs.RPMOSTreeCommand(nil, args), strings.Join(args, " "))
}
