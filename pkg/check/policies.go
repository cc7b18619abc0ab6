package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/nad"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	rulePolicy = source.Rule{Name: "policy-ineffective", Doc: "A MultiNetworkPolicy applies to no network or pod."}

	policyRules = []source.Rule{rulePolicy}
)

const (
	kindPolicy          = "MultiNetworkPolicy"
	policyAPIVersion    = "k8s.cni.cncf.io/v1beta1"
	policyForAnnotation = "k8s.v1.cni.cncf.io/policy-for"
)

// policedTypes are the plugins on which policies are commonly enforced, though not by every implementation.
var policedTypes = []string{"macvlan", "ipvlan", "sriov", "bond", ovnOverlay}

func checkPolicies(c *checker) {
	for i := range c.set.Others {
		if object := &c.set.Others[i]; c.isPolicy(object) {
			peers := peerSelector(object.Tree.Get("spec"))
			for _, n := range c.policyNetworks(object) {
				c.checkEnforced(object, peers, n)
			}
		}
	}
}

// isPolicy reports whether the object is meant as a MultiNetworkPolicy, and any mistake in saying so.
func (c *checker) isPolicy(object *nad.Object) bool {
	group, _, _ := strings.Cut(object.APIVersion, "/")
	isOurs := strings.Contains(group, "cni.cncf.io")
	switch policyFor := object.Tree.Get("metadata", "annotations", policyForAnnotation); {
	case object.Kind == "NetworkPolicy" && group == "networking.k8s.io" && policyFor != nil:
		c.warnf(rulePolicy, object.Tree.At("kind"),
			"a NetworkPolicy ignores policy-for and acts on the cluster's own network; "+
				"write kind: %s and apiVersion: %s",
			kindPolicy, policyAPIVersion)
		return false
	case object.Kind != kindPolicy:
		if !isOurs || object.Kind != "NetworkPolicy" && suggest.Closest(object.Kind, []string{kindPolicy}) == "" {
			return false
		}
		c.errorf(rulePolicy, object.Tree.At("kind"),
			"the API server knows no kind %q in %s and would refuse the object; write kind: %s",
			object.Kind, group, kindPolicy)
	case !isOurs && group != "networking.k8s.io" && strings.Contains(group, "."):
		return false
	}
	// The CRD has a v1beta2, which some clusters serve.
	if object.APIVersion != policyAPIVersion && object.APIVersion != "k8s.cni.cncf.io/v1beta2" {
		c.errorf(rulePolicy, object.Tree.At("apiVersion"),
			"the API server has no %s in apiVersion %q and would refuse the object; write apiVersion: %s",
			kindPolicy, object.APIVersion, policyAPIVersion)
	}
	return true
}

// policyNetworks reads policy-for as multi-networkpolicy-iptables and OVN-Kubernetes do.
func (c *checker) policyNetworks(policy *nad.Object) (networks []attachment) {
	const form = "write [NAMESPACE/]NAME for each network, with commas between them"
	field := policy.Tree.Get("metadata", "annotations").Field(policyForAnnotation)
	if field == nil {
		c.reportNoPolicyFor(policy.Tree)
		return nil
	}
	value := field.Value
	switch mark, _ := parse.Placeholder(value.Str()); {
	case mark != "" || strings.Contains(value.Str(), "{{"):
		return nil
	case value.Kind != source.String && value.Kind != source.Null:
		c.errorf(rulePolicy, field.Pos,
			"an annotation must be a string, not %s, so the API server refuses the policy; %s",
			value.Kind, form)
		return nil
	case strings.Trim(value.Str(), ", \t\n") == "":
		c.warnf(rulePolicy, field.Pos, "this names no network, so the policy applies to none; %s", form)
		return nil
	case strings.ContainsAny(value.Text, `{"`) || strings.HasPrefix(value.Text, "["):
		c.warnf(rulePolicy, value.Pos, "policy-for takes no JSON, so the policy applies to no network; %s", form)
		return nil
	}
	offset := 0
	for i, raw := range strings.Split(value.Text, ",") {
		pos := value.Pos
		if i < maxSuggestions {
			pos = c.strings.At(value, offset+len(raw)-len(strings.TrimLeft(raw, " \n")))
		}
		offset += len(raw) + 1
		item := strings.TrimSpace(raw)
		namespace, name := splitNetworkName(item)
		id := networkID{cmp.Or(strings.TrimSpace(namespace), policy.Namespace), strings.TrimSpace(name)}
		switch {
		case item == "":
		case strings.ContainsAny(item, "*?"):
			c.warnf(rulePolicy, pos,
				"policy-for takes no wildcard, so %q names no network and the traffic stays open; %s", item, form)
		case !isSubdomain(id.name) || name != item && !isDNSLabel(strings.TrimSpace(namespace)):
			c.warnf(rulePolicy, pos, "%q can name no network, so the traffic stays open; %s", item, form)
		case strings.Contains(raw, "\n"):
			c.warnf(rulePolicy, pos,
				"multi-networkpolicy-iptables and OVN-Kubernetes take the line break as part of %q, "+
					"so the traffic stays open; write the value on one line, with no | or >", item)
		default:
			if n := c.findPolicyNetwork(policy, id, pos); n != nil && len(n.plugins) > 0 {
				networks = append(networks, attachment{network: n, pos: pos})
			}
		}
	}
	return networks
}

