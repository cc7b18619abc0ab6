#!/bin/sh
# Unpacks Debian 13's qemu and kernel into the directory $1, with $1/qemu to run the one and $1/vmlinuz for the other.
# Debian 12's qemu has no igb. It can also miss a change that the kernel makes to its own code, and so crashes a guest
# with two CPUs now and then.
set -eu
cd "$1"
mmdebstrap --variant=extract --mode=root --include=qemu-system-x86,linux-image-amd64 trixie root
cat >qemu <<'END'
#!/bin/sh
usr=$(dirname "$0")/root/usr
lib=$usr/lib/x86_64-linux-gnu
QEMU_MODULE_DIR=$lib/qemu exec "$lib/ld-linux-x86-64.so.2" --library-path "$lib" \
	"$usr/bin/qemu-system-x86_64" -L "$usr/share/qemu" -L "$usr/share/seabios" "$@"
END
chmod 755 qemu
mv root/boot/vmlinuz-* vmlinuz

# The initramfs has busybox and only the modules that a small guest needs.
version=$(ls root/usr/lib/modules)
modules=initramfs/lib/modules/$version
mkdir -p "$modules" initramfs/bin
cp "$(command -v busybox)" initramfs/bin
(
	cd "root/usr/lib/modules/$version"
	cp --parents -R -t "$OLDPWD/$modules" modules.builtin* modules.order kernel/fs/9p kernel/fs/netfs \
		kernel/fs/overlayfs kernel/net/9p kernel/net/802 kernel/net/8021q kernel/net/llc kernel/virt \
		kernel/drivers/dca kernel/drivers/i2c/algos kernel/drivers/vfio kernel/drivers/net/ethernet/intel/igb* \
		kernel/net/bridge/bridge.* kernel/net/tls kernel/drivers/net/bonding kernel/drivers/net/ipvlan/ipvlan.* \
		kernel/drivers/net/macvlan.* kernel/drivers/net/veth.*
)
find "$modules" -name '*.xz' -exec busybox unxz {} +
busybox depmod -b initramfs "$version"
(cd initramfs && find . | busybox cpio -o -H newc) >initramfs.cpio
rm -r initramfs root/usr/lib/modules
