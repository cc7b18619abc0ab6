package try

import "strings"

// Outcome says what came of a network.
type Outcome string

// The outcomes.
const (
	Passed Outcome = "passed"
	Failed Outcome = "failed"
	// NotTried says nothing about the network: it needs what cannot be had here.
	NotTried Outcome = "not-tried"
)

// Result is one network's trial.
type Result struct {
	Network string `json:"network"`
	// Place is the file and line that define the network.
	Place   string  `json:"place,omitempty"`
	Outcome Outcome `json:"outcome"`
	// Reason says why it failed, or was not tried.
	Reason string `json:"reason,omitempty"`
	// Pod names the object in the manifests whose request was used, if one was.
	Pod string `json:"pod,omitempty"`
	// MadeUp lists what a device, its site or a pod would have to supply.
	MadeUp []string `json:"madeUp,omitempty"`

	Interfaces []Interface `json:"interfaces,omitempty"`
	Routes     []Route     `json:"routes,omitempty"`
	Rules      []Rule      `json:"rules,omitempty"`
}

// Interface is one that the network gave the pod.
type Interface struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	MAC  string `json:"mac,omitempty"`
	MTU  int    `json:"mtu"`
	Up   bool   `json:"up"`
	// Addresses lacks the link-local one that IPv6 gives every interface.
	Addresses []string `json:"addresses,omitempty"`
}

// Route is one of the pod's routes. Table is 0 for the main one.
type Route struct {
	To        string `json:"to"`
	Via       string `json:"via,omitempty"`
	Interface string `json:"interface,omitempty"`
	Metric    int    `json:"metric,omitempty"`
	Table     int    `json:"table,omitempty"`
}

// Rule sends the traffic from a source to a table of routes.
type Rule struct {
	From  string `json:"from"`
	Table int    `json:"table"`
}

func (r Result) isNamed(name string) bool {
	return r.Network == name || strings.HasSuffix(r.Network, "/"+name)
}
