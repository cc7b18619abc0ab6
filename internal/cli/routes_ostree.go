package cli

import (
	"fmt"
	"net/url"
	"path/filepath"
	"runtime"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/BurntSushi/toml"

	"github.com/netlayer/netlayer/internal/device/kargs"
	"github.com/netlayer/netlayer/internal/lazy"
	"github.com/netlayer/netlayer/pkg/project"
	"github.com/netlayer/netlayer/pkg/rpm"
	"github.com/netlayer/netlayer/pkg/spec"
)

// composerName matches the blueprints that composer takes, and that composer-cli does not take for a flag.
var composerName = lazy.Regexp(`^[\w.][\w.-]*$`)

// ostreeRoute words the commands that make a commit of the blueprint, and a disk or an installer of the commit.
type ostreeRoute struct {
	spec       *spec.Spec
	out        *project.Output
	arch       string
	repoURL    string
	kernelArgs []string
	blueprint  struct{ Name, Distro string }
}

func newOSTreeRoute(s *spec.Spec, out *project.Output, arch string) (*ostreeRoute, error) {
	repo, err := filepath.Abs(out.Repo)
	if err != nil {
		return nil, err
	}
	r := &ostreeRoute{spec: s, out: out, arch: arch, repoURL: (&url.URL{Scheme: "file", Path: repo}).String()}
	if r.kernelArgs, err = s.KernelArgs(arch); err != nil {
		return nil, err
	}
	_, err = toml.DecodeFile(out.Blueprint, &r.blueprint)
	return r, err
}

// imageType gives Fedora's name for one of RHEL's types, if the blueprint is for Fedora.
func (r *ostreeRoute) imageType(kind string) string {
	if strings.HasPrefix(r.blueprint.Distro, "fedora") {
		return "iot-" + kind
	}
	return "edge-" + kind
}

func (r *ostreeRoute) imageBuilder(kind string) string {
	_, arch := archFlags(r.arch)
	return "sudo image-builder build " + r.imageType(kind) + arch
}

func (r *ostreeRoute) commit() string {
	return fmt.Sprintf("%s --blueprint %s --extra-repo %s",
		r.imageBuilder("commit"), shellPath(r.out.Blueprint), shellPath(r.repoURL))
}

func (r *ostreeRoute) steps() string {
	if r.spec.Blueprint == "" {
		return fmt.Sprintf("With rpm-ostree, %s alone would make an image with no Kubernetes.\n"+
			"Set blueprint in the spec to the one that installs %s, and build again for the commands.\n",
			shellPath(r.out.Blueprint), r.spec.Platform)
	}
	var unchecked, disk string
	if r.out.PublicKey != "" {
		unchecked = " (image-builder does not check the signature)"
	}
	// With no ref, all three types take the same one from the distribution.
	from := " --ostree-url https://ostree.example.com/repo"
	if r.blueprint.Distro != "" {
		from = " --distro " + shellescape.Quote(r.blueprint.Distro) + from
	}
	if len(r.kernelArgs) > 0 {
		disk = " --blueprint disk.toml"
	}
	return fmt.Sprintf(`With rpm-ostree, a commit%s:
  %s
%sA disk image or an installer, once you serve that commit:
  %s
  %s
`, unchecked, r.commit(), r.composerSteps(), r.imageBuilder("raw-image")+from+disk, r.imageBuilder("installer")+from)
}

// composerSteps give the source on stdin. As a file, its absolute URL would make the output differ by directory.
func (r *ostreeRoute) composerSteps() string {
	if !composerName().MatchString(r.blueprint.Name) {
		return fmt.Sprintf("For composer-cli, give %s a name of letters, digits, dots and hyphens.\n",
			shellPath(string(r.spec.Blueprint)))
	}
	var machine string
	if r.arch != runtime.GOARCH {
		machine = " on an " + r.arch + " machine"
	}
	trust := "check_gpg=false"
	if r.out.PublicKey != "" {
		trust = fmt.Sprintf(`check_gpg=true check_repogpg=true "gpgkeys=['''$(cat %s)''']" \`+"\n   ",
			shellPath(r.out.PublicKey))
	}
	blueprint := shellPath(r.out.Blueprint)
	// composer-cli splits this argument at spaces and commas.
	if strings.ContainsAny(r.out.Blueprint, " ,") {
		blueprint = "/dev/stdin <" + blueprint
	}
	return fmt.Sprintf(`Or with composer-cli%s, whose service must be able to read %s:
  printf '%%s\n' 'id="%[3]s"' 'name="%[3]s"' 'type="yum-baseurl"' check_ssl=true \
    %s %s | sudo composer-cli sources add /dev/stdin
  sudo composer-cli blueprints push %s
  sudo composer-cli compose start-ostree %s %s
`, machine, shellPath(r.out.Repo), rpm.Name(r.spec.Name), trust, shellescape.Quote(`url="`+r.repoURL+`"`),
		blueprint, r.blueprint.Name, r.imageType("commit"))
}

// kernelArgSteps are for the routes that ignore kargs.d. Of osbuild's types above, only the disk takes
// customizations.kernel.append.
func (r *ostreeRoute) kernelArgSteps() string {
	if len(r.kernelArgs) == 0 {
		return ""
	}
	text := fmt.Sprintf(
		`Only bootc applies the kernel arguments of [host]. With the RPM alone, give them to the boot loader.
With rpm-ostree, run this once on each device, and reboot:
  sudo %s
`,
		kargs.RPMOSTreeCommand(nil, r.kernelArgs),
	)
	if r.spec.Blueprint == "" {
		return text
	}
	return text + fmt.Sprintf(`A disk image has them from the start, with this in disk.toml:
  [customizations.kernel]
  append = %q
`, strings.Join(r.kernelArgs, " "))
}
