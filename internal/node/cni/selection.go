package cni

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

// The annotations.
const (
	NetworksAnnotation = "k8s.v1.cni.cncf.io/networks"
	// DefaultNetworkAnnotation replaces the primary network. Its NAD is in DefaultNetworkNamespace unless it says otherwise.
	DefaultNetworkAnnotation = "v1.multus-cni.io/default-network"
	DefaultNetworkNamespace  = "kube-system"
)

// RequestsNetworks reports whether a pod with these annotations needs a NAD.
func RequestsNetworks(annotations map[string]string) bool {
	return annotations[NetworksAnnotation] != "" || annotations[DefaultNetworkAnnotation] != ""
}

// Selection is one network in an annotation.
type Selection struct {
	Namespace, Name string
	// Interface is the name that the pod chose, or else the one that Multus gives to that position.
	Interface string
	keys      map[string]json.RawMessage
}

// ID is the NAD's namespace/name.
func (e Selection) ID() string { return e.Namespace + "/" + e.Name }

// ParseSelections reads either form of an annotation. Judging the values is left to Multus.
func ParseSelections(text, namespace string) ([]Selection, error) {
	var elements []Selection
	if strings.ContainsAny(text, `[{"`) {
		var err error
		if elements, err = parseJSON(text); err != nil {
			return nil, fmt.Errorf("the annotation is not a JSON list of networks: %w", err)
		}
	} else if text != "" {
		for item := range strings.SplitSeq(text, ",") {
			elements = append(elements, parseShort(item))
		}
	}
	for i := range elements {
		e := &elements[i]
		e.Namespace, e.Interface = cmp.Or(e.Namespace, namespace), cmp.Or(e.Interface, fmt.Sprintf("net%d", i+1))
	}
	return elements, nil
}

func parseShort(item string) Selection {
	namespace, rest, qualified := strings.Cut(item, "/")
	if !qualified {
		namespace, rest = "", item
	}
	name, ifName, _ := strings.Cut(rest, "@")
	return Selection{Namespace: strings.TrimSpace(namespace), Name: strings.TrimSpace(name), Interface: strings.TrimSpace(ifName)}
}

func parseJSON(text string) ([]Selection, error) {
	var all []map[string]json.RawMessage
	var known []struct{ Namespace, Name, Interface, InterfaceRequest string }
	if err := cmp.Or(json.Unmarshal([]byte(text), &all), json.Unmarshal([]byte(text), &known)); err != nil {
		return nil, err
	}
	elements := make([]Selection, len(known))
	for i, item := range known {
		elements[i] = Selection{item.Namespace, item.Name, cmp.Or(item.Interface, item.InterfaceRequest), all[i]}
	}
	return elements, nil
}

// FormatSelections writes the JSON form. It names every interface, so that leaving one element out renames no other.
func FormatSelections(elements []Selection) (string, error) {
	if len(elements) == 0 {
		return "", nil
	}
	list := make([]map[string]any, len(elements))
	for i, e := range elements {
		list[i] = map[string]any{}
		for key, value := range e.keys {
			list[i][key] = value
		}
		list[i]["namespace"], list[i]["name"], list[i]["interface"] = e.Namespace, e.Name, e.Interface
	}
	text, err := json.Marshal(list)
	return string(text), err
}
