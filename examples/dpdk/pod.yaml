# A Deployment, because a pod that requests a device can fail after a reboot and must then be replaced.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: du
spec:
  strategy: {type: Recreate} # the node has huge pages for one pod
  selector:
    matchLabels: {app: du}
  template:
    metadata:
      labels: {app: du}
      annotations:
        k8s.v1.cni.cncf.io/networks: du
    spec:
      containers:
        - name: du
          # It finds its VF's PCI address in $PCIDEVICE_EXAMPLE_COM_DU.
          image: registry.example.com/edge/du:1.0
          # Most DPDK programs also need IPC_LOCK, and so a namespace that allows it.
          securityContext:
            runAsNonRoot: true
            runAsUser: 1001
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          resources:
            limits:
              example.com/du: 1
              hugepages-2Mi: 1Gi
              memory: 512Mi
          volumeMounts:
            - {name: hugepages, mountPath: /dev/hugepages}
      volumes:
        - name: hugepages
          emptyDir: {medium: HugePages}
