package shim

import (
	"fmt"
	"slices"

	"github.com/containernetworking/plugins/pkg/ns"

	"github.com/netlayer/netlayer/internal/device/podroute"
)

// applyRoutes corrects the routes that the plugins have left, before any of the pod's containers runs.
func (c *call) applyRoutes() error {
	delegates := c.cachedDelegates()
	for _, delegate := range delegates {
		if slices.Contains(c.neverDefault, delegate.Name) {
			if err := c.barDefaultRoutes(delegate.IfName); err != nil {
				return fmt.Errorf("network %s: remove its default routes: %w", delegate.Name, err)
			}
		}
	}
	// Any extra network may yet take the default route, by a router advertisement.
	if c.KeepClusterRoutes && len(delegates) > 1 {
		if err := c.keepClusterRoutes(delegates[0]); err != nil {
			return fmt.Errorf("keep the cluster's ranges on %s: %w", delegates[0].IfName, err)
		}
	}
	// Multus 4.3.0 does not recognise the primary network's default route, leaves it in place and reports success.
	for _, delegate := range delegates {
		for _, gateway := range delegate.DefaultRoute {
			if err := c.inPod(func() error { return podroute.SetDefault(delegate.IfName, gateway) }); err != nil {
				return fmt.Errorf("network %s: set the default route to %s: %w", delegate.Name, gateway, err)
			}
		}
	}
	return nil
}

func (c *call) inPod(do func() error) error {
	return ns.WithNetNSPath(c.Netns, func(ns.NetNS) error { return do() })
}
