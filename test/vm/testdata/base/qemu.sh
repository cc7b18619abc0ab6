#!/bin/sh
# Unpacks Debian 13's qemu into the folder $1, with $1/qemu to run it. Debian 12's
# can miss a change that the kernel makes to its own code, and so crashes a guest
# with two CPUs now and then.
set -eu
mmdebstrap --variant=extract --mode=root --include=qemu-system-x86 trixie "$1"
cat >"$1/qemu" <<'END'
#!/bin/sh
usr=$(dirname "$0")/usr
lib=$usr/lib/x86_64-linux-gnu
QEMU_MODULE_DIR=$lib/qemu exec "$lib/ld-linux-x86-64.so.2" --library-path "$lib" \
	"$usr/bin/qemu-system-x86_64" -L "$usr/share/qemu" -L "$usr/share/seabios" "$@"
END
chmod 755 "$1/qemu"
