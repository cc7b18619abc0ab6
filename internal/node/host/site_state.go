package host

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
)

// SiteChangingPath exists from before a new SiteState is written until the uplinks have followed it.
const SiteChangingPath = device.RunDir + "/site-changing"

// SiteState is a device's site with all that follows from it. It is one file, so no reader sees half of a change.
type SiteState struct {
	// Generation is new with each change that the uplinks and the cluster must follow. It is empty until the site
	// is settled.
	Generation string      `json:"generation"`
	Site       Site        `json:"site"`
	Setup      *site.Setup `json:"setup"`
	// Credential and File are as they were read.
	Credential SiteSource `json:"credential"`
	File       SiteSource `json:"file"`
}

// ErrSiteDamaged is about a state that cannot be read back.
var ErrSiteDamaged = errors.New(device.SiteStatePath + " is damaged; run netlayer-node apply")

// SiteSource is the text of a site file.
type SiteSource struct {
	Name string `json:"name"`
	Text []byte `json:"text,omitempty"`
	// Failure says why it could not be read.
	Failure string `json:"failure,omitempty"`
}

// Equal reports whether both say the same.
func (s SiteSource) Equal(other SiteSource) bool {
	return string(s.Text) == string(other.Text) && s.Failure == other.Failure
}

// LoadSiteState reads the state of a layer that is PerSite. Until the site is settled, the state has no values.
// A reader cannot work them out, as its sandbox may hide the credential, and the hostname may be yet to come.
func LoadSiteState(root string) (*SiteState, error) {
	state, path := &SiteState{}, filepath.Join(root, device.SiteStatePath)
	data, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return UnsettledSite(root)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("only root can see the device's site; use sudo: %w", err)
	case err != nil:
		return nil, err
	}
	if err := json.Unmarshal(data, state); err != nil || state.Setup == nil {
		return nil, ErrSiteDamaged
	}
	return state, nil
}

// UnsettledSite is the state of a device that has not looked for its site.
func UnsettledSite(root string) (*SiteState, error) {
	template, err := site.ReadTemplate(filepath.Join(root, device.TemplatePath))
	if err != nil {
		return nil, err
	}
	setup, err := template.Render(nil)
	if err != nil {
		return nil, err
	}
	return &SiteState{Setup: setup, Site: Site{
		HasTable: Exists(filepath.Join(root, device.TablePath)), Values: []SiteValue{}, Waiting: setup.Waiting,
		Problem: &SiteProblem{
			Kind: SiteNotSettled, Message: "netlayer-site.service has not found the device's site yet",
			Cure: "see journalctl -b -u netlayer-site",
		},
	}}, nil
}

// Save replaces the state under root.
func (s *SiteState) Save(root string) error {
	return WriteJSON(filepath.Join(root, device.SiteStatePath), s, 0o600)
}

// ReadDescription reads a layer's description, with the networks and uplinks of the running system's site.
func ReadDescription(path string) (*device.Description, error) {
	description, err := device.ReadDescription(path)
	if err != nil || !description.PerSite {
		return description, err
	}
	state, err := LoadSiteState("/")
	if err != nil {
		return nil, err
	}
	return state.Setup.Describe(description), nil
}
