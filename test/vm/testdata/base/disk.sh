#!/bin/sh
# Makes the disk $2 with the root $1 committed as "base", and nothing deployed.
# Run it in a mount namespace of its own.
set -eu
root=$1
sysroot=$(mktemp -d)

truncate -s 8G "$2"
mke2fs -q -t ext4 -E lazy_itable_init=0 "$2"
mount -o loop "$2" "$sysroot"
trap 'umount "$sysroot"; rmdir "$sysroot"' EXIT

ostree admin init-fs --modern "$sysroot"
ostree admin os-init --sysroot="$sysroot" edge
ostree config --repo="$sysroot/ostree/repo" set sysroot.bootloader none
mv "$root/etc" "$root/usr/etc"
ostree commit --repo="$sysroot/ostree/repo" --fsync=no --no-xattrs --branch=base --tree=dir="$root"

# What the primary network's installer would have put there.
plugins=$sysroot/ostree/deploy/edge/var/opt/cni/bin
mkdir -p "$plugins"
(cd "$root/usr/lib/cni" && cp bridge host-local loopback portmap "$plugins")
