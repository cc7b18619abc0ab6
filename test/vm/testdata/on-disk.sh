#!/bin/sh
# Usage: on-disk.sh DISK ACTION ARGUMENT...
# Works on the disk of a device that is off. Run it in a mount namespace of its own.
set -eu

# deploy puts an image's layer directories on the base commit, as bootc does, and
# deploys the result, as a staged rebase does at shutdown.
deploy() {
	for layer; do
		shift
		set -- "$@" --tree=dir="$layer"
	done
	ostree commit --repo="$sysroot/ostree/repo" --fsync=no --no-xattrs --branch=image --tree=ref=base "$@"
	ostree admin deploy --sysroot="$sysroot" --os=edge image
}

# install_files adds the directory $1 to the only deployment's /etc and /var.
install_files() {
	cp -R "$1/etc" "$sysroot"/ostree/deploy/edge/deploy/*.0
	cp -R "$1/var" "$sysroot/ostree/deploy/edge"
}

# load copies the default entry's kernel, initramfs, options and kargs.d to the directory $1.
load() {
	entry=$(grep '^version ' -H "$sysroot"/boot/loader/entries/* | sort -k 2n | tail -n 1 | cut -d : -f 1)
	for key in linux initrd; do
		cp "$sysroot/boot/$(sed -n "s/^$key //p" "$entry")" "$1/$key"
	done
	sed -n 's/^options //p' "$entry" >"$1/options"
	kargs=$sysroot$(grep -o 'ostree=[^ ]*' "$1/options" | cut -d = -f 2)/usr/lib/bootc/kargs.d
	rm -rf "$1/kargs.d"
	if [ -d "$kargs" ]; then
		cp -R "$kargs" "$1/kargs.d"
	fi
}

sysroot=$(mktemp -d)
mount -o loop "$1" "$sysroot"
trap 'umount "$sysroot"; rmdir "$sysroot"' EXIT
shift
"$@"
