apiVersion: apps/v1
kind: Deployment
metadata: {name: asks}
spec:
  strategy: {type: Recreate}
  template:
    metadata:
      annotations:
        k8s.v1.cni.cncf.io/networks: '[{"name": "asked", "interface": "plc", "cni-args": {"ips": ["10.9.0.9/24"]}}]'
---
apiVersion: v1
kind: Pod
metadata:
  name: short
  annotations:
    k8s.v1.cni.cncf.io/networks: no-ipam, default/named@plc
---
apiVersion: v1
kind: Pod
metadata:
  name: routed
  annotations:
    k8s.v1.cni.cncf.io/networks: '[{"name": "routed", "default-route": ["10.5.0.254"]}]'
