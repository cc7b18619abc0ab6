apiVersion: apps/v1
kind: Deployment
metadata: {name: asks}
spec:
  strategy: {type: Recreate}
  template:
    metadata:
      annotations:
        k8s.v1.cni.cncf.io/networks: '[{"name": "asked", "interface": "plc", "cni-args": {"ips": ["10.9.0.9/24"]}}]'
