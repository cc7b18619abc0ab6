package device

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"

	"github.com/netlayer/netlayer/internal/testenv"
)

// Bootc deploys as an operator does. An image is a name in a registry, or else starts with its transport and a colon.
type Bootc struct {
	*Shell
	// enforcesPolicy outlasts the deployment that had it, so that the device gets it back with its own image.
	enforcesPolicy bool
}

var transports = []string{"oci", "oci-archive", "dir", "containers-storage", "docker-daemon"}

type bootEntry struct {
	Image struct {
		Image struct {
			Image, Transport string
			// Signature is a string, or an object that names an ostree remote.
			Signature json.RawMessage
		}
	}
}

func (e bootEntry) name() string {
	reference := e.Image.Image
	if slices.Contains(transports, reference.Transport) {
		return reference.Transport + ":" + reference.Image
	}
	return reference.Image
}

// Deployments reads bootc's status.
func (b *Bootc) Deployments() (booted, rollback string, err error) {
	out, err := b.Try("bootc status --format json")
	if err != nil {
		return "", "", err
	}
	var host struct {
		Status struct {
			Booted, Rollback bootEntry
			RollbackQueued   bool
		}
	}
	if err := json.Unmarshal([]byte(out), &host); err != nil {
		return "", "", err
	}
	if host.Status.Booted.name() == "" {
		return "", "", errors.New("bootc knows no booted image, so it cannot switch this device")
	}
	// So it is when the boot loader never tried a new image, which would pass for greenboot's rollback.
	if host.Status.RollbackQueued {
		return "", "", errors.New("the device did not boot its default image, " + host.Status.Rollback.name())
	}
	b.enforcesPolicy = b.enforcesPolicy || string(host.Status.Booted.Image.Image.Signature) == `"containerPolicy"`
	return host.Status.Booted.name(), host.Status.Rollback.name(), nil
}

func (b *Bootc) switchCommand(image string) string {
	command := []string{"bootc", "switch"}
	if b.enforcesPolicy {
		command = append(command, "--enforce-container-sigpolicy")
	}
	if transport, rest, _ := strings.Cut(image, ":"); slices.Contains(transports, transport) {
		command, image = append(command, "--transport", transport), rest
	}
	return shellescape.QuoteCommand(append(command, "--", image))
}

// Switch stages the image, and reboots.
func (b *Bootc) Switch(t *testing.T, image string) {
	t.Helper()
	t.Log(b.Sh(t, b.switchCommand(image)+" 2>&1"))
	b.Reboot(t)
}

// Rollback queues the other deployment, and reboots.
func (b *Bootc) Rollback(t *testing.T) {
	t.Helper()
	t.Log(b.Sh(t, "bootc rollback 2>&1"))
	b.Reboot(t)
}

// Reboot needs no bootc.
func (b *Bootc) Reboot(t *testing.T) {
	t.Helper()
	before, err := b.bootID()
	testenv.Must(t, err)
	// The connection may end before the answer comes.
	if _, err := b.Try("systemctl reboot"); !errors.Is(err, ErrUnreachable) {
		testenv.Must(t, err)
	}
	WaitFor(t, b.timeout, "the device has rebooted", func() error {
		// A connection to the last boot would hang.
		b.Disconnect()
		id, err := b.bootID()
		if err == nil && id == before {
			return errors.New("it has not gone down")
		}
		return err
	})
}
