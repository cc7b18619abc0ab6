#!/usr/bin/busybox sh
# shellcheck shell=dash
set -e
/usr/bin/busybox --install -s /usr/bin
export PATH=/usr/bin
mkdir -p /dev /proc /run /sys /sysroot
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t tmpfs -o mode=755 run /run
grep '\.ko' /files | while read -r module; do
	insmod "$module"
done
until [ -b /dev/vda ]; do
	sleep 0.1
done
# The PCI devices have their addresses now, so the second CPU is safe: see oneCPUAtFirst.
# VFs get theirs later, so a machine that can have some leaves this to containerd's unit.
if ! ls /sys/bus/pci/devices/*/sriov_numvfs >/dev/null 2>&1; then
	echo 1 >/sys/devices/system/cpu/cpu1/online
fi
# The harness waits for this line.
echo "mounting the disk"
mount -t ext4 /dev/vda /sysroot
/usr/lib/ostree/ostree-prepare-root /sysroot
for folder in dev proc run sys; do
	mount --move "/$folder" "/sysroot/$folder"
done
exec switch_root /sysroot /usr/lib/systemd/systemd
