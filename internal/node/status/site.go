package status

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/node/findsite"
	"github.com/netlayer/netlayer/internal/node/host"
)

const (
	reapply     = "run netlayer-node apply"
	cureOfNoRow = "add the device to the table; or name its site in " + device.SiteFilePath + ", and " + reapply
)

// Site is the device's place in the fleet.
type Site struct {
	host.Site
	// Servers are the other servers whose site this node can see.
	Servers []Server `json:"servers"`
}

func (r *inspection) inspectSite(layer *host.Layer) {
	if layer.Site == nil {
		return
	}
	r.Site = &Site{Site: *layer.Site, Servers: []Server{}}
	if layer.Generation == "" {
		r.add(fault.SiteUnsettled.New(layer.Site.Problem.Message, layer.Site.Problem.Cure))
		return
	}
	r.add(siteFaults(layer.Site)...)
	state, err := host.LoadSiteState(layer.Root)
	if r.addIncomplete(err); err == nil && !state.File.Equal(SiteFileIn(layer.Root)) {
		r.add(changedFileFault(layer, state))
	}
	if path := fileLeftBehind(layer); path != "" {
		r.add(fault.SiteFileRolledBack.New(
			"a rollback has brought back an earlier /etc, so the device may have an earlier site's values; "+
				"the deployment that it left has another site file, or none, at "+path,
			"make "+device.SiteFilePath+" the same, or touch it to keep it; then "+reapply,
		))
	}
}

// changedFileFault tries the file, since one that apply has refused stays in place until a boot takes it up.
func changedFileFault(layer *host.Layer, state *host.SiteState) fault.Fault {
	const changed = device.SiteFilePath + " has changed since the device took it up, so the next boot "
	// The running site came from the same image, so only the file can be at fault.
	if image, err := findsite.ReadImage(layer.Root); err == nil {
		next, err := image.Resolve(state.Site.Identity, state.Credential, SiteFileIn(layer.Root))
		if err == nil && next.Site.Problem != nil {
			problem := next.Site.Problem
			return fault.SiteFileChanged.New(changed+"will have no values: "+problem.Message, problem.Cure)
		}
	}
	return fault.SiteFileChanged.New(changed+"may give other values", reapply)
}

// fileLeftBehind is the path of the site file in a deployment that the device has returned from, if someone changed
// it there and has not seen to this deployment's since.
func fileLeftBehind(layer *host.Layer) string {
	dirs, own := layer.Deployments()
	if own < 0 {
		return ""
	}
	ours, written := SiteFileIn(layer.Root), host.ModTime(layer.Path(device.SiteFilePath))
	for _, dir := range dirs {
		deployed, theirs, path := host.DeployedAt(dir), SiteFileIn(dir), filepath.Join(dir, device.SiteFilePath)
		switch {
		case !deployed.After(host.DeployedAt(dirs[own])) || theirs.Equal(ours):
		case written.After(deployed) && written.After(host.ModTime(path)):
		case ours.Equal(SiteFileIn(layer.Path("/usr"))) && theirs.Equal(SiteFileIn(filepath.Join(dir, "usr"))):
			// Each file came with its image.
		default:
			return path
		}
	}
	return ""
}

// SiteFileIn reads the site file under root.
func SiteFileIn(root string) host.SiteSource {
	source, _ := findsite.ReadFile(filepath.Join(root, device.SiteFilePath), device.SiteFilePath)
	return source
}

func siteFaults(s *host.Site) (faults []fault.Fault) {
	switch {
	case s.Problem != nil:
		faults = append(faults, kindOf(s.Problem).New(s.Problem.Message, s.Problem.Cure))
	case s.HasTable && !s.InTable:
		faults = append(faults, fault.NoRow.New("no row of the table has "+DescribeIdentity(s.Identity), cureOfNoRow))
	}
	for _, waiting := range s.Waiting {
		message := "pods that ask for it wait, as the device has no value for " + strings.Join(waiting.Missing, ", ")
		faults = append(faults, fault.NetworkWaiting.New(message, CureOfWaiting(s, waiting)).On(waiting.Network))
	}
	for _, warning := range s.Warnings {
		faults = append(faults, fault.SiteFileUnknownName.New(warning,
			"if the name is not meant for another image, correct it and "+reapply))
	}
	return faults
}

func kindOf(problem *host.SiteProblem) fault.Kind {
	switch problem.Kind {
	case host.UnknownSite:
		return fault.SiteUnknown
	case host.SeveralRows:
		return fault.SeveralRows
	}
	return fault.SiteFileBad
}

// CureOfWaiting says how the device can get the values that it lacks.
func CureOfWaiting(s *host.Site, waiting site.Waiting) string {
	inFile := "give the value under [values] in " + device.SiteFilePath + ", and " + reapply
	switch {
	case s.Problem != nil:
		return s.Problem.Cure
	case slices.Contains(waiting.Missing, site.NameValue) && !s.HasTable:
		return "name the site in " + device.SiteFilePath + ", and " + reapply
	case slices.Contains(waiting.Missing, site.NameValue):
		return cureOfNoRow
	case s.InTable:
		return "fill in the site's cell of the table; or " + inFile
	case s.HasTable:
		return "give the device a row; or " + inFile
	}
	return inFile
}

// DescribeIdentity lists what a row may name a device by.
func DescribeIdentity(id site.Identity) string {
	list := func(texts ...string) string { return cmp.Or(printable(strings.Join(texts, ", ")), "(none)") }
	return fmt.Sprintf("hostname %s; serial %s; or MAC %s", list(id.Hostname), list(id.Serials...), list(id.MACs...))
}

// writeText continues the head of the report, and adds a table of values and one of the networks that wait.
func (s *Site) writeText(table io.Writer) {
	fmt.Fprintf(table, "Site:\t%s\n", s.summary())
	for _, server := range s.Servers {
		fmt.Fprintf(table, "Server:\t%s\n", s.describe(server))
	}
	if len(s.Values) > 0 {
		fmt.Fprintln(table, "\nNAME\tVALUE\tFROM")
	}
	for _, value := range s.Values {
		fmt.Fprintf(table, "%s\t%s\t%s\n", value.Name, cmp.Or(printable(value.Text), `""`), value.From)
	}
	if len(s.Waiting) > 0 {
		fmt.Fprintln(table, "\nWAITING\tFOR")
	}
	for _, waiting := range s.Waiting {
		fmt.Fprintf(table, "%s\t%s\n", waiting.Network, strings.Join(waiting.Missing, ", "))
	}
}

func (s *Site) summary() string {
	switch {
	case s.Problem != nil:
		return "unknown"
	case s.Name != "":
		return fmt.Sprintf("%s, by %s", printable(s.Name), printable(s.NamedBy))
	case s.HasTable:
		return "none, as no row matches"
	}
	return "none"
}

// printable quotes a text that would break a table or steer a terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
