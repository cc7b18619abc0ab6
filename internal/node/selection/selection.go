// Package selection reads the annotations by which a pod asks for networks.
package selection

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

// The annotations.
const (
	Networks = "k8s.v1.cni.cncf.io/networks"
	// DefaultNetwork replaces the primary network. Its NAD is in DefaultNetworkNamespace unless it says otherwise.
	DefaultNetwork          = "v1.multus-cni.io/default-network"
	DefaultNetworkNamespace = "kube-system"
)

// Asks reports whether a pod with these annotations needs a NAD.
func Asks(annotations map[string]string) bool {
	return annotations[Networks] != "" || annotations[DefaultNetwork] != ""
}

// Element is one network in an annotation.
type Element struct {
	Namespace, Name string
	// Interface is the name that the pod chose, or else the one that Multus gives to that position.
	Interface string
	keys      map[string]json.RawMessage
}

// ID is the NAD's namespace/name.
func (e Element) ID() string { return e.Namespace + "/" + e.Name }

// Parse reads either form of an annotation. Judging the values is left to Multus.
func Parse(text, namespace string) ([]Element, error) {
	var elements []Element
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

func parseShort(item string) Element {
	namespace, rest, qualified := strings.Cut(item, "/")
	if !qualified {
		namespace, rest = "", item
	}
	name, ifName, _ := strings.Cut(rest, "@")
	return Element{Namespace: strings.TrimSpace(namespace), Name: strings.TrimSpace(name), Interface: strings.TrimSpace(ifName)}
}

func parseJSON(text string) ([]Element, error) {
	var all []map[string]json.RawMessage
	var known []struct{ Namespace, Name, Interface, InterfaceRequest string }
	if err := cmp.Or(json.Unmarshal([]byte(text), &all), json.Unmarshal([]byte(text), &known)); err != nil {
		return nil, err
	}
	elements := make([]Element, len(known))
	for i, item := range known {
		elements[i] = Element{item.Namespace, item.Name, cmp.Or(item.Interface, item.InterfaceRequest), all[i]}
	}
	return elements, nil
}

// Format writes the JSON form. It names every interface, so that leaving one element out renames no other.
func Format(elements []Element) (string, error) {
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
