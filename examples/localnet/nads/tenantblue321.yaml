apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: tenantblue321
spec:
  config: |2
    {
      "cniVersion": "0.4.0",
      "name": "tenantblue321",
      "type": "ovn-k8s-cni-overlay",
      "topology": "localnet",
      "physicalNetworkName": "tenantblue",
      "vlanID": 321,
      "subnets": "192.150.250.0/24",
      "excludeSubnets": "192.150.250.1/32",
      "netAttachDefName": "default/tenantblue321"
    }
