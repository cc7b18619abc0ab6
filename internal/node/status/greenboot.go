package status

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
)

// GreenbootConfig is the file that both greenboots read.
const GreenbootConfig = "/etc/greenboot/greenboot.conf"

const (
	greenbootCheck = "30-netlayer.sh"
	// flightControlUnit writes the list of disabled checks at each boot.
	flightControlUnit = "flightctl-configure-greenboot.service"
)

func (r *inspection) inspectGreenboot(layer *host.Layer) {
	config, _ := os.ReadFile(layer.Path(GreenbootConfig)) // The file is optional.
	if !slices.Contains(disabledChecks(string(config)), greenbootCheck) {
		return
	}
	const effect = ", so an update that breaks a network is not rolled back"
	message := "greenboot is set to skip netlayer's health check" + effect
	cure := "take " + greenbootCheck + " out of DISABLED_HEALTHCHECKS in " + GreenbootConfig
	mask, _ := os.Readlink(layer.Path("/etc/systemd/system", flightControlUnit))
	if layer.Has("/usr/lib/systemd/system/"+flightControlUnit) && mask != os.DevNull {
		message = "Flight Control has switched netlayer's health check off" + effect
		cure = "run netlayer-node health from a Flight Control hook; or mask " + flightControlUnit + ", and " + cure
	}
	r.add(fault.HealthCheckOff.New(message, cure))
}

// disabledChecks reads the Bash array, which may span lines.
func disabledChecks(config string) (names []string) {
	config = regexp.MustCompile(`(?m)(^|[ \t])#.*`).ReplaceAllString(config, "")
	assignment := regexp.MustCompile(`(?m)^[ \t]*(?:export +)?DISABLED_HEALTHCHECKS *(\+?)= *(?:\(([^)]*)\))?`)
	for _, match := range assignment.FindAllStringSubmatch(config, -1) {
		if appends := match[1] != ""; !appends {
			names = nil
		}
		for name := range strings.FieldsSeq(match[2]) {
			names = append(names, strings.Trim(name, `"'`))
		}
	}
	return names
}
