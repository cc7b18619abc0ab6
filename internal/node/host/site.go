package host

import "github.com/netlayer/netlayer/internal/device/site"

// Site is what a device has worked out about its place in the fleet. It holds until the next boot or apply.
type Site struct {
	// Name is empty for a device that has no row and no file that names a site.
	Name string `json:"name,omitempty"`
	// NamedBy says how it knows, as in "hostname edge-1" or "/etc/netlayer/site.toml:1".
	NamedBy string `json:"namedBy,omitempty"`
	// HasTable says that the image holds a table, and InTable that the site is in it.
	HasTable bool `json:"hasTable"`
	InTable  bool `json:"inTable"`
	// Identity is what was looked for in the table.
	Identity site.Identity `json:"identity"`
	// Values are sorted by name.
	Values []SiteValue `json:"values"`
	// Waiting are the networks that lack a value. Pods that ask for one wait.
	Waiting []site.Waiting `json:"waiting,omitempty"`
	// Problem, if set, has left the device with no values at all, as the defaults would be a guess.
	Problem *SiteProblem `json:"problem,omitempty"`
	// Warnings are about names in the site file that this image does not know. Each starts with its file and line.
	Warnings []string `json:"warnings,omitempty"`
}

// SiteValue is one value, and where it came from.
type SiteValue struct {
	Name string `json:"name"`
	Text string `json:"value"`
	// From is FromDefault, FromTable, or the file and line.
	From string `json:"from"`
}

// The sources of a value that are in the image.
const (
	FromDefault = "default"
	FromTable   = "table"
)

// SiteProblem is why a device cannot tell its values.
type SiteProblem struct {
	Kind    SiteProblemKind `json:"kind"`
	Message string          `json:"message"`
	Cure    string          `json:"cure"`
}

// SiteProblemKind tells the problems apart.
type SiteProblemKind string

// The kinds of SiteProblem.
const (
	BadSiteFile SiteProblemKind = "bad-file"
	UnknownSite SiteProblemKind = "unknown-site"
	SeveralRows SiteProblemKind = "several-rows"
	// SiteNotSettled lasts until netlayer-site.service has run.
	SiteNotSettled SiteProblemKind = "not-settled"
)
