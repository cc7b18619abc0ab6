package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleAnnotationIgnored = source.Rule{
		Name: "networks-annotation-ignored",
		Doc: "The annotation is misspelt, misplaced or on a `hostNetwork` pod, " +
			"which then starts without its networks.",
	}

	workloadRules = []source.Rule{ruleAnnotationIgnored}
)

// controllerKinds do not pass their own annotations on to their pods.
var controllerKinds = []string{
	"CronJob", "DaemonSet", "Deployment", "DeploymentConfig", "Job", "ReplicaSet", "ReplicationController",
	"StatefulSet",
}

var multusAnnotations = []string{device.NetworksAnnotation, device.DefaultNetworkAnnotation}

// pod is a Pod, or a template for some.
type pod struct {
	object *nad.Object
	// unsure says that a chart or an operator makes the pod from these settings, in a way that is not known here.
	unsure bool
	// isJob says that those settings are for pods that end.
	isJob bool
}

// isBuiltIn is true of a Pod or its controller, as against what a chart or an operator makes pods from.
func (p pod) isBuiltIn() bool {
	return p.object.Kind == "Pod" || slices.Contains(controllerKinds, p.object.Kind)
}

func (p pod) isMachine() bool { return strings.Contains(p.object.APIVersion, "kubevirt.io/") }

// attachment is a network that a pod asks for.
type attachment struct {
	network *network
	pos     source.Position
	// place counts from 0 in the annotation's list.
	place int
}

func checkWorkloads(c *checker) {
	for _, namespace := range c.set.Namespaces {
		c.checkNeverDefaultOn(namespace.Kind, namespace.Tree)
	}
	c.checkGlobalNamespaces()
	if len(c.set.Others) == 0 {
		return
	}
	for _, n := range slices.Backward(c.networks) {
		if other := c.byName[n.Name]; other != nil && other.Namespace != n.Namespace {
			c.sharedNames[n.Name] = true
		}
		c.byName[n.Name] = n
	}
	for i := range c.set.Others {
		switch p := (pod{object: &c.set.Others[i]}); {
		case p.object.Kind == "Pod":
			c.checkPod(p, p.object.Tree)
		case p.isBuiltIn():
			c.checkController(p)
		default:
			c.checkCustom(p)
		}
	}
}

func (c *checker) checkController(p pod) {
	template := cmp.Or(p.object.Tree.Get("spec", "jobTemplate"), p.object.Tree).Get("spec", "template")
	c.checkPod(p, template)
	c.checkNeverDefaultOn(p.object.Kind, p.object.Tree)
	for _, key := range multusAnnotations {
		if template.Get("metadata", "annotations", key) != nil {
			continue
		}
		for _, field := range fieldsBelow(p.object.Tree, key, template) {
			c.warnf(ruleAnnotationIgnored, field.Pos,
				"a %s does not pass this annotation on, so its pods start without the networks; "+
					"move it to the metadata of the pod template", p.object.Kind)
		}
	}
}

func (c *checker) checkPod(p pod, template *source.Node) {
	annotations := template.Get("metadata", "annotations")
	podSpec := config{template.Get("spec")}
	var primary []config
	if field := annotations.Field(device.DefaultNetworkAnnotation); field != nil {
		primary = c.readSelections(p, field)
	}
	if len(primary) > 1 {
		c.errorf(ruleSelection, primary[1].Pos,
			"Multus takes only one default network, so the pod would not start; ask for the others in %s",
			device.NetworksAnnotation)
	} else if len(primary) == 1 && !podSpec.isTrue("hostNetwork") {
		c.checkIsolation(p, primary[0], true)
		c.checkPrimaryRequest(primary[0])
		c.warnIf(true, func() { c.checkPrimaryNetwork(p, primary[0]) })
	}
	c.checkNeverDefaultOn("pod", template)
	c.checkAnnotationKeys(annotations)
	c.findLostAnnotations(p, template)
	c.checkVFLimits(p, podSpec)
	field := annotations.Field(device.NetworksAnnotation)
	if field == nil {
		return
	}
	if podSpec.isTrue("hostNetwork") {
		c.warnf(ruleAnnotationIgnored, field.Pos, "a pod with hostNetwork is given no networks; remove one of the two")
		return
	}
	selections := c.readSelections(p, field)
	c.checkInterfaceNames(selections)
	c.checkDefaultRoutes(selections)
	var attachments []attachment
	places := map[string]int{}
	for i, s := range selections {
		places[interfaceOf(s, i)] = i
		c.checkIsolation(p, s, false)
		if n := c.findNetwork(p, s); n != nil && len(n.plugins) > 0 {
			c.checkRequests(s, n)
			c.checkClaimsAcrossParts(p, s, n)
			attachments = append(attachments, attachment{n, s.at("name"), i})
		}
	}
	c.addMembers(p, template, attachments)
	for _, a := range attachments {
		c.checkPodLinks(a, places)
	}
	c.checkPodRoutes(p, podSpec, selections, attachments, primary == nil)
	c.checkBondMTUs(selections, attachments)
	c.addWorkload(p, podSpec, selections, attachments)
	c.checkResources(podSpec, attachments)
	c.checkPoolAttachments(p, attachments)
}

// fieldsBelow finds a key wherever wrong indentation may have put it.
func fieldsBelow(node *source.Node, key string, except *source.Node) (found []*source.Field) {
	if node == nil || node == except {
		return nil
	}
	for _, item := range node.Items {
		found = append(found, fieldsBelow(item, key, except)...)
	}
	for i := range node.Fields {
		if field := &node.Fields[i]; field.Key == key {
			found = append(found, field)
		} else if field.Key != "status" {
			found = append(found, fieldsBelow(field.Value, key, except)...)
		}
	}
	return found
}

func (c *checker) findLostAnnotations(p pod, template *source.Node) {
	annotations, searched := template.Get("metadata", "annotations"), template
	// In a custom resource, what lies beside the metadata may be for other pods.
	if !p.isBuiltIn() {
		searched = template.Get("metadata")
	}
	for _, key := range multusAnnotations {
		if annotations.Field(key) != nil {
			continue
		}
		for _, field := range fieldsBelow(searched, key, annotations) {
			c.warnf(ruleAnnotationIgnored, field.Pos,
				"Multus looks only among the annotations, so the pod starts without the networks; "+
					"move this under metadata.annotations")
		}
		for _, item := range annotations.Elements() {
			if field := item.Field(key); field != nil {
				c.errorf(ruleSelection, field.Pos,
					"annotations must be a set of keys, not a list, so the API server refuses the pod; remove the dash")
			} else if strings.HasPrefix(item.Str(), key) || item.Get("name").Str() == key {
				c.errorf(ruleSelection, item.Pos,
					"annotations must be a set of keys, not a list, so the API server refuses the pod; "+
						"write %s: NETWORK, with no dash", key)
			}
		}
		if strings.HasPrefix(annotations.Str(), key) {
			c.errorf(ruleSelection, annotations.Pos,
				"annotations must be a set of keys, not a string, so the API server refuses the pod; "+
					"put a colon and a space after the key")
		}
	}
}
