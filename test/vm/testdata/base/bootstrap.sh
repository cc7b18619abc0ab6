#!/bin/sh
# Installs Debian 13 into the folder $1.
set -eu

packages="systemd systemd-sysv udev dbus-broker kmod mount procps iproute2 iputils-ping busybox-static
	linux-image-amd64 dracut ostree ostree-boot network-manager openssh-server
	containerd crun containernetworking-plugins openvswitch-switch"

# The cloud kernel has no igb. Of the full one's drivers, only these are installed.
modules='/usr/lib/modules/*/kernel'
drivers="block/virtio_blk char/hw_random/virtio-rng dca/ firmware/qemu_fw_cfg i2c/algos/ vfio/ net/bonding/
	net/ethernet/intel/igb net/ipvlan/ net/macvlan net/net_failover net/tun net/veth net/virtio_net"
root=$1
set -- --dpkgopt="path-exclude=$modules/sound/*" --dpkgopt="path-exclude=$modules/drivers/*"
for driver in $drivers; do
	set -- "$@" --dpkgopt="path-include=$modules/drivers/$driver*"
done

# shape.sh makes the initramfs.
INITRD=No mmdebstrap --variant=essential --mode=root --include="$(echo "$packages" | xargs)" \
	--dpkgopt=force-unsafe-io \
	--dpkgopt='path-exclude=/usr/share/doc/*' \
	--dpkgopt='path-exclude=/usr/share/locale/*' \
	--dpkgopt='path-exclude=/usr/share/man/*' \
	"$@" trixie "$root"
