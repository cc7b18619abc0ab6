#!/bin/sh
# Installs Debian 13 into the folder $1.
set -eu

packages="systemd systemd-sysv udev dbus-broker kmod mount procps iproute2 iputils-ping busybox-static
	linux-image-cloud-amd64 dracut ostree ostree-boot network-manager openssh-server
	containerd crun containernetworking-plugins openvswitch-switch"

# shape.sh makes the initramfs.
INITRD=No mmdebstrap --variant=essential --mode=root --include="$(echo "$packages" | xargs)" \
	--dpkgopt=force-unsafe-io \
	--dpkgopt='path-exclude=/usr/share/doc/*' \
	--dpkgopt='path-exclude=/usr/share/locale/*' \
	--dpkgopt='path-exclude=/usr/share/man/*' \
	trixie "$1"
