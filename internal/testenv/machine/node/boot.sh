#!/bin/sh
# Is a node's initramfs: the first process of its namespaces, which gives it its files and becomes systemd.
# $1 has the lower directories of /usr, $2 is the node's cgroup, and $3 the kubelet.
set -eu
cd "$(dirname "$0")"
read -r pid _ </proc/self/stat
echo "$pid" >pid
echo 0 >"$2/cgroup.procs"

mount -t overlay -o "lowerdir=$1" overlay /usr
mount --bind -o ro "$3" /usr/bin/kubelet

# The node has no way to the real machine's devices, kernel settings and files.
mkdir -p dev
mount -t tmpfs -o mode=755 tmpfs dev
cp -a /dev/null /dev/zero /dev/random /dev/urandom /dev/fd /dev/std* dev
cp -a /dev/null dev/kmsg
cp -a /dev/null dev/console
mkdir dev/shm
mount --no-canonicalize --move dev /dev
mount -t sysfs -o ro sysfs /sys
mount -t proc proc /proc
mount --bind /proc/sys/net /proc/sys/net
mount --rbind /proc/sys /proc/sys
mount -o remount,bind,ro /proc/sys
mount -t tmpfs -o mode=755 tmpfs /run
mount -t tmpfs tmpfs /tmp
for dir in etc opt var; do mount --bind disk/$dir /$dir; done
mount -o remount,bind,ro /
cd /etc/node/sysctl
find . -type f -exec mount --bind -o ro {} /proc/sys/{} \;
cd /
mount --make-rshared /

export SYSTEMD_GENERATOR_PATH=/run/none SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/run/none
exec unshare --cgroup sh -ec 'mount -t cgroup2 cgroup2 /sys/fs/cgroup; exec /lib/systemd/systemd --log-target=journal'
