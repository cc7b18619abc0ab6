package device

// Host is the node's side of the networks.
type Host struct {
	// BridgeMappings gives the Open vSwitch bridge of each physical network.
	BridgeMappings map[string]string `json:"bridgeMappings,omitempty"`
}
