package site

// TypedKeys lists, by table of the spec, the keys that take a ${name} although they take no free text.
// A dot leads into an inner table.
func TypedKeys() map[string][]string {
	return map[string][]string{
		"uplinks": {"mtu", "if_in_use", "bond.mode", "bond.miimon", "bond.lacp_rate", "bond.xmit_hash_policy"},
		"bridges": {"mtu", "vlan"},
		"sriov":   {"vfs", "driver"},
		"network": {"required"},
	}
}
