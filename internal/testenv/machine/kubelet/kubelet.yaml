apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
enableServer: false
healthzPort: 0
authentication:
  webhook:
    enabled: false
authorization:
  mode: AlwaysAllow
cgroupsPerQOS: false
enforceNodeAllocatable: []
cpuCFSQuota: false
failSwapOn: false
oomScoreAdj: 1000
evictionHard: {}
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
makeIPTablesUtilChains: false
resolvConf: ""
clusterDNS: [10.96.0.10]
volumePluginDir: /var/lib/kubelet/volumeplugins
# A heartbeat every two seconds, so that a short grace period takes no live node for dead.
nodeLeaseDurationSeconds: 8
