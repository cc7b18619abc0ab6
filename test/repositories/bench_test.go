package repositories_test

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/testenv"
)

const (
	networkText = `apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: net-%[1]d
spec:
  config: |
    {
      "cniVersion": "1.0.0",
      "name": "net-%[1]d",
      "type": "bridge",
      "bridge": "br-%[1]d",
      "ipam": {"type": "host-local", "ranges": [[{"subnet": "10.%[2]d.%[3]d.0/24", "gateway": "10.%[2]d.%[3]d.1"}]]}
    }
`
	deploymentText = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: app-%[1]d
  labels: {app: app-%[1]d, tier: web}
spec:
  replicas: 1
  selector:
    matchLabels: {app: app-%[1]d}
  template:
    metadata:
      labels: {app: app-%[1]d}
      annotations:
        %[2]s
    spec:
      volumes: [{name: data, emptyDir: {}}]
      containers:
        - name: main
          image: registry.example.com/app:1.0
          args: [--port, "8080"]
          ports: [{name: http, containerPort: 8080}]
          resources: {limits: {memory: 128Mi}, requests: {cpu: 10m, memory: 64Mi}}
          livenessProbe: {httpGet: {path: /healthz, port: http}}
          volumeMounts: [{name: data, mountPath: /data}]
          env:
%[3]s`
)

func network(i int) string { return fmt.Sprintf(networkText, i, 100+i/256, i%256) }

func deployment(i int, annotation string) string {
	return fmt.Sprintf(
		deploymentText,
		i,
		annotation,
		strings.Repeat("            - {name: A, value: some value}\n", 12),
	)
}

func asking(i int) string {
	return deployment(i, fmt.Sprintf("k8s.v1.cni.cncf.io/networks: net-%d", i-i%10))
}

// gitOps has ten files for each application, which Flux applies through a kustomization.
// One in ten has a network.
func gitOps(i int) (path, text string) {
	dir := fmt.Sprintf("apps/%d/%d", i/1000, i/10)
	path = fmt.Sprintf("%s/app/%d.yaml", dir, i%10)
	switch {
	case i%10 == 8:
		return dir + "/ks.yaml", fluxAt(dir+"/app", "targetNamespace: apps, postBuild: {substitute: {A: b}}")
	case i%10 == 9:
		return dir + "/app/kustomization.yaml",
			"labels: [{pairs: {a: b}}]\nresources: [0.yaml, 1.yaml, 2.yaml, 3.yaml, 4.yaml, 5.yaml, 6.yaml, 7.yaml]"
	case i%100 == 0:
		return path, network(i)
	case i%100 == 1:
		return path, asking(i)
	}
	return path, deployment(i, "example.com/owner: web")
}

func plain(text func(i int) string) func(int) (string, string) {
	return func(i int) (string, string) { return fmt.Sprintf("%d/%d.yaml", i/50, i), text(i) }
}

// BenchmarkRepository checks 20,000 files with the command, against 2,000 of the same kind.
func BenchmarkRepository(b *testing.B) {
	testenv.Tools(b, "time")
	binary := testenv.Netlayer(b)
	for name, file := range map[string]func(i int) (path, text string){
		"Flux":     gitOps,
		"networks": plain(network),
		"workloads": plain(func(i int) string {
			if i%10 == 0 {
				return network(i)
			}
			return asking(i)
		}),
	} {
		b.Run(name, func(b *testing.B) {
			check := func(count int) (took time.Duration, megabytes float64) {
				files := tree{}
				for i := range count {
					path, text := file(i)
					files[path] = text
				}
				// A child of this process would start with this process's peak as its own.
				cmd := exec.Command("time", "--format", "%M", binary, "check", "--strict", testenv.WriteFiles(b, files))
				start := time.Now()
				output, err := cmd.CombinedOutput()
				took = time.Since(start)
				summary, peak, _ := strings.Cut(strings.TrimSpace(string(output)), "\n")
				kibibytes, _ := strconv.ParseFloat(peak, 64)
				if err != nil || kibibytes == 0 || strings.HasPrefix(summary, "Checked 0 ") {
					b.Fatalf("%v: %.1000s", err, output)
				}
				return took, kibibytes * 1024 / 1e6
			}
			for b.Loop() {
				small, _ := check(2000)
				large, peak := check(20000)
				b.ReportMetric(large.Seconds(), "check-s")
				b.ReportMetric(float64(large)/float64(small), "time/2000")
				b.ReportMetric(peak, "peak-MB")
			}
		})
	}
}
