package check

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/netlayer/netlayer/pkg/source"
)

// podCount is how many pods a workload runs at once.
type podCount struct {
	// pods is 0 also if the number cannot be read, as nothing then follows from it.
	pods int
	// written is the key that gives the number, if one does.
	written *source.Field
	// onEachNode says that pods counts for each node.
	onEachNode bool
	// passing says that the pods end, or may not run at all, so that others can have what they took.
	passing bool
}

func (p pod) count() podCount {
	spec := config{p.object.Tree.Get("spec")}
	switch kind := p.object.Kind; {
	case kind == "Pod" || kind == "VirtualMachineInstance":
		return podCount{pods: 1}
	case kind == "DaemonSet":
		return podCount{pods: 1, onEachNode: true}
	case (kind == "Job" || kind == "CronJob") && spec.isTrue("suspend"):
		return podCount{}
	case kind == "Job":
		return jobCount(spec)
	case kind == "CronJob":
		return jobCount(spec.child("jobTemplate").child("spec"))
	case kind == "VirtualMachine":
		return machineCount(spec)
	case kind == "VirtualMachinePool" && machineCount(spec.child("virtualMachineTemplate").child("spec")).pods == 0:
		return podCount{}
	}
	count := countAt(spec, "replicas")
	count.passing = p.isJob || count.written == nil && !slices.Contains(controllerKinds, p.object.Kind) &&
		!slices.Contains([]string{"Rollout", "HelmRelease", "HelmChart"}, p.object.Kind)
	return count
}

// countAt reads a number of pods that is 1 by default.
func countAt(spec config, key string) podCount {
	if !spec.has(key) {
		return podCount{pods: 1}
	}
	return podCount{pods: int(min(max(spec.integer(key), 0), math.MaxInt32)), written: spec.field(key)}
}

func jobCount(spec config) podCount {
	if spec.isTrue("suspend") {
		return podCount{}
	}
	count := countAt(spec, "parallelism")
	if all := countAt(spec, "completions"); all.written != nil && all.pods < count.pods {
		count = all
	}
	count.passing = true
	return count
}

func machineCount(spec config) podCount {
	switch strategy := spec.str("runStrategy"); {
	case strategy == "Halted" || spec.has("running") && !spec.isTrue("running"):
		return podCount{}
	case strategy == "Manual" || strategy == "Once":
		return podCount{pods: 1, passing: true}
	}
	return podCount{pods: 1}
}

// surge is how many more pods must run before an update ends an old one, and how to make that none.
func (p pod) surge() (pods int, cure string) {
	spec, replicas := config{p.object.Tree.Get("spec")}, p.count().pods
	strategy := spec.child("strategy")
	var limits config
	switch kind := p.object.Kind; {
	case replicas == 0:
		return 0, ""
	case kind == "Deployment" && cmp.Or(strategy.str("type"), "RollingUpdate") == "RollingUpdate":
		limits, cure = strategy.child("rollingUpdate"), `give the Deployment the strategy "Recreate"`
	case kind == "DeploymentConfig" && cmp.Or(strategy.str("type"), "Rolling") == "Rolling":
		limits, cure = strategy.child("rollingParams"), `give the DeploymentConfig the strategy "Recreate"`
		// Here a limit above zero makes zero the other's default.
		if !limits.has("maxUnavailable") && isAboveZero(limits.value("maxSurge")) {
			return 1, cure
		} else if !limits.has("maxSurge") && isAboveZero(limits.value("maxUnavailable")) {
			return 0, ""
		}
	case kind == "Rollout" && strategy.has("canary"):
		limits, cure = strategy.child("canary"), "set maxSurge to 0 and maxUnavailable to 1"
	case kind == "Rollout" && strategy.has("blueGreen") && !strategy.child("blueGreen").has("maxUnavailable"):
		return replicas, "use a canary with maxSurge 0"
	case kind == "DaemonSet" && spec.child("updateStrategy").str("type") != "OnDelete" &&
		isAboveZero(spec.Get("updateStrategy", "rollingUpdate", "maxSurge")):
		return 1, "set maxSurge to 0 and maxUnavailable to 1"
	default:
		return 0, ""
	}
	const byDefault = "25%"
	unavailable := byDefault
	if limits.has("maxUnavailable") {
		unavailable = limits.value("maxUnavailable").Text
	}
	digits, isPercent := strings.CutSuffix(unavailable, "%")
	missing, err := strconv.ParseInt(digits, 10, 32)
	if isPercent {
		missing = missing * int64(replicas) / 100 // Kubernetes rounds down.
	}
	if err != nil || missing != 0 || limits.has("maxSurge") && !isAboveZero(limits.value("maxSurge")) {
		return 0, ""
	}
	return 1, cure
}

// isAboveZero takes a number or a percentage.
func isAboveZero(amount *source.Node) bool {
	if amount == nil {
		return false
	}
	number, err := strconv.Atoi(strings.TrimSuffix(amount.Text, "%"))
	return err == nil && number > 0
}
