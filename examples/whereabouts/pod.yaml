apiVersion: v1
kind: Pod
metadata:
  name: collector
  annotations:
    k8s.v1.cni.cncf.io/networks: plant
spec:
  containers:
    - name: shell
      image: registry.example.com/library/busybox:1.37
      command: [sleep, infinity]
      securityContext:
        runAsNonRoot: true
        runAsUser: 1001
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
