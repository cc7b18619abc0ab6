#!/bin/sh
# Imports the root $1 as the base image, and writes the pods' image to the archive $2.
set -eu
pod=$(mktemp -d)
trap 'rm -rf "$pod"' EXIT

tar -cC "$1" . | podman import --quiet --change 'LABEL containers.bootc=1' --change 'LABEL ostree.bootable=true' - localhost/base:latest

# It serves as the pause image too.
chmod 755 "$pod"
mkdir "$pod/bin"
cp "$1/usr/bin/busybox" "$pod/bin"
ln -s busybox "$pod/bin/sh"
tar -cC "$pod" . | podman import --quiet --change 'CMD ["/bin/sh", "-c", "trap exit TERM; sleep inf & wait"]' - localhost/busybox:latest
podman save --quiet -o "$2" localhost/busybox:latest
