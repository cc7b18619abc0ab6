// Package nodes tests a cluster of a server and a worker. Each is a machine in namespaces, on which a real systemd
// starts the layer's units, containerd and the kubelet.
package nodes
