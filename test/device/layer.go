package device

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	baked "github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/testenv"
)

// HealthCheck runs the layer's greenboot check as greenboot does.
const HealthCheck = "bash -C /usr/lib/greenboot/check/required.d/30-netlayer.sh"

// layer is what the booted image gives this device.
type layer struct {
	baked.Description
	nads []baked.Object
	site string
}

// sameSite says that both layers mark their NADs with the same site, or neither marks them.
func (l layer) sameSite(other layer) bool { return l.PerSite == other.PerSite && l.site == other.site }

func (s *Shell) readLayer(t *testing.T) (l layer) {
	t.Helper()
	out, err := s.Try("cat " + baked.DescriptionPath + " " + baked.ObjectsPath)
	if err != nil {
		t.Fatalf("the device runs no layer of netlayer's: %v", err)
	}
	var objects baked.ObjectList
	decoder := json.NewDecoder(strings.NewReader(out))
	testenv.Must(t, errors.Join(decoder.Decode(&l.Description), decoder.Decode(&objects)))
	if l.PerSite {
		// The image's files hold only the defaults. SSH may answer before the device has looked for its site.
		var state struct {
			Setup site.Setup
			Site  struct{ Name string }
		}
		out := s.WaitForScript(t, "the device has looked for its site", "cat "+baked.SiteStatePath)
		testenv.Must(t, json.Unmarshal([]byte(out), &state))
		l.Description, objects = *state.Setup.Describe(&l.Description), state.Setup.Objects
		l.site = state.Site.Name
	}
	for _, object := range objects.Items {
		if object.Kind == baked.KindNAD {
			l.nads = append(l.nads, object)
		}
	}
	return l
}

func (l layer) networks() (networks []network) {
	for _, nad := range l.nads {
		n := readNetwork(nad, l.Pools...)
		if !l.Allows(Namespace, nad.Metadata.Namespace, false) {
			n.untestable = "its namespace is isolated from the suite's, so only netlayer-node selftest tries it"
		}
		networks = append(networks, n)
	}
	return networks
}

// status has the keys of netlayer-node's report that the scenarios read.
type status struct {
	Server  bool
	Dropped []struct{ Network string }
}

// wantStatus fails if netlayer-node finds an error.
func (s *Shell) wantStatus(t *testing.T) (report status) {
	t.Helper()
	testenv.Must(t, json.Unmarshal([]byte(s.Sh(t, "netlayer-node status --format json")), &report))
	return report
}