func (c *checker) findPolicyNetwork(policy *nad.Object, id networkID, pos source.Position) *network {
	n, exists := c.lookUp(id, pos.File)
	if exists || id.namespace != "" && !isDNSLabel(id.namespace) {
		return n
	}
	if cure := c.cureForUnknown(pod{object: policy}, id); cure != "" {
		c.warnf(rulePolicy, pos,
			"there is no network %q in the namespace %s here, so the policy closes nothing on it; %s",
			id.name, id.orDefault().namespace, cure)
	}
	return nil
}

func (c *checker) reportNoPolicyFor(policy *source.Node) {
	const outcome = "so the policy applies to no network and the traffic stays open"
	metadata := policy.Get("metadata")
	for _, holder := range []*source.Node{
		metadata, metadata.Get("labels"), metadata.Get("annotation"), policy.Get("annotations"), policy.Get("spec"),
		policy.Get("spec", "annotations"), policy.Get("spec", "metadata", "annotations"),
	} {
		if field := holder.Field(policyForAnnotation); field != nil {
			c.warnf(rulePolicy, field.Pos, "this is not among the annotations, %s; move it under metadata.annotations",
				outcome)
			return
		}
	}
	if annotations := metadata.Get("annotations"); annotations != nil {
		for _, field := range annotations.Fields {
			if _, name := splitKey(field.Key); suggest.Closest(name, []string{"policy-for"}) != "" ||
				field.Key == device.NetworksAnnotation {
				c.warnf(rulePolicy, field.Pos, "a policy's networks are not read from this key, %s; %s",
					outcome, suggest.DidYouMean(policyForAnnotation))
				return
			}
		}
	}
	c.warnf(rulePolicy, policy.At("kind"), "the annotation %s is missing, %s; name the networks in it",
		policyForAnnotation, outcome)
}

func (c *checker) checkEnforced(policy *nad.Object, peers *source.Field, on attachment) {
	n, first := on.network, on.network.plugins[0]
	switch {
	case first.known != nil && !first.is(policedTypes...):
		c.warnf(rulePolicy, on.pos,
			"%s is a network of type %s, which multi-networkpolicy leaves open by default; "+
				"add the type to its --network-plugins, or use macvlan", n.ID(), first.typ)
	case first.is(ovnOverlay) && !first.has("subnets") && peers != nil:
		c.warnf(rulePolicy, peers.Pos,
			"%s has no subnets, so OVN-Kubernetes refuses a policy that selects peers and the traffic stays open; "+
				"use ipBlock", n.ID())
	default:
		c.checkPodSelector(policy, n)
	}
}

func peerSelector(spec *source.Node) *source.Field {
	for _, rule := range slices.Concat(spec.Get("ingress").Elements(), spec.Get("egress").Elements()) {
		for _, peer := range slices.Concat(rule.Get("from").Elements(), rule.Get("to").Elements()) {
			for _, key := range []string{"podSelector", "namespaceSelector"} {
				if field := (config{peer}).field(key); field != nil {
					return field
				}
			}
		}
	}
	return nil
}
