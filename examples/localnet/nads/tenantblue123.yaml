apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: tenantblue123
spec:
  config: |2
    {
      "cniVersion": "0.4.0",
      "name": "tenantblue123",
      "type": "ovn-k8s-cni-overlay",
      "topology": "localnet",
      "physicalNetworkName": "tenantblue",
      "vlanID": 123,
      "subnets": "192.100.200.0/24",
      "excludeSubnets": "192.100.200.1/32",
      "netAttachDefName": "default/tenantblue123"
    }
