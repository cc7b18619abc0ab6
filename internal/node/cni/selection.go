package cni

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
)

// RequestsNetworks reports whether a pod with these annotations needs a NAD.
func RequestsNetworks(annotations map[string]string) bool {
	return annotations[device.NetworksAnnotation] != "" || annotations[device.DefaultNetworkAnnotation] != ""
}

// Selection is one network in an annotation.
type Selection struct {
	Namespace, Name string
	// Interface is the name that the pod chose, or else the one that Multus gives to that position.
	Interface string
	// WantsDefaultRoute says that it has a default-route. An empty list asks for the network's own.
	WantsDefaultRoute bool
	// IsPrimary says that it is in the default-network annotation. Only Requested sets it.
	IsPrimary bool
	keys      map[string]json.RawMessage
}

// Requested lists the networks of both annotations. It leaves one that cannot be read for Multus to report.
func Requested(annotations map[string]string, podNamespace string) []Selection {
	primary, _ := ParseSelections(annotations[device.DefaultNetworkAnnotation], device.DefaultNetworkNamespace)
	for i := range primary {
		primary[i].IsPrimary = true
	}
	extra, _ := ParseSelections(annotations[device.NetworksAnnotation], podNamespace)
	return append(primary, extra...)
}

// ID is the NAD's namespace/name.
func (s Selection) ID() string { return s.Namespace + "/" + s.Name }

// ParseSelections reads either form of an annotation. Judging the values is left to Multus.
func ParseSelections(text, namespace string) ([]Selection, error) {
	var selections []Selection
	if strings.ContainsAny(text, `[{"`) {
		var err error
		if selections, err = parseJSON(text); err != nil {
			return nil, fmt.Errorf("the annotation is not a JSON list of networks: %w", err)
		}
	} else if text != "" {
		for item := range strings.SplitSeq(text, ",") {
			var s Selection
			s.Namespace, s.Name, s.Interface = device.SplitSelection(item)
			selections = append(selections, s)
		}
	}
	for i := range selections {
		s := &selections[i]
		s.Namespace, s.Interface = cmp.Or(s.Namespace, namespace), cmp.Or(s.Interface, fmt.Sprintf("net%d", i+1))
	}
	return selections, nil
}

func parseJSON(text string) ([]Selection, error) {
	var all []map[string]json.RawMessage
	var known []struct {
		Namespace, Name, Interface, InterfaceRequest string
		DefaultRoute                                 *json.RawMessage `json:"default-route"`
	}
	if err := cmp.Or(json.Unmarshal([]byte(text), &all), json.Unmarshal([]byte(text), &known)); err != nil {
		return nil, err
	}
	selections := make([]Selection, len(known))
	for i, item := range known {
		selections[i] = Selection{
			Namespace: item.Namespace, Name: item.Name, Interface: cmp.Or(item.Interface, item.InterfaceRequest),
			WantsDefaultRoute: item.DefaultRoute != nil, keys: all[i],
		}
	}
	return selections, nil
}

// FormatSelections writes the JSON form. It names every interface, so that leaving one network out renames no other.
func FormatSelections(selections []Selection) (string, error) {
	if len(selections) == 0 {
		return "", nil
	}
	list := make([]map[string]any, len(selections))
	for i, s := range selections {
		list[i] = map[string]any{}
		for key, value := range s.keys {
			list[i][key] = value
		}
		list[i]["namespace"], list[i]["name"], list[i]["interface"] = s.Namespace, s.Name, s.Interface
	}
	text, err := json.Marshal(list)
	return string(text), err
}
