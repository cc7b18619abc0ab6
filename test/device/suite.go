package device

import (
	"cmp"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

// Images are the OS images that the device switches between. A scenario that lacks one skips.
type Images struct {
	// Base has no layer, and Previous has the one that the fleet runs.
	Base, Previous string
	// Current is the one under test. With none, the suite tests what the device runs, and switches to no other.
	Current string
	// Broken has a layer that must fail the health check.
	Broken string
}

// Deployer changes what the device boots. Each action returns once SSH answers in a later boot.
type Deployer interface {
	// Deployments names the booted image, and the one that a rollback leads to.
	Deployments() (booted, rollback string, err error)
	Switch(t *testing.T, image string)
	Rollback(t *testing.T)
	Reboot(t *testing.T)
}

// Suite is one device under test.
type Suite struct {
	*Pods
	Deployer Deployer
	Images   Images
	// Network is the namespace/name of the Witness's network. With none, the suite picks one.
	Network string
	// Disrupt allows what the device's own pods would notice.
	Disrupt bool
}

// Scenario brings the device to the image that it starts from, so it also runs alone.
type Scenario struct {
	Name string
	run  func(*Suite, *testing.T)
	// disrupts says that it needs Disrupt, and image names the flag of a further image that it needs.
	disrupts bool
	image    string
}

// Scenarios are in the order that takes the fewest boots.
var Scenarios = []Scenario{
	{Name: "Add", run: (*Suite).add, disrupts: true, image: "base"},
	{Name: "Update", run: (*Suite).update, disrupts: true, image: "previous"},
	{Name: "Health", run: (*Suite).health},
	{Name: "Networks", run: (*Suite).networks},
	{Name: "RuntimeRestart", run: (*Suite).runtimeRestart, disrupts: true},
	{Name: "Reboot", run: (*Suite).reboot, disrupts: true},
	{Name: "Rollback", run: (*Suite).rollback, disrupts: true, image: "previous"},
	{Name: "BrokenLayer", run: (*Suite).brokenLayer, disrupts: true, image: "broken"},
	{Name: "Remove", run: (*Suite).remove, disrupts: true, image: "base"},
}

// Play runs a scenario, or skips and names what it needs.
func (s *Suite) Play(t *testing.T, scenario Scenario) {
	if flag := s.missingFlag(scenario); flag != "" {
		t.Skip("needs -" + flag)
	}
	scenario.run(s, t)
}

func (s *Suite) missingFlag(scenario Scenario) string {
	images := map[string]string{"base": s.Images.Base, "previous": s.Images.Previous, "broken": s.Images.Broken}
	switch {
	case scenario.disrupts && !s.Disrupt:
		return "disrupt"
	case images[scenario.image] == "":
		return scenario.image
	}
	return ""
}

func (s *Suite) deployments(t *testing.T) (booted, rollback string) {
	t.Helper()
	booted, rollback, err := s.Deployer.Deployments()
	testenv.Must(t, err)
	return booted, rollback
}

func (s *Suite) wantBooted(t *testing.T, image string) {
	t.Helper()
	if image == "" {
		return
	}
	if booted, _ := s.deployments(t); booted != image {
		t.Fatalf("the device runs %s, not %s; see journalctl -b -1 -u greenboot-healthcheck", booted, image)
	}
}

// ensureImage switches to an image, unless the device runs it.
func (s *Suite) ensureImage(t *testing.T, image string) {
	t.Helper()
	if image == "" {
		return
	}
	switch booted, _ := s.deployments(t); {
	case booted == image:
	case !s.Disrupt:
		t.Fatalf("the device runs %s, and the switch to %s needs -disrupt", booted, image)
	default:
		s.Deployer.Switch(t, image)
		s.waitForGreenboot(t)
		s.wantBooted(t, image)
	}
}

// firstLayer is the image to which Add leads and Rollback returns, so that the scenarios between need no extra boot.
func (s *Suite) firstLayer() string { return cmp.Or(s.Images.Previous, s.Images.Current) }

// ensureLayer leaves the device on whichever layer it runs.
func (s *Suite) ensureLayer(t *testing.T) (image string) {
	t.Helper()
	if booted, _ := s.deployments(t); booted == s.firstLayer() {
		return booted
	}
	s.ensureImage(t, s.Images.Current)
	return s.Images.Current
}
