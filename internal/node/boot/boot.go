// Package boot makes a soft reboot as good as a full one, or says that it is not.
// systemd's soft reboot ends every process, but keeps /run, the links and the kernel's boot ID, clock and arguments.
package boot

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/command"
	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/sriov"
	"github.com/netlayer/netlayer/internal/node/uplink"
)

const recordPath = device.RunDir + "/boot.json"

// record is what one image leaves for the next, which may be of another release.
type record struct {
	// SoftReboot is the kernel's uptime at the last soft reboot, and zero if there has been none.
	SoftReboot time.Duration `json:"softReboot,omitempty"`
	// Setups are those of every image since the kernel started.
	Setups []setup `json:"setups"`
	// Site is set once the site of a layer that is PerSite is settled.
	Site *siteRecord `json:"site,omitempty"`
}

// Command is netlayer-node boot.
func Command(ctx context.Context, args []string, stdout, _ io.Writer) error {
	if err := command.Parse(flag.NewFlagSet("boot", flag.ContinueOnError), args, stdout); err != nil {
		return err
	}
	layer, err := loadWithoutSite("/")
	if err != nil {
		return err
	}
	// systemd also starts a newly installed unit on a running system, whose pods need their state.
	state, err := askSystemd(ctx, "--property=ActiveState", "sysinit.target")
	if err != nil {
		return fmt.Errorf("ask systemd whether it is booting: %w", err)
	}
	if state == "active" {
		fmt.Fprintln(stdout, "the system has booted already, so nothing is changed")
		return nil
	}
	// This tells of a soft reboot from an image without the layer, from systemd 256 on.
	count, _ := askSystemd(ctx, "--property=SoftRebootsCount")
	return begin(layer, count != "" && count != "0", stdout)
}

func askSystemd(ctx context.Context, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, "systemctl", append([]string{"show", "--value"}, args...)...).Output()
	return strings.TrimSpace(string(out)), err
}

// begin drops the state of the pods that ended with a soft reboot, as a full one would.
func begin(layer *host.Layer, soft bool, log io.Writer) error {
	dir := layer.Path(device.RunDir)
	entries, _ := os.ReadDir(dir) // A full reboot leaves nothing.
	r, err := read(layer)
	if err != nil && len(entries) > 0 {
		r.Setups = []setup{unknownSetup}
	}
	var errs []error
	if soft || len(entries) > 0 {
		fmt.Fprintln(log, "this is a soft reboot, so the state of the earlier pods is dropped")
		r.SoftReboot = time.Since(host.BootTime())
		errs = append(errs, uplink.RestoreNames(dir), sriov.EndClaims(layer.Root))
	}
	lasting := []string{uplink.RecordsFile, uplink.LedgerFile, filepath.Base(sriov.VFDir), filepath.Base(recordPath)}
	for _, entry := range entries {
		if name := entry.Name(); !slices.Contains(lasting, name) {
			errs = append(errs, os.RemoveAll(filepath.Join(dir, name)))
		}
	}
	// What an earlier image never came to set up is not in the way.
	r.Setups, r.Site = slices.DeleteFunc(r.Setups, func(s setup) bool { return !s.exists(layer) }), nil
	// No one is left to remove what was kept for the earlier pods.
	if !uplink.Installed(layer.Root) && len(uplink.Kept(dir)) > 0 {
		r.add(keptSetup)
	}
	if !layer.PerSite {
		r.add(setupsOf(layer)...)
	}
	return errors.Join(append(errs, r.write(layer))...)
}

func (r *record) add(setups ...setup) {
	for _, s := range setups {
		if !slices.Contains(r.Setups, s) {
			r.Setups = append(r.Setups, s)
		}
	}
}

func (r *record) write(layer *host.Layer) error {
	return host.WriteJSON(layer.Path(recordPath), r, 0o644)
}

func read(layer *host.Layer) (r record, err error) {
	text, err := os.ReadFile(layer.Path(recordPath))
	if err == nil {
		err = json.Unmarshal(text, &r)
	}
	return r, err
}

// Time is when this image started, by the clock as it is now, and whether it did so by a soft reboot.
func Time(layer *host.Layer) (started time.Time, soft bool) {
	r, _ := read(layer) // There is none before the first boot with the layer.
	return host.BootTime().Add(r.SoftReboot), r.SoftReboot != 0
}

// Faults names what an earlier image has left in the kernel and this one does not want.
func Faults(layer *host.Layer) []fault.Fault {
	r, _ := read(layer)
	if r.SoftReboot == 0 {
		return nil
	}
	wanted, earlier := setupsOf(layer), r.Setups
	if r.Site != nil {
		earlier = r.Site.Left
	} else if layer.PerSite {
		return nil // It is not known yet what this image wants.
	}
	var left []string
	for _, s := range earlier {
		if s.hinders(wanted) && !slices.Contains(left, s.String()) {
			left = append(left, s.String())
		}
	}
	if len(left) == 0 {
		return nil
	}
	return []fault.Fault{fault.RebootNeeded.New(
		"a soft reboot has kept an earlier image's "+strings.Join(left, ", "),
		"run systemctl reboot, which greenboot does by itself",
	)}
}
