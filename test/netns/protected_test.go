//go:build linux

package netns

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/containernetworking/cni/pkg/types"
	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/testenv"
)

func testProtected(t *testing.T, n *node) {
	refused := func(t *testing.T, keys string, text ...string) {
		t.Helper()
		n.applyNAD(t, "greedy", keys)
		before := testenv.Run(t, "ip", "route")
		n.newPod(t, "greedy").wantRefused(t, types.ErrInternal, text...)
		if after := testenv.Run(t, "ip", "route"); after != before {
			t.Errorf("the node's routes were:\n%sand are:\n%s", before, after)
		}
	}
	allowed := func(t *testing.T, keys string) {
		t.Helper()
		n.applyNAD(t, "greedy", keys)
		n.newPod(t, "greedy").start(t, "net1").stop(t)
	}
	// The primary's bridge and its route are there from the first pod on.
	n.newPod(t, "").start(t)

	t.Run("however it is named", func(t *testing.T) {
		addHostLink(t, "manage0", "10.10.0.1/24")
		addHostLink(t, "eno9", "10.11.0.1/24")
		ip(t, `link property add dev manage0 altname other-name
			link set manage0 address 02:00:00:00:aa:00
			address add 10.10.0.2/24 dev manage0
			link set eno9 address 02:00:00:00:aa:01`)
		for _, keys := range []string{
			`"type":"host-device","device":"manage0"`,
			`"type":"host-device","device":"other-name"`,
			`"type":"host-device","Device":"manage0","linkInContainer":true`,
			`"type":"host-device","hwaddr":"02-00-00-00-AA-00"`,
			`"plugins":[{"type":"host-device","device":"manage0"},{"type":"tuning"}]`,
			`"type":"macvlan","mode":"passthru","master":"other-name"`,
		} {
			refused(t, keys, "no pod may take manage0: it is listed under [protected]")
		}
		refused(t, `"type":"host-device","device":"eno9"`, "no pod may take eno9")
		allowed(t, `"type":"macvlan","master":"manage0"`)
	})
	t.Run("below a protected interface", func(t *testing.T) {
		addHostLink(t, "port0", "10.10.0.1/24")
		ip(t, "link add manage-br up type bridge\nlink set port0 master manage-br")
		refused(t, `"type":"host-device","device":"port0"`, "manage-br, which would stop working, is listed")
		ip(t, "link delete manage-br\nlink add manage-mv link port0 type macvlan")
		refused(t, `"type":"host-device","device":"port0"`, "manage-mv, which would stop working, is listed")
	})
	// wan gives the node a default route by a new link, and returns the namespace at its other end.
	wan := func(t *testing.T, number int) string {
		peer := addHostLink(t, fmt.Sprintf("wan%d", number), fmt.Sprintf("10.12.%d.1/24", number))
		ip(t, fmt.Sprintf("address add 10.12.%d.2/24 dev wan%[1]d\nroute add default via 10.12.%[1]d.1 metric 10%[1]d",
			number))
		return peer
	}
	const (
		take0, take1 = `"type":"host-device","device":"wan0"`, `"type":"host-device","device":"wan1"`
		only         = "no pod may take wan0: the node's only IPv4 default route"
	)
	t.Run("the only default route", func(t *testing.T) {
		wan(t, 0)
		refused(t, take0, only)
		refused(t, `"type":"macvlan","mode":"passthru"`, only)

		// The second is the route that k3s wants on a node with no other.
		ip(t, "link add nowhere up type bridge\naddress add 10.13.0.2/24 dev nowhere\n"+
			"route add default via 10.13.0.1 metric 1000")
		refused(t, take0, only)
		ip(t, "link delete nowhere\nroute delete default")
		refused(t, take0, only)

		backup := wan(t, 1)
		testenv.Run(t, "ip", "-netns", backup, "link", "set", "port", "down")
		refused(t, take0, only)
		testenv.Run(t, "ip", "-netns", backup, "link", "set", "port", "up")
		allowed(t, take0)
	})
	t.Run("passthru leaves its route on the node", func(t *testing.T) {
		wan(t, 0)
		wan(t, 1)
		refused(t, `"type":"macvlan","mode":"passthru","master":"wan0"`, "preferred IPv4 default route")
		allowed(t, `"type":"macvlan","mode":"passthru","master":"wan1"`)
		refused(t, take0, only)
	})
	t.Run("two pods, two default routes", func(t *testing.T) {
		wan(t, 0)
		wan(t, 1)
		n.applyNAD(t, "wan0", take0)
		n.applyNAD(t, "wan1", take1)
		failures := addAtOnce(context.Background(), t, []*pod{n.newPod(t, "wan0"), n.newPod(t, "wan1")})()
		if failures[0] != nil && failures[1] != nil {
			t.Errorf("neither of two pods got an interface: %v", failures)
		}
		testenv.WantError(t, errors.Join(failures...), "only IPv4 default route")
	})
	t.Run("an interface with no route needs no lock", func(t *testing.T) {
		addHostLink(t, "spare0", "10.12.0.1/24")
		defer testenv.Value(host.Lock(device.RunDir+"/guard", unix.LOCK_EX))()
		allowed(t, `"type":"host-device","device":"spare0"`)
	})
	t.Run("the only IPv6 default route", func(t *testing.T) {
		addHostLink(t, "wan6", "10.12.0.1/24")
		ip(t, "route add default via fe80::1 dev wan6")
		refused(t, `"type":"host-device","device":"wan6"`, "only IPv6 default route")
	})
	t.Run("uplinks", func(t *testing.T) {
		wan(t, 0)
		addHostLink(t, "plant0", "10.13.0.1/24")
		description := testenv.Value(device.ReadDescription(device.DescriptionPath))
		description.Uplinks = []device.Uplink{
			{Name: "wan", Match: device.Interfaces{Names: []string{"wan0"}}, IfInUse: device.Take},
			{Name: "plant", Match: device.Interfaces{Names: []string{"plant0"}}, IfInUse: device.Share},
		}
		edited := filepath.Join(t.TempDir(), "layer.json")
		testenv.WriteFile(t, edited, string(testenv.Value(json.Marshal(description))))
		n.mount(t, edited, device.DescriptionPath, "", unix.MS_BIND, "")
		allowed(t, take0)
		refused(t, `"type":"host-device","device":"plant0"`, "an uplink that the node shares")
	})
}
