apiVersion: v1
kind: Namespace
metadata:
  name: video
  labels: {team: video}
  annotations: {example.com/owner: security}
---
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: office
spec:
  config: |
    {"cniVersion": "1.0.0", "type": "macvlan", "master": "plant.200", "ipam": {"type": "dhcp"}}
