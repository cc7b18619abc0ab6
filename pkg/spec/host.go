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
