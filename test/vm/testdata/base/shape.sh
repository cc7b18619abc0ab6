#!/bin/sh
# Turns the Debian in the folder $1 into a bootable ostree root with the kubelet $2.
set -eu
root=$1
here=$(dirname "$0")

cp -R "$here/files/." "$root"
chmod 600 "$root"/etc/NetworkManager/system-connections/*
install -m 755 "$2" "$root/usr/bin/kubelet"
systemctl --root="$root" --quiet enable kubelet.service
systemctl --root="$root" --quiet disable openvswitch-switch.service
# An emulated CPU pays seconds for each of these, and no scene needs them.
systemctl --root="$root" --quiet mask getty.target serial-getty@.service systemd-logind.service \
	ldconfig.service systemd-hwdb-update.service systemd-journal-catalog-update.service \
	systemd-sysusers.service systemd-firstboot.service systemd-binfmt.service systemd-pstore.service \
	apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer fstrim.timer e2scrub_all.timer e2scrub_reap.service \
	dev-hugepages.mount sys-kernel-debug.mount sys-kernel-tracing.mount sys-kernel-config.mount \
	sys-fs-fuse-connections.mount modprobe@.service systemd-hostnamed.service systemd-hostnamed.socket \
	sshd-keygen.service systemd-udev-load-credentials.service systemd-journal-flush.service systemd-update-done.service \
	systemd-user-sessions.service systemd-random-seed.service systemd-tmpfiles-setup-dev-early.service
rm -f "$root"/usr/lib/systemd/system-generators/systemd-*-generator
rm -f "$root"/usr/lib/udev/rules.d/[67]0-*
: >"$root/etc/fstab"
: >"$root/etc/resolv.conf"

# The initramfs only mounts the deployment; dracut's would start systemd twice.
version=$(ls "$root/usr/lib/modules")
modules=$root/usr/lib/modules/$version
initramfs=$(mktemp -d)
chroot "$root" depmod "$version"
{
	echo /usr/bin/busybox /usr/bin/kmod /usr/lib/ostree/ostree-prepare-root
	chroot "$root" ldd /usr/bin/kmod /usr/lib/ostree/ostree-prepare-root | grep -v ':$' | grep -o '/[^ ]*'
	chroot "$root" modprobe -S "$version" -a --show-depends virtio_pci virtio_blk ext4 igb |
		awk '$1 == "insmod" { print $2 }'
} | xargs -n 1 | awk '!seen[$0]++' >"$initramfs/files"
chroot "$root" tar -chP --files-from - <"$initramfs/files" | tar -xC "$initramfs" 2>/dev/null
install -m 755 "$here/init.sh" "$initramfs/init"
(cd "$initramfs" && find . | "$root/usr/bin/busybox" cpio -o -H newc) >"$modules/initramfs.img"
mv "$root/boot/vmlinuz-$version" "$modules/vmlinuz"
rm -rf "$initramfs"

cd "$root"
rm -rf boot dev home media mnt opt root run srv tmp var usr/local ./vmlinuz* ./initrd.img*
mkdir boot dev run sysroot tmp var
chmod 1777 tmp
for name in home mnt opt srv; do
	ln -s "var/$name" "$name"
done
ln -s var/roothome root
ln -s ../var/usrlocal usr/local
ln -s sysroot/ostree ostree
