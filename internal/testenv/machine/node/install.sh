#!/bin/sh
# Completes the base image and the disk of the node named $1, beside this script.
set -eu
cd "$(dirname "$0")"

mkdir usr/bin
touch usr/bin/kubelet
(
  cd usr/lib/systemd/system
  cp /lib/systemd/system/systemd-journald.socket .
  for target in sockets timers shutdown; do printf '[Unit]\nDefaultDependencies=no\n' >$target.target; done
  ln -s multi-user.target default.target
)

cd disk
mkdir -p etc/containerd opt/cni/bin var/lib var/log/journal var/tmp
ln -s /run var/run
for file in alternatives group ld.so.cache os-release passwd; do cp -a /etc/$file etc; done
mv etc/node/containerd.toml etc/containerd/config.toml
echo "$1" >etc/hostname
echo "127.0.0.1 localhost" >etc/hosts
echo "hosts: files" >etc/nsswitch.conf
tr -d - </proc/sys/kernel/random/uuid >etc/machine-id
