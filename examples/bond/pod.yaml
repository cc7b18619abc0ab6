# Checked against the networks, and not baked.
apiVersion: v1
kind: Pod
metadata:
  name: line-monitor
  annotations:
    k8s.v1.cni.cncf.io/networks: plant, sensors
spec:
  containers:
    - name: app
      image: registry.example.com/edge/app:1.0
      securityContext:
        runAsNonRoot: true
        runAsUser: 1001
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
