apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509:
    clientCAFile: /etc/kubernetes/pki/ca.crt
cgroupDriver: cgroupfs
rotateCertificates: true
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
volumePluginDir: /var/lib/kubelet/volumeplugins
# The default of two minutes is too near to what a busy emulator needs.
runtimeRequestTimeout: 10m
# Less upkeep leaves more of the emulator to the pods.
cgroupsPerQOS: false
enforceNodeAllocatable: []
imageGCHighThresholdPercent: 100
containerLogMonitorInterval: 1h
cpuManagerReconcilePeriod: 1h
nodeStatusUpdateFrequency: 30s
healthzPort: 0
