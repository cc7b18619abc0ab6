apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: cameras
spec:
  config: |
    {
      "cniVersion": "1.0.0",
      "type": "bridge",
      "bridge": "br-cam",
      "ipam": { "type": "host-local", "subnet": "10.1.50.0/24" }
    }
