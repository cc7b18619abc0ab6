package uplink

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/node/host"
)

type managerView struct {
	devices  map[string]deviceState
	profiles []profile
}

type deviceState struct {
	managed bool
	profile string
}

// profile holds a NetworkManager profile's properties by nmcli's names, and its FILENAME.
type profile map[string]string

// askNetworkManager returns an empty view on a machine that does not run it.
func askNetworkManager(ctx context.Context) (view managerView, err error) {
	if !host.Exists("/run/NetworkManager") || !host.Exists("/usr/sbin/NetworkManager") {
		return managerView{}, nil
	}
	// A profile can go between the listing and the reading.
	for range 3 {
		if view, err = readNetworkManager(ctx); err == nil {
			break
		}
	}
	return view, err
}

func readNetworkManager(ctx context.Context) (managerView, error) {
	// Devices come first: by the time that one is managed, its automatic profile exists.
	devices, err := nmcli(ctx, "--fields", "STATE,CON-UUID,DEVICE", "device")
	if err != nil {
		return managerView{}, err
	}
	view := managerView{devices: map[string]deviceState{}}
	for line := range strings.SplitSeq(devices, "\n") {
		if fields := strings.SplitN(line, ":", 3); len(fields) == 3 {
			view.devices[fields[2]] = deviceState{fields[0] != "unmanaged", fields[1]}
		}
	}
	list, err := nmcli(ctx, "--fields", "UUID,FILENAME", "connection", "show")
	if err != nil || list == "" {
		return view, err
	}
	files := map[string]string{}
	args := []string{"--fields", "connection,802-3-ethernet,match,vlan,macvlan,macsec,pppoe", "connection", "show"}
	for line := range strings.SplitSeq(list, "\n") {
		uuid, file, _ := strings.Cut(line, ":")
		files[uuid], args = file, append(args, "uuid", uuid)
	}
	details, err := nmcli(ctx, args...)
	if err != nil {
		return managerView{}, err
	}
	for block := range strings.SplitSeq(details, "\n\n") {
		p := profile{}
		for line := range strings.SplitSeq(block, "\n") {
			key, value, _ := strings.Cut(line, ":")
			p[key] = value
		}
		p["FILENAME"] = files[p["connection.uuid"]]
		view.profiles = append(view.profiles, p)
	}
	return view, nil
}

func nmcli(ctx context.Context, args ...string) (string, error) {
	return runTool(ctx, "", "nmcli", append([]string{"--terse", "--escape", "no"}, args...)...)
}

// setManaged lasts for this boot. Deleting the automatic profile instead would be remembered under /var.
func setManaged(ctx context.Context, name, yesOrNo string) error {
	_, err := nmcli(ctx, "device", "set", "ifname", name, "managed", yesOrNo)
	return err
}

// automatic reports whether this is the "Wired connection" that NetworkManager
// makes for an interface with no profile. An edited one is saved under /etc.
func (p profile) automatic() bool {
	return p["connection.autoconnect-priority"] == "-999" && !p.saved()
}

func (p profile) saved() bool {
	file := strings.TrimPrefix(p["FILENAME"], "/var")
	return file != "" && !strings.HasPrefix(file, "/run/")
}

// appliesTo reports whether the profile can be activated on the link or on top of
// it. NetworkManager will not say so itself for a link that has no carrier.
func (p profile) appliesTo(l *link) bool {
	name, mac := p["connection.interface-name"], strings.ToLower(p["802-3-ethernet.mac-address"])
	hasMAC := slices.Contains(l.identities.MACs, mac)
	switch kind := p["connection.type"]; kind {
	case "vlan", "macvlan", "macsec":
		return p[kind+".parent"] == l.name || hasMAC
	case "802-3-ethernet", "pppoe":
		if parent := p["pppoe.parent"]; parent != "" {
			return parent == l.name
		}
		return l.wired && l.isPort() && (name == "" || name == l.name) && (mac == "" || hasMAC) &&
			matchList(p["match.interface-name"], []string{l.name}) &&
			matchList(p["match.driver"], l.identities.Drivers) &&
			matchList(p["match.path"], l.identities.Paths)
	case "802-11-wireless", "gsm", "cdma", "infiniband":
		return l.isPort() && !l.wired
	default:
		return name == l.name
	}
}

// matchList follows nm-settings(5): every pattern with & or ! must hold, and one of the others if there are any.
func matchList(list string, values []string) bool {
	hasOptional, anyOptional := false, false
	for pattern := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		mandatory := pattern[0] == '&' || pattern[0] == '!'
		pattern, inverted := strings.CutPrefix(strings.TrimLeft(pattern, "&|"), "!")
		holds := inverted != slices.ContainsFunc(values, func(value string) bool {
			matched, err := path.Match(strings.ReplaceAll(pattern, "[!", "[^"), value)
			return matched || err != nil && !inverted // in doubt, the profile applies
		})
		if mandatory && !holds {
			return false
		}
		if !mandatory {
			hasOptional, anyOptional = true, anyOptional || holds
		}
	}
	return anyOptional || !hasOptional
}
