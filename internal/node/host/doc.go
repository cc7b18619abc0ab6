// Package host is the machine that netlayer-node runs on: the layer that it booted, its interfaces, its journal,
// and the records in /run that last for one boot.
package host
