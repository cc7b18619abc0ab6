{apiVersion: v1, kind: Namespace, metadata: {name: plant}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: ovn-kubernetes}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader, namespace: plant}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader, namespace: plant}
rules: [{apiGroups: [k8s.cni.cncf.io], resources: [network-attachment-definitions], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader, namespace: plant}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{kind: ServiceAccount, name: reader, namespace: plant}]
---
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: cameras
  namespace: default
  labels: {app.kubernetes.io/managed-by: Helm, tier: video, netlayer.github.io/origin: adopted}
  annotations: {meta.helm.sh/release-name: video, netlayer.github.io/default-route: never}
spec:
  config: |
    {"cniVersion": "1.0.0", "name": "cameras", "plugins": [
      {"type": "bridge", "bridge": "br-cam", "ipam": {"type": "host-local", "subnet": "192.168.50.0/24"}},
      {"type": "tuning", "sysctl": {"net.ipv4.conf.IFNAME.arp_notify": "1"}}]}
---
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata: {name: office, namespace: default}
spec:
  config: '{"cniVersion": "0.3.1", "type": "macvlan", "master": "enp2s0",
    "ipam": {"type": "dhcp"}}'
---
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: plc
  namespace: plant
  labels: {kustomize.toolkit.fluxcd.io/name: plant}
spec:
  config: |
    {"cniVersion": "0.3.1", "name": "plc", "type": "macvlan", "master": "enp3s0", "mtu": 1400,
     "ipam": {"type": "whereabouts", "range": "192.0.2.0/24", "exclude": ["192.0.2.0/28", "192.0.2.240/28"],
              "routes": [{"dst": "198.51.100.0/24", "gw": "192.0.2.1"}]}}
---
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: switch
  namespace: plant
  annotations: {k8s.v1.cni.cncf.io/resourceName: example.com/br1, argocd.argoproj.io/tracking-id: a}
spec: {config: '{"cniVersion": "0.4.0", "name": "switch", "type": "ovs", "bridge": "br1"}'}
---
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: fronthaul
  namespace: plant
  annotations:
    k8s.v1.cni.cncf.io/resourceName: example.com/du
    sriovnetwork.openshift.io/owner-ref: SriovNetwork.sriovnetwork.openshift.io/sriov/fronthaul
spec: {config: '{"cniVersion": "1.0.0", "name": "fronthaul", "plugins": [{"type": "sriov"}, {"type": "sbr"}]}'}
---
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: tenant
  namespace: plant
  ownerReferences: [{apiVersion: k8s.ovn.org/v1, kind: UserDefinedNetwork, name: tenant, uid: "1"}]
spec: {config: '{"cniVersion": "1.0.0", "name": "plant_tenant", "type": "ovn-k8s-cni-overlay"}'}
---
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata: {name: old, namespace: plant, finalizers: [example.com/hold]}
---
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata: {name: default, namespace: ovn-kubernetes}
spec: {config: '{"cniVersion": "0.4.0", "name": "ovn-kubernetes", "type": "ovn-k8s-cni-overlay"}'}
