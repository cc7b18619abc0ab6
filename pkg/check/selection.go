package check

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/parse"
	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleSelection = source.Rule{
		Name: "networks-annotation-invalid",
		Doc:  "Multus cannot parse a pod's networks or default-network annotation.",
	}
	ruleNetworkUnknown = source.Rule{
		Name: "network-unknown",
		Doc:  "A workload asks for a missing network. Without a spec, only near misses are reported.",
	}
	ruleInterfaceTaken = source.Rule{
		Name: "interface-name-taken",
		Doc:  "A pod asks for an interface name that it already has.",
	}

	selectionRules = []source.Rule{ruleSelection, ruleNetworkUnknown, ruleInterfaceTaken}
)

// maxSuggestions bounds the searches for a near name or an exact column, to keep the cost linear.
const maxSuggestions = 500

var (
	selectionKeys = keys{
		"name":             aString,
		"namespace":        aString,
		"interface":        aNewLink,
		"interfaceRequest": aNewLink,
		"ips":              listOf(anIPOrCIDR),
		"mac":              aHardwareAddr,
		"infiniband-guid":  aHardwareAddr,
		"default-route":    listOf(anIP),
		"portMappings": listOf(objectOf(keys{
			"hostPort": anInteger, "containerPort": anInteger, "protocol": aString, "hostIP": aString,
		})),
		"bandwidth": objectOf(keys{
			"ingressRate": anInteger, "ingressBurst": anInteger, "egressRate": anInteger, "egressBurst": anInteger,
		}),
		"deviceID": aString,
		"cni-args": anyObject,
		// OVN-Kubernetes reads this one from the same annotation.
		"ipam-claim-reference": aString,
	}
)

// readSelections returns a config for each network that the annotation names,
// in either form, and nothing if it does not parse.
func (c *checker) readSelections(p pod, field *source.Field) []config {
	mark, _ := parse.Placeholder(field.Value.Str())
	switch value := field.Value; {
	case p.object.Doubt.Placeholders && parse.HasGap(value.Str()):
		// What a variable does not fill in can still be checked.
		if list, err := c.strings.JSONWithGaps(value); err == nil && list.Kind == source.List {
			return c.selectionsIn(list)
		}
		return nil
	case mark != "":
		c.warnf(ruleSelection, value.Pos,
			"%s is a placeholder of a template that was not rendered, so this annotation is not checked; "+
				"render it first", mark)
		return nil
	case isUnset(value):
		return nil
	case value.Kind != source.String:
		c.errorf(ruleSelection, field.Pos,
			"an annotation must be a string, not %s, so the API server refuses the pod; "+
				"put the value in quotes, or after a |", value.Kind)
		return nil
	case strings.ContainsAny(value.Text, `[{"`):
		return c.readJSONSelections(value)
	}
	return c.readShortSelections(field.Value)
}

func (c *checker) readJSONSelections(value *source.Node) []config {
	list, err := c.strings.JSON(value)
	if err != nil {
		c.errorf(ruleSelection, err.Pos, "Multus cannot parse the networks annotation, so the pod would not start: %s",
			err.Message)
		return nil
	}
	return c.selectionsIn(list)
}

