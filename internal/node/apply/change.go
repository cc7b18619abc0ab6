// Package apply settles a device's site at boot, and moves a running device from one set of values to another.
package apply

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/boot"
	"github.com/netlayer/netlayer/internal/node/findsite"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/sriov"
	"github.com/netlayer/netlayer/internal/node/uplink"
)

const (
	lockPath = device.RunDir + "/site.lock"
	// unmatchedPath exists while the device may yet find a row. netlayer-site-refresh.service starts on it.
	unmatchedPath = device.RunDir + "/site-unmatched"
)

// machine is a device whose layer is PerSite.
type machine struct {
	// root is / but in a test.
	root           string
	image          findsite.Image
	stdout, stderr io.Writer
}

// open is nil for a layer that is not PerSite.
func open(root string, stdout, stderr io.Writer) (*machine, error) {
	description, err := device.ReadDescription(filepath.Join(root, device.DescriptionPath))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("this system has no netlayer layer: %w", err)
	} else if err != nil {
		return nil, err
	}
	if !description.PerSite {
		fmt.Fprintln(stdout, "this image has no site values, so a site file changes nothing")
		return nil, nil
	}
	image, err := findsite.ReadImage(root)
	if err != nil {
		return nil, err
	}
	return &machine{root, image, stdout, stderr}, nil
}

func (m *machine) path(onDevice string) string { return filepath.Join(m.root, onDevice) }

func (m *machine) has(path string) bool { return host.Exists(m.path(path)) }

func (m *machine) hasSystemd() bool { return m.has("/run/systemd/system") }

func (m *machine) mark(path string, present bool) error {
	if present {
		return host.WriteFile(m.path(path), nil, 0o644)
	}
	return os.RemoveAll(m.path(path))
}

func (m *machine) lock(ctx context.Context) (unlock func(), err error) {
	if unlock, err = host.AwaitLock(ctx, m.path(lockPath)); err != nil && ctx.Err() != nil {
		err = errors.New("another change of the site is still at work, so nothing was changed")
	}
	return unlock, err
}

// current takes a damaged state for none, so that it gets replaced.
func (m *machine) current() (*host.SiteState, error) {
	state, err := host.LoadSiteState(m.root)
	if errors.Is(err, host.ErrSiteDamaged) {
		return host.UnsettledSite(m.root)
	}
	return state, err
}

func (m *machine) siteFile() host.SiteSource {
	source, _ := findsite.ReadFile(m.path(device.SiteFilePath), device.SiteFilePath)
	return source
}

// resolve keeps the generation if the uplinks and the cluster have nothing to follow.
func (m *machine) resolve(current *host.SiteState, credential, file host.SiteSource) (*host.SiteState, error) {
	id, err := findsite.Identify(m.root, current.Site.Identity)
	if err != nil {
		return nil, fmt.Errorf("identify the device: %w", err)
	}
	next, err := m.image.Resolve(id, credential, file)
	if err != nil {
		return nil, err
	}
	next.Generation = current.Generation
	if next.Generation == "" || next.Site.Name != current.Site.Name || !sameJSON(next.Setup, current.Setup) {
		next.Generation = rand.Text()
	}
	return next, nil
}

// sameJSON makes no difference between a value and its copy from the state's file.
func sameJSON[T any](a, b T) bool {
	first, _ := json.Marshal(a) // These are plain data.
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}

// save errs, if it is cut short, towards a refresh that finds nothing to do.
func (m *machine) save(state *host.SiteState) error {
	if mayFindRow(state.Site) {
		if err := m.mark(unmatchedPath, true); err != nil {
			return err
		}
		return state.Save(m.root)
	}
	if err := state.Save(m.root); err != nil {
		return err
	}
	return m.mark(unmatchedPath, false)
}

func mayFindRow(s host.Site) bool { return s.HasTable && s.Name == "" && s.Problem == nil }

// change moves a running device to the next state. From its first step, host.SiteChangingPath holds back pods, and
// has netlayer-site-refresh.service finish the work if this process is killed. The caller has the lock.
func (m *machine) change(ctx context.Context, current, next *host.SiteState) error {
	if next.Generation != current.Generation {
		if err := m.mark(host.SiteChangingPath, true); err != nil {
			return err
		}
	}
	if !sameJSON(current, next) {
		if err := m.save(next); err != nil {
			return err
		}
	}
	if !m.has(host.SiteChangingPath) {
		return nil
	}
	if err := m.mark(device.SyncedPath, false); err != nil {
		return err
	}
	// As at boot, a failure here holds back no pod. The uplinks' own timer tries again.
	var uplinksErr error
	if m.hasLinks() {
		if err := uplink.Converge(ctx, m.root, m.stdout); err != nil {
			uplinksErr = fmt.Errorf("set up the uplinks: %w", err)
		}
	}
	if sriov.Installed(m.root) {
		if err := sriov.Converge(ctx, m.root, m.stdout); err != nil {
			uplinksErr = errors.Join(uplinksErr, fmt.Errorf("set up the pools: %w", err))
		}
	}
	if err := errors.Join(ctx.Err(), m.restartSync(ctx)); err != nil {
		return fmt.Errorf("the change is not finished, and the device will try again by itself: %w", err)
	}
	return errors.Join(uplinksErr, boot.RecordSite(m.root), m.mark(host.SiteChangingPath, false))
}

// restartSync leaves the cluster to a unit that outlasts this process, and any outage of the API.
func (m *machine) restartSync(ctx context.Context) error {
	if !m.hasSystemd() {
		return nil
	}
	cmd := exec.CommandContext(ctx, "systemctl", "restart", "netlayer-sync.service")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("restart netlayer-sync.service: %w: %s", err, bytes.TrimSpace(out))
	}
	return nil
}
