package uplink

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/node/host"
)

// longestAdd is when the kubelet gives up on a pod's sandbox.
const longestAdd = 4 * time.Minute

// podUse is what pods have of the node's links.
type podUse struct {
	// lowers are the indexes of the links on which a pod has a macvlan or the like.
	lowers []int
	// vlanLowers are those of them on which it has a VLAN link.
	vlanLowers []int
	// unsure is true if a pod may use more than shows: it is still starting, or could not be looked at.
	unsure bool
}

func readPodUse(runDir string) podUse {
	attachments, err := host.Attachments(filepath.Join(runDir, filepath.Base(host.AttachmentDir))).List()
	use := podUse{unsure: err != nil}
	paths, _ := filepath.Glob("/run/netns/*") // The pattern is valid.
	running := map[string]bool{}
	for _, path := range paths {
		running[path] = false
	}
	for _, a := range attachments {
		running[a.Netns] = a.Complete
		use.unsure = use.unsure || !a.Complete && time.Since(a.Created) < longestAdd
	}
	for path, isPod := range running {
		uppers, err := uppersIn(path)
		for _, l := range uppers {
			if use.lowers = append(use.lowers, l.Attrs().ParentIndex); l.Type() == "vlan" {
				use.vlanLowers = append(use.vlanLowers, l.Attrs().ParentIndex)
			}
		}
		// A namespace may leave its file behind. A running pod's may be mounted where we cannot see it.
		gone := errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNoNamespace) && !isPod
		use.unsure = use.unsure || err != nil && !gone
	}
	return use
}

var errNoNamespace = errors.New("the file is no network namespace")

// uppersIn lists a namespace's links that are built on another's. It asks the kernel by the namespace's ID, since our
// sandbox may not enter one.
func uppersIn(path string) (uppers []netlink.Link, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// -1 has the kernel choose.
	if err := netlink.SetNetNsIdByFd(int(file.Fd()), -1); errors.Is(err, unix.EINVAL) {
		return nil, errNoNamespace
	} else if err != nil && !errors.Is(err, unix.EEXIST) {
		return nil, err
	}
	id, err := netlink.GetNetNsIdByFd(int(file.Fd()))
	if err != nil {
		return nil, err
	}
	request := nl.NewNetlinkRequest(unix.RTM_GETLINK, unix.NLM_F_DUMP)
	request.AddData(nl.NewIfInfomsg(unix.AF_UNSPEC))
	request.AddData(nl.NewRtAttr(unix.IFLA_TARGET_NETNSID, nl.Uint32Attr(uint32(id))))
	messages, err := request.Execute(unix.NETLINK_ROUTE, unix.RTM_NEWLINK)
	if err != nil {
		return nil, err
	}
	for _, message := range messages {
		l, err := netlink.LinkDeserialize(nil, message)
		if err != nil {
			return nil, err
		}
		if l.Type() != "veth" && l.Attrs().NetNsID >= 0 {
			uppers = append(uppers, l)
		}
	}
	return uppers, nil
}

// podsBuildOn reports whether deleting the link may take an interface from a pod.
func (p planner) podsBuildOn(l *link) bool {
	use := p.pods()
	return use.unsure || slices.Contains(use.lowers, l.index)
}

// podPorts are the bridge's ports that lead to a pod or a virtual machine.
func (p planner) podPorts(bridge *link) []*link {
	return slices.DeleteFunc(p.portsOf(bridge), func(l *link) bool {
		return !l.leadsToGuest || p.isHeld(l)
	})
}

// hasPods reports whether the bridge has a pod, or may be about to.
func (p planner) hasPods(bridge *link) bool {
	return len(p.podPorts(bridge)) > 0 || p.podsBuildOn(bridge)
}

// carries reports whether a bridge's port is in a VLAN. In doubt, it is.
func (p planner) carries(port *link, vlan int) bool {
	tags, err := p.tags()
	return err != nil || slices.ContainsFunc(tags[int32(port.index)], func(tag *nl.BridgeVlanInfo) bool {
		return int(tag.Vid) == vlan
	})
}
