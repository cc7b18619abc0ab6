package host

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
)

// SiteTitle names a site in a sentence.
func SiteTitle(name string) string {
	if name == "" {
		return "no site"
	}
	return "the site " + name
}

// MayName reports whether a network's namespace/name is id, or could be once each ${name} in it has a value.
func MayName(network, id string) bool {
	// No object's name holds a character that is special in a pattern.
	matches, _ := path.Match(site.Expand(network, func(string) (string, bool) { return "*", true }), id)
	return matches
}

// Waits finds the waiting network that a namespace/name stands for, or may stand for.
func (l *Layer) Waits(id string) (waiting site.Waiting, found bool) {
	if _, ready := l.NAD(id); ready || l.Site == nil {
		return waiting, false
	}
	for _, w := range l.Site.Waiting {
		if w.Network == id || !found && MayName(w.Network, id) {
			waiting, found = w, true
		}
	}
	return waiting, found
}

// WhyWaiting gives the reason and the cure.
func (s *Site) WhyWaiting(w site.Waiting) string {
	if s.Problem != nil {
		return "the device has no values: " + s.Problem.Message + "; " + s.Problem.Cure
	}
	lacks, cure := "it has no value for "+strings.Join(w.Missing, ", "), "set it under [values]"
	switch {
	case s.Name == "" && s.HasTable:
		lacks += fmt.Sprintf(", as the device %s has no row in the site table", s.Identity.Hostname)
		cure = "add the row, or name the site or " + cure
	case slices.Contains(w.Missing, site.NameValue):
		cure = "name the site"
	}
	return fmt.Sprintf("%s; %s in %s and run netlayer-node apply", lacks, cure, device.SiteFilePath)
}
