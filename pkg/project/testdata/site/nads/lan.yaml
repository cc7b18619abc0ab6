apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: lan
spec:
  config: |
    {
      "cniVersion": "1.0.0",
      "type": "bridge",
      "bridge": "br-lan",
      "ipam": { "type": "host-local", "subnet": "10.1.0.0/24", "range_start": "10.1.0.50" }
    }
