// Package ovn tests the localnet example against real Open vSwitch and OVN.
package ovn
