#!/bin/sh
# Stands in for RKE2: it writes containerd's config anew, runs that containerd, and then a kubelet.
set -eu
agent=/var/lib/rancher/rke2/agent
socket=/run/k3s/containerd/containerd.sock

mkdir -p $agent/etc/containerd /run/containerd
printf '[grpc]\naddress = "%s"\n' $socket | cat /etc/containerd/config.toml - >$agent/etc/containerd/config.toml
containerd --config $agent/etc/containerd/config.toml &
children=$!
trap 'kill $children; wait' TERM

# The test's ctr looks there.
ln -sf $socket /run/containerd/containerd.sock
until ctr -n k8s.io images import --no-unpack /etc/node/image.tar; do sleep 1; done
kubelet --kubeconfig $agent/kubelet.kubeconfig --config /etc/node/kubelet.yaml \
  --container-runtime-endpoint unix://$socket &
children="$children $!"
wait
