#!/bin/sh
# Installs the node in a test's machine, whose /run is its own. $1 is the directory of units.
set -eu
cp -r "$(dirname "$0")" /run/node
cd /run/node
mkdir -p "$1"
cp ./*.service "$1"
ln -s "$(command -v kubelet)" kubelet

mkdir -p pods pci sysctl/vm sysctl/kernel/keys sysctl/kernel/random
mount -t tmpfs tmpfs /sys/bus
mkdir /sys/bus/pci
ln -s /run/node/pci /sys/bus/pci/devices

cd sysctl
for file in pid_max threads-max random/boot_id; do cat "/proc/sys/kernel/$file" >"kernel/$file"; done
echo 1 >vm/overcommit_memory
echo 0 >vm/panic_on_oom
echo 10 >kernel/panic
echo 1 >kernel/panic_on_oops
echo 1000000 >kernel/keys/root_maxkeys
echo 25000000 >kernel/keys/root_maxbytes
