package spec

// OVN is the [ovn] table.
type OVN struct {
	BridgeMappings map[string]string `json:"bridge_mappings" doc:"The Open vSwitch bridge of each physical network name."`
}
