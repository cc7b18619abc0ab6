package cli

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/netlayer/netlayer/internal/imageref"
	"github.com/netlayer/netlayer/internal/report"
	"github.com/netlayer/netlayer/pkg/project"
	"github.com/netlayer/netlayer/pkg/rpm"
	"github.com/netlayer/netlayer/pkg/spec"
)

// printRoutes tells how a build's output reaches devices, by the routes that its spec can take. The last line is
// the command to run next.
func printRoutes(cmd *cobra.Command, flags *projectFlags, p *project.Project, out *project.Output, arch string) error {
	s := p.Spec()
	ostree, err := newOSTreeRoute(s, out, arch)
	if err != nil {
		return err
	}
	image := "registry.example.com/" + s.Name + ":" + cmp.Or(s.Version, "latest")
	var bootc, next string
	switch {
	case s.Base != "":
		bootc = bootcSteps(image, out.Dir, arch)
		next = "Next, with your own registry:\n  " + again(cmd, flags, "publish", "output", "sign-") + " " + image
	case s.Blueprint != "":
		next = "Next, make the commit:\n  " + ostree.commit()
	default:
		next = fmt.Sprintf("Next, set base in %s for bootc, or blueprint for rpm-ostree, and build again:\n  %s",
			shellPath(s.File), again(cmd, flags, "build"))
	}
	paragraphs := []string{
		fmt.Sprintf("Wrote %s: %s for %s on %s.\n",
			shellPath(out.Dir), report.Count(len(p.Networks().Networks), "network"), s.Platform, arch),
		bootc, ostree.steps(), rpmSteps(s, out), ostree.kernelArgSteps(),
		"To see the networks work with no device: " + again(cmd, flags, "try", "output", "sign-", "arch", "locked") +
			"\n" + next + "\n",
	}
	paragraphs = slices.DeleteFunc(paragraphs, func(text string) bool { return text == "" })
	_, err = io.WriteString(cmd.OutOrStdout(), strings.Join(paragraphs, "\n"))
	return err
}

// again is a netlayer command with the flags that cmd was given, but for those that begin with one of except.
func again(cmd *cobra.Command, flags *projectFlags, command string, except ...string) string {
	words := []string{"netlayer", command}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		name, value := "--"+flag.Name, flag.Value.String()
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand
		}
		if flag.Name == "bundle" {
			value = *flags.Bundle
		}
		switch {
		case slices.ContainsFunc(except, func(prefix string) bool { return strings.HasPrefix(flag.Name, prefix) }):
		case flag.NoOptDefVal == "":
			words = append(words, name, value)
		case value == flag.NoOptDefVal:
			words = append(words, name)
		default:
			words = append(words, name+"="+value)
		}
	})
	return shellescape.QuoteCommand(words)
}

// bootcSteps name the image by one tag throughout, since a disk takes its updates from the name it was built from.
func bootcSteps(image, dir, arch string) string {
	podmanArch, builderArch := archFlags(arch)
	return fmt.Sprintf(`With bootc, under the tag that devices will pull:
  podman build -t %[1]s %[2]s   # and push it; or publish, as below
  sudo bootc switch --apply %[1]s   # on each device; later, bootc upgrade
A disk image, or an installer from your own image of Anaconda:
  sudo podman pull%[3]s %[1]s
  sudo image-builder build qcow2%[4]s --bootc-ref %[1]s
  sudo image-builder build bootc-installer%[4]s --bootc-ref localhost/anaconda \
    --bootc-installer-payload-ref %[1]s
`, image, shellPath(dir), podmanArch, builderArch)
}

// archFlags are empty for this machine's architecture, which is both programs' default.
func archFlags(arch string) (podman, imageBuilder string) {
	if arch == runtime.GOARCH {
		return "", ""
	}
	return " --arch " + arch, " --arch " + rpm.Arch(arch)
}

// rpmSteps are shown where the RPM is likely to be what the user came for.
func rpmSteps(s *spec.Spec, out *project.Output) string {
	const heading = "With the RPM alone, on a node with a writable /usr:\n"
	switch {
	case out.PublicKey != "":
		return fmt.Sprintf(heading+"  sudo rpm --import %s\n  sudo dnf install --setopt localpkg_gpgcheck=1 %s\n",
			shellPath(out.PublicKey), shellPath(out.RPM))
	case s.Base == "" && s.Blueprint == "":
		return heading + "  sudo dnf install " + shellPath(out.RPM) + "\n"
	}
	return ""
}

// publishedSteps are for an image in a registry, and empty for any other.
func publishedSteps(destination string, architectures []string, isSigned bool) string {
	transport, name := imageref.SplitTransport(destination)
	if transport != imageref.Registry {
		return ""
	}
	var podmanArch, builderArch, enforce, firstSwitch string
	if len(architectures) == 1 {
		podmanArch, builderArch = archFlags(architectures[0])
	}
	if isSigned {
		enforce = " --enforce-container-sigpolicy"
		// bootc judges by the booted system's policy, and refuses to enforce one that accepts anything.
		firstSwitch = "\n  (until the device has booted with your policy.json, leave out" + enforce + ")"
	}
	return fmt.Sprintf(`On each device: sudo bootc switch --apply%[4]s %[1]s%[5]s
For a disk image: sudo podman pull%[2]s %[1]s && sudo image-builder build qcow2%[3]s --bootc-ref %[1]s
`, shellescape.Quote(name), podmanArch, builderArch, enforce, firstSwitch)
}
