// Package uplink tests a built image's uplinks with the real plugins, NetworkManager and firewalld.
package uplink