func (c *checker) selectionsIn(list *source.Node) []config {
	c.silenced.readKeys(list)
	if list.Kind != source.List {
		c.errorf(ruleSelection, list.Pos,
			`Multus wants a list of networks, not %s, so the pod would not start; write [{"name": "NETWORK"}]`,
			list.Kind)
		return nil
	}
	selections := make([]config, len(list.Items))
	for i, item := range list.Items {
		s := config{item}
		selections[i] = s
		if item.Kind != source.Map {
			c.errorf(ruleSelection, item.Pos,
				`Multus wants a set of keys for each network, not %s, so the pod would not start; write {"name": %q}`,
				item.Kind, cmp.Or(item.Str(), "NETWORK"))
			continue
		}
		c.checkKeys(s, "Multus", selectionKeys, nil)
		if name := s.value("name"); isUnset(name) {
			c.errorf(ruleSelection, s.placeOfMissing("name"),
				`this entry names no network, so the pod would not start; add "name"`)
		} else if strings.ContainsAny(name.Str(), "/@") {
			c.errorf(ruleSelection, name.Pos,
				`in the JSON form, Multus takes all of %q as the NAD's name, so the pod would not start; `+
					`use the keys "namespace" and "interface"`, name.Text)
		} else if name.Kind == source.String && !isSubdomain(name.Text) {
			c.errorf(ruleSelection, name.Pos, "no NAD can have the name %q, so the pod would not start; %s",
				name.Text, nameCure(name.Text))
		}
	}
	return selections
}

func (c *checker) readShortSelections(value *source.Node) []config {
	var selections []config
	offset := 0
	for raw := range strings.SplitSeq(value.Text, ",") {
		item := strings.TrimSpace(raw)
		pos := value.Pos
		if len(selections) < maxSuggestions {
			start := offset + strings.Index(raw, item)
			if item == "" {
				start = max(offset-1, 0) // the extra comma
			}
			pos = c.strings.At(value, start)
		}
		offset += len(raw) + 1
		selections = append(selections, c.readShortSelection(item, pos))
	}
	return selections
}

func (c *checker) readShortSelection(item string, pos source.Position) config {
	s := config{&source.Node{Kind: source.Map, Pos: pos}}
	namespace, name, link := device.SplitSelection(item)
	isLabel := func(text string) bool { return isWord(text, isLowerOrDigit, "-") }
	switch {
	case name == "":
		c.errorf(ruleSelection, pos,
			"an entry of the list names no network, so the pod would not start; "+
				"remove the extra comma, or add the name")
	case !isLabel(name) && isSubdomain(name):
		c.errorf(ruleSelection, pos,
			`Multus takes no dots in the short form, so the pod would not start; write NAMESPACE/NAME, or [{"name": `+
				`%q}] if that is the NAD's name`, name)
	case !isLabel(name) || namespace != "" && !isLabel(namespace) || strings.Contains(link, "@"):
		c.errorf(ruleSelection, pos,
			"Multus cannot read %q, so the pod would not start; write [NAMESPACE/]NAME[@INTERFACE] in lower case, "+
				"with commas between networks", item)
	default:
		s = newSelection(pos, namespace, name, link)
		if link != "" {
			checkLinkName(c, setting{Node: s.value("interface")})
		}
	}
	return s
}

// newSelection is the entry that the JSON form would have.
func newSelection(pos source.Position, namespace, name, link string) config {
	s := config{&source.Node{Kind: source.Map, Pos: pos}}
	for _, pair := range [][2]string{{"name", name}, {"namespace", namespace}, {"interface", link}} {
		if pair[1] == "" && pair[0] != "name" {
			continue
		}
		s.Fields = append(s.Fields, source.Field{
			Key: pair[0], Pos: pos, Value: &source.Node{Kind: source.String, Text: pair[1], Pos: pos},
		})
	}
	return s
}

// interfaceOf names the interface that the selection at a place in the list makes.
func interfaceOf(s config, place int) string {
	return cmp.Or(s.str("interface"), s.str("interfaceRequest"), fmt.Sprintf("net%d", place+1))
}

func (c *checker) checkInterfaceNames(selections []config) {
	users := map[string]string{"eth0": "the primary network", "lo": "the loopback interface"}
	for i, s := range selections {
		name := interfaceOf(s, i)
		if user, taken := users[name]; taken {
			c.errorf(ruleInterfaceTaken, s.at("interface"),
				"%s is already the name of %s, so the pod would not start; give this network another interface name",
				name, user)
		}
		users[name] = fmt.Sprintf("network %d of this list", i+1)
	}
}
