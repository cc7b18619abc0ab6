package check

import (
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleAnnotationIgnored = source.Rule{Name: "networks-annotation-ignored", Doc: "The pod starts without its networks, and nothing says so: the annotation is misspelt, among the labels, on a controller instead of its pod template, or on a pod with `hostNetwork`."}

	workloadRules = []source.Rule{ruleAnnotationIgnored}
)

const networksAnnotation = "k8s.v1.cni.cncf.io/networks"

// controllerKinds do not pass their own annotations on to their pods.
var controllerKinds = []string{"CronJob", "DaemonSet", "Deployment", "DeploymentConfig", "Job", "ReplicaSet", "ReplicationController", "StatefulSet"}

// pod is a Pod, or a template for some.
type pod struct {
	object *nad.Object
	// manyAtOnce says that several pods come from the one template.
	manyAtOnce bool
}

func checkWorkloads(c *checker) {
	if len(c.set.Others) == 0 {
		return
	}
	for _, n := range slices.Backward(c.networks) {
		c.byName[n.Name] = n
	}
	for i := range c.set.Others {
		object := &c.set.Others[i]
		if object.Kind == "Pod" {
			c.checkPod(pod{object: object}, object.Tree)
			continue
		}
		p := pod{object, object.Kind == "DaemonSet" || config{object.Tree.Get("spec")}.integer("replicas") > 1}
		if slices.Contains(controllerKinds, object.Kind) {
			c.checkController(p)
			continue
		}
		for _, field := range object.Tree.Fields {
			if field.Key != "metadata" && field.Key != "status" {
				c.findTemplates(p, field.Value)
			}
		}
	}
}

func (c *checker) checkController(p pod) {
	holders := []*source.Node{p.object.Tree}
	if job := p.object.Tree.Get("spec", "jobTemplate"); job != nil {
		holders = append(holders, job)
	}
	template := holders[len(holders)-1].Get("spec", "template")
	c.checkPod(p, template)
	if template.Get("metadata", "annotations", networksAnnotation) != nil {
		return
	}
	for _, holder := range holders {
		if field := holder.Get("metadata", "annotations").Field(networksAnnotation); field != nil {
			c.warnf(ruleAnnotationIgnored, field.Pos, "a %s does not pass this annotation on, so its pods start without the networks; move it to the metadata of the pod template", p.object.Kind)
		}
	}
}

// findTemplates looks through a kind that is not known here, such as a custom resource.
func (c *checker) findTemplates(p pod, node *source.Node) {
	if node.Get("metadata", "annotations") != nil {
		c.checkPod(p, node)
	}
	for _, item := range node.Items {
		c.findTemplates(p, item)
	}
	for _, field := range node.Fields {
		c.findTemplates(p, field.Value)
	}
}

func (c *checker) checkPod(p pod, template *source.Node) {
	metadata := template.Get("metadata")
	field := metadata.Get("annotations").Field(networksAnnotation)
	if field == nil {
		c.findLostAnnotation(metadata)
		return
	}
	if (config{template.Get("spec")}).isTrue("hostNetwork") {
		c.warnf(ruleAnnotationIgnored, field.Pos, "a pod with hostNetwork is given no networks; remove one of the two")
		return
	}
	selections := c.readSelections(field)
	c.checkInterfaces(selections)
	c.checkDefaultRoutes(selections)
	for _, s := range selections {
		if n := c.findNetwork(p, s); n != nil && len(n.plugins) > 0 {
			c.checkRequests(p, s, n)
		}
	}
}

func (c *checker) findLostAnnotation(metadata *source.Node) {
	for _, holder := range []*source.Node{metadata, metadata.Get("labels"), metadata.Get("annotation")} {
		if field := holder.Field(networksAnnotation); field != nil {
			c.warnf(ruleAnnotationIgnored, field.Pos, "Multus looks only among the annotations, so the pod starts without the networks; move this under metadata.annotations")
		}
	}
	annotations := metadata.Get("annotations")
	if annotations == nil {
		return
	}
	for _, field := range annotations.Fields {
		if suggest.Closest(field.Key, []string{networksAnnotation}) != "" || strings.HasSuffix(field.Key, "cni.cncf.io/networks") {
			c.warnf(ruleAnnotationIgnored, field.Pos, "Multus does not know this annotation, so the pod starts without the networks; %s", didYouMean(networksAnnotation))
		}
	}
}
