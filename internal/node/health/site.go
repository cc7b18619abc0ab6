package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/findsite"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/status"
)

// witness is what the cluster can tell of earlier boots. The zero value is a cluster that cannot tell.
type witness struct {
	known bool
	past  history
	// id is this deployment's.
	id string
}

// judgeSite fails an update that has cost the device its row, its values or a network.
// It also returns what the device had, which is nil if no update is on trial.
func (c *check) judgeSite(ctx context.Context, w witness) (*previous, []fault.Fault, error) {
	for logged := false; ; logged = true {
		if err := c.reload(); err != nil || c.site == nil || c.site.Generation == "" {
			return nil, nil, err
		}
		before := c.findPrevious(w)
		loss := before.loss(c.site)
		if loss == "" {
			return before, nil, nil
		}
		// The device keeps looking for its row, and DHCP may be slow.
		s := c.site.Site
		if !s.HasTable || s.InTable || s.Problem != nil || !isNameless(s) || before.Row != "" ||
			time.Now().After(c.deadline) {
			return before, []fault.Fault{fault.SiteLost.New("with this update, "+loss,
				"correct the table or the site file; netlayer diff shows what the update changes")}, nil
		}
		if !logged {
			fmt.Fprintln(c.log, "waiting: the device has no hostname")
		}
		if err := c.sleep(ctx, 5*time.Second); err != nil {
			return nil, nil, err
		}
	}
}

// judgeIdleSite is for a node that waits for no cluster. greenboot starts before the network is online, and so before
// the site is settled.
func (c *check) judgeIdleSite(ctx context.Context) ([]fault.Fault, error) {
	start := time.Now()
	c.deadline = start.Add(c.timeout)
	for logged := false; c.layer.PerSite && c.layer.Generation == ""; logged = true {
		problem := c.layer.Site.Problem
		if !time.Now().Before(c.deadline) {
			return []fault.Fault{fault.SiteUnsettled.New(problem.Message, problem.Cure)}, nil
		}
		if !logged {
			fmt.Fprintf(c.log, "waiting: %s\n", problem.Message)
		}
		if err := cmp.Or(c.sleep(ctx, backoff(start)), c.reload()); err != nil {
			return nil, err
		}
	}
	_, lost, err := c.judgeSite(ctx, witness{})
	return lost, err
}

func isNameless(s host.Site) bool {
	short, _, _ := strings.Cut(s.Identity.Hostname, ".")
	return short == "" || short == "localhost" || short == "(none)"
}

// findPrevious asks the deployment that a rollback would boot, and where that cannot be read, the history.
func (c *check) findPrevious(w witness) *previous {
	if w.past.index(w.id) >= 0 {
		return nil
	}
	dir, onOstree := rollbackDir(c.layer)
	if dir != "" {
		before, err := c.readPrevious(dir, w.known)
		if err == nil {
			return before
		}
		fmt.Fprintf(c.log, "the previous deployment cannot be read: %v\n", err)
	} else if onOstree {
		return nil
	}
	switch {
	case len(w.past) == 0:
		return nil
	case w.past[0].Site == nil:
		return &previous{standing: standing{Up: w.past[0].Passed}}
	case w.past[0].Site.holdsFor(c.site):
		return &previous{standing: *w.past[0].Site}
	}
	return nil
}

// readPrevious works out what the deployment in dir would give the device, with this boot's identity and site file.
// Unless this deployment is known never to have been healthy, it may have lost its values by an edit or by DHCP.
// Then only an image with values that has had the same file can show that the update is the cause.
func (c *check) readPrevious(dir string, neverHealthy bool) (*previous, error) {
	description, err := device.ReadDescription(filepath.Join(dir, device.DescriptionPath))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if !description.PerSite {
		layer, err := host.LoadLayer(dir)
		if err != nil || !neverHealthy {
			return nil, err
		}
		return &previous{standing{Up: idsOf(layer.Networks)}, layer}, nil
	}
	// A rollback returns to that deployment's /etc, which matters if the file is the image's, as in /usr/etc.
	file, own := c.site.File, status.SiteFileIn(dir)
	if file.Equal(status.SiteFileIn(c.layer.Path("/usr"))) && own.Equal(status.SiteFileIn(filepath.Join(dir, "usr"))) {
		file = own
	}
	if !neverHealthy && !file.Equal(own) {
		return nil, nil
	}
	image, err := findsite.ReadImage(dir)
	if err != nil {
		return nil, err
	}
	state, err := image.Resolve(c.site.Site.Identity, c.site.Credential, file)
	if err != nil {
		return nil, err
	}
	return &previous{standing: *standingOf(state)}, nil
}

// reload follows an apply, or a row that the device has found since health began.
func (c *check) reload() error {
	if !c.layer.PerSite {
		return nil
	}
	layer, err := host.LoadLayer(c.layer.Root)
	if err != nil {
		return err
	}
	state, err := host.LoadSiteState(c.layer.Root)
	if err != nil {
		return err
	}
	if state.Generation != layer.Generation {
		return c.reload()
	}
	c.layer, c.site = layer, state
	return nil
}
