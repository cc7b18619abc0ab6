// Package fault describes something that is wrong on a device. status prints
// faults, and health decides from them whether the boot was good.
package fault

// Severity says whether pods suffer from a fault.
type Severity string

// The severities.
const (
	// Error means that some pod cannot get a network, or gets one that does not work.
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Fault is one thing that is wrong, and its cure.
type Fault struct {
	// Kind is a lasting name, such as interface-missing, for programs to match.
	Kind     string   `json:"kind"`
	Severity Severity `json:"severity"`
	// Network is the namespace/name of the network that it concerns, if there is just one.
	Network string `json:"network,omitempty"`
	Message string `json:"message"`
	Cure    string `json:"cure"`

	// FailsHealth is for faults of the image itself. It can roll a device back,
	// so it is never set for a cable, a missing NIC or another machine.
	FailsHealth bool `json:"failsHealth"`
	// Transient faults are normal early in a boot. health waits for them to clear.
	Transient bool `json:"-"`
}

// String is the fault as people read it, with its cure on a second line.
func (f Fault) String() string {
	subject := ""
	if f.Network != "" {
		subject = "network " + f.Network + ": "
	}
	return string(f.Severity) + ": " + subject + f.Message + " [" + f.Kind + "]\n  cure: " + f.Cure
}
