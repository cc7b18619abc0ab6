#!/bin/sh
# Installs the node in a test's machine, whose /run is its own. $1 is the directory of units.
set -eu
mkdir -p "$1"
cp "$(dirname "$0")"/*.service "$1"
cd /run/node
ln -s "$(command -v kubelet)" kubelet

mkdir -p pods pci
mount -t tmpfs tmpfs /sys/bus
mkdir /sys/bus/pci
ln -s /run/node/pci /sys/bus/pci/devices
