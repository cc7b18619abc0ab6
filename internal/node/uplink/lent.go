package uplink

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/containernetworking/plugins/pkg/netlinksafe"
	"github.com/vishvananda/netlink"

	"github.com/netlayer/netlayer/internal/node/host"
)

// lent is an interface that host-device has been let to move into a pod.
type lent struct {
	Name string `json:"name"`
}

func (l lent) Key() string { return l.Name }

func lentRecords(runDir string) host.Store[lent] {
	return host.Store[lent]{Dir: filepath.Join(runDir, "lent")}
}

// RestoreNames is for pods that ended with no DEL, as in a soft reboot. The kernel then hands an
// interface back under its name in the pod, with its own as the alias that host-device gave it.
func RestoreNames(runDir string) error {
	links, err := netlinksafe.LinkList()
	for _, link := range links {
		attrs := link.Attrs()
		if _, notLent := lentRecords(runDir).Get(attrs.Alias); notLent != nil || attrs.Name == attrs.Alias {
			continue
		}
		if failure := restoreName(link, attrs.Alias); failure != nil {
			err = errors.Join(err, fmt.Errorf("give %s its name back: %w", attrs.Name, failure))
		}
	}
	return err
}

func restoreName(link netlink.Link, name string) error {
	// udev has seen it return, and may have made that one of its further names.
	if slices.Contains(link.Attrs().AltNames, name) {
		if err := netlink.LinkDelAltName(link, name); err != nil {
			return err
		}
	}
	if err := netlink.LinkSetName(link, name); err != nil {
		return err
	}
	return netlink.LinkSetAlias(link, "")
}
