package spec

// OVN is the [ovn] table.
type OVN struct {
	BridgeMappings map[string]string `json:"bridge_mappings" doc:"The Open vSwitch bridge of each physical network name."`
}

// Uplink is one [uplinks.NAME] table.
type Uplink struct {
	Match   Interfaces `json:"match" doc:"How the device finds the interface. Exactly one interface must match."`
	MTU     int        `json:"mtu" doc:"The MTU to give the interface. The default leaves it as it is."`
	IfInUse string     `json:"if_in_use" enum:"refuse,share,take" doc:"What to do if the node uses the interface: leave it alone (refuse, the default), share it, or take it and remove its addresses."`
	Bond    *Bond      `json:"bond,omitempty" doc:"Makes the uplink a bond of other uplinks. It then has no match."`
}

// Bond is an uplink's bond table.
type Bond struct {
	Mode           string   `json:"mode" enum:"active-backup,802.3ad" doc:"One port at a time (the default), or all that the switch aggregates by LACP."`
	Ports          []string `json:"ports" doc:"The uplinks to join."`
	MIIMon         int      `json:"miimon" doc:"The milliseconds between checks of each port's link. The default is 100."`
	LACPRate       string   `json:"lacp_rate" enum:"slow,fast" doc:"How often the switch is to send LACP frames. The default is slow."`
	XmitHashPolicy string   `json:"xmit_hash_policy" enum:"layer2,layer2+3,layer3+4" doc:"What picks a frame's port in 802.3ad. The default is layer2."`
}

// Pool is one [sriov.NAME] table.
type Pool struct {
	Uplink   string `json:"uplink" doc:"The uplink whose interface is the physical function (PF)."`
	VFs      int    `json:"vfs" doc:"How many VFs to make."`
	Driver   string `json:"driver" enum:"kernel,vfio-pci" doc:"Whether a pod gets an interface (kernel, the default) or a vfio device."`
	Resource string `json:"resource" doc:"Offers the VFs to the kubelet under this name, such as example.com/du. vfio-pci needs it."`
}

// Host is the [host] table.
type Host struct {
	IOMMU     bool           `json:"iommu" doc:"Switch the IOMMU on, which vfio needs."`
	Hugepages map[string]int `json:"hugepages" doc:"How many huge pages to reserve of each size, such as 2M or 1G. 0 drops an inherited size."`
}

// Interfaces selects each interface that matches any entry of any list.
type Interfaces struct {
	Names   []string `json:"names" doc:"Interface names or alternative names, such as enp2s0. In all four lists, * and ? are wildcards."`
	MACs    []string `json:"macs" doc:"Permanent MAC addresses, such as 00:1b:21:3a:4f:10."`
	Paths   []string `json:"paths" doc:"Bus paths as in udev's ID_PATH, such as pci-0000:02:00.0."`
	Drivers []string `json:"drivers" doc:"Kernel drivers as ethtool -i names them, such as igb."`
}

// Bridge is one [bridges.NAME] table.
type Bridge struct {
	Uplink string `json:"uplink" doc:"The uplink that joins the bridge."`
	VLAN   int    `json:"vlan" doc:"The VLAN that the bridge's frames are tagged with on the uplink. The default is untagged."`
	MTU    int    `json:"mtu" doc:"The MTU of the bridge. The default is the uplink's."`
}
