// Package fault declares all that can be wrong on a device. status prints
// faults, and health decides from them whether the boot was good.
package fault

import (
	"bytes"
	"encoding/json"
)

type severity string

const (
	// severityError means that some pod cannot get a network, or gets one that does not work.
	severityError   severity = "error"
	severityWarning severity = "warning"
)

// declaration is a row of the table in kinds.go.
type declaration struct {
	// name never changes, as programs match it.
	name string
	// severity is an error instead while the condition in errorIf holds.
	severity severity
	errorIf  string
	// transient faults are normal early in a boot. health waits for them to clear.
	transient bool
	// A kind fails health always, while the condition in failsHealthIf holds, or else never. That can roll a device
	// back, so it is only for faults of the image itself: not for a cable, a missing NIC or another machine.
	failsHealth   bool
	failsHealthIf string
	meaning       string
}

var declarations []*declaration

func declare(d declaration) Kind {
	declarations = append(declarations, &d)
	return Kind{declared: &d}
}

// declareConditional is for a declaration that has errorIf or failsHealthIf.
func declareConditional(d declaration) Conditional { return Conditional{declare(d).declared} }

// Kind is a declared kind of fault.
type Kind struct {
	declared       *declaration
	conditionHolds bool
}

// Conditional is a kind whose declaration has a condition, which the code that finds the fault must decide.
type Conditional struct{ declared *declaration }

// When says whether the declaration's condition holds.
func (c Conditional) When(holds bool) Kind { return Kind{c.declared, holds} }

// New returns a fault of this kind.
func (k Kind) New(message, cure string) Fault { return Fault{kind: k, message: message, cure: cure} }

// IsError reports whether pods suffer from a fault of this kind.
func (k Kind) IsError() bool {
	return k.declared.severity == severityError || k.conditionHolds && k.declared.errorIf != ""
}

// Fault is one thing that is wrong, and its cure. Only Kind.New makes one.
type Fault struct {
	kind                   Kind
	network, message, cure string
}

// On returns the fault for one network, given as namespace/name.
func (f Fault) On(network string) Fault {
	f.network = network
	return f
}

// Is reports whether the fault is of that kind, whether or not its condition holds.
func (f Fault) Is(c Conditional) bool { return f.kind.declared == c.declared }

// Name is the name of its kind, such as interface-missing.
func (f Fault) Name() string { return f.kind.declared.name }

// Network is empty unless the fault concerns just one.
func (f Fault) Network() string { return f.network }

// Message says what is wrong.
func (f Fault) Message() string { return f.message }

// Cure says what to do about it.
func (f Fault) Cure() string { return f.cure }

// IsError reports whether pods suffer from the fault.
func (f Fault) IsError() bool { return f.kind.IsError() }

// IsTransient reports whether health should wait for the fault to clear.
func (f Fault) IsTransient() bool { return f.kind.declared.transient }

// FailsHealth reports whether the fault can roll the device back.
func (f Fault) FailsHealth() bool {
	return f.kind.declared.failsHealth || f.kind.conditionHolds && f.kind.declared.failsHealthIf != ""
}

func (f Fault) severity() severity {
	if f.IsError() {
		return severityError
	}
	return severityWarning
}

// String is the fault as people read it, with its cure on a second line.
func (f Fault) String() string {
	subject := ""
	if f.network != "" {
		subject = "network " + f.network + ": "
	}
	return string(f.severity()) + ": " + subject + f.message + " [" + f.Name() + "]\n  cure: " + f.cure
}

// MarshalJSON writes an element of the faults of status --format json.
func (f Fault) MarshalJSON() ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // The caller's encoder decides that.
	err := encoder.Encode(struct {
		Kind        string   `json:"kind"`
		Severity    severity `json:"severity"`
		Network     string   `json:"network,omitempty"`
		Message     string   `json:"message"`
		Cure        string   `json:"cure"`
		FailsHealth bool     `json:"failsHealth"`
	}{f.Name(), f.severity(), f.network, f.message, f.cure, f.FailsHealth()})
	return text.Bytes(), err
}
