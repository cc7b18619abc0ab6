package device

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	baked "github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/testenv"
)

// settings are the command line of a run on a real device.
type settings struct {
	destination, sshConfig, kubeconfig string
	podImage, network                  string
	images                             Images
	disrupt                            bool
	wait                               time.Duration
}

func (s *settings) declare(flags *flag.FlagSet) {
	flags.StringVar(&s.destination, "ssh", "", "the device's SSH `destination`, as root or a user with sudo")
	flags.StringVar(&s.sshConfig, "ssh-config", "", "a `file` to read in place of ~/.ssh/config")
	flags.StringVar(&s.kubeconfig, "kubeconfig", "", "an administrator's kubeconfig `file` for the device's cluster")
	flags.StringVar(&s.podImage, "pod-image", "", "an `image` whose own command keeps running, for any user")
	flags.StringVar(&s.network, "network", "", "the `[namespace/]name` of the network to watch over restarts")
	flags.StringVar(&s.images.Current, "image", "", "the OS `image` under test (default: the booted one)")
	flags.StringVar(&s.images.Previous, "previous", "", "the OS `image` that the fleet runs, with a layer")
	flags.StringVar(&s.images.Base, "base", "", "an OS `image` with no layer")
	flags.StringVar(&s.images.Broken, "broken", "", "an OS `image` whose layer must fail the health check")
	flags.BoolVar(&s.disrupt, "disrupt", false, "allow restarts, reboots and switches of the image")
	flags.DurationVar(&s.wait, "wait", 15*time.Minute, "how long one download, boot or pod may take")
}

func (s *settings) check() error {
	var faults []error
	for name, value := range map[string]string{
		"ssh": s.destination, "kubeconfig": s.kubeconfig, "pod-image": s.podImage,
	} {
		if value == "" {
			faults = append(faults, fmt.Errorf("-%s is required; see docs/canary.md", name))
		}
	}
	for _, file := range []string{s.kubeconfig, s.sshConfig} {
		if file != "" && !filepath.IsAbs(file) {
			faults = append(faults, fmt.Errorf("give %s as an absolute path, since go test changes directory", file))
		}
	}
	return errors.Join(faults...)
}

// checkDistinct guards against a switch that bootc would take for no change.
func (i Images) checkDistinct() error {
	names := slices.DeleteFunc([]string{i.Base, i.Previous, i.Current, i.Broken},
		func(name string) bool { return name == "" })
	for n, name := range names {
		if slices.Contains(names[:n], name) {
			return fmt.Errorf("%s stands for two of -base, -previous, -image and -broken; give each a tag of its own",
				name)
		}
	}
	return nil
}

// connect fails at once for a device or a cluster that does not answer, where the scenarios would wait for it.
func (s *settings) connect(t *testing.T) (*Suite, *Bootc) {
	t.Helper()
	testenv.Must(t, s.check())
	ssh := []string{"ssh"}
	if s.sshConfig != "" {
		ssh = append(ssh, "-F", s.sshConfig)
	}
	shell := NewShell(t, ssh, s.destination, s.wait)
	shell.Sh(t, `for tool in ip nsenter ping sysctl; do
		command -v $tool || { echo "the device needs $tool" >&2; exit 1; }; done`)
	cluster := NewCluster(t, []string{"kubectl", "--kubeconfig", s.kubeconfig}, s.wait)
	if _, _, err := cluster.Try(http.MethodGet, nodesPath, ""); err != nil {
		t.Fatalf("-kubeconfig: %v", err)
	}
	bootc := &Bootc{Shell: shell}
	suite := &Suite{Pods: NewPods(shell, cluster, s.podImage), Deployer: bootc, Images: s.images, Disrupt: s.disrupt}
	if suite.Network = s.network; s.network != "" && !strings.Contains(s.network, "/") {
		suite.Network = path.Join(baked.DefaultNamespace, s.network)
	}
	testenv.Must(t, suite.findNode(t))
	return suite, bootc
}

// run plays the scenarios, and then gives the device its own image back.
func (s *settings) run(t *testing.T) {
	suite, bootc := s.connect(t)
	own := ""
	if s.images != (Images{}) {
		own, _ = suite.deployments(t)
		suite.Images.Current = cmp.Or(s.images.Current, own)
		testenv.Must(t, suite.Images.checkDistinct())
	}
	suite.deleteAllPods(t)
	for _, scenario := range Scenarios {
		// After a failure the device's state is unknown.
		if !t.Run(scenario.Name, func(t *testing.T) { suite.Play(t, scenario) }) {
			suite.LogState(t)
			t.Logf("All is left as it is. To clear the pods: kubectl delete namespace %s", Namespace)
			if own != "" {
				t.Logf("To return to the device's own image: %s, and reboot", bootc.switchCommand(own))
			}
			return
		}
	}
	suite.deleteAllPods(t)
	suite.Cluster.Delete(t, namespacePath)
	suite.ensureImage(t, own)
}

// deleteAllPods includes those of a run that failed or was interrupted.
func (p *Pods) deleteAllPods(t *testing.T) {
	t.Helper()
	var names []string
	for id := range p.Cluster.List(t, PodsPath) {
		names = append(names, path.Base(id))
	}
	if len(names) > 0 {
		p.DeletePods(t, names...)
	}
}
