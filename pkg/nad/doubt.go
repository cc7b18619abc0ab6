package nad

import "github.com/netlayer/netlayer/pkg/source"

// Doubt says how an object may differ from the one that a cluster gets. It is zero for what the user named.
type Doubt struct {
	// Placeholders says that something may yet fill in a ${X}, a {{ x }} or a CHANGEME.
	Placeholders bool
	// Draft says that anything in it may change, or that it is of no concern, so that no finding is an error.
	Draft bool
	// Filled are the variables that Flux fills in.
	Filled []Variable
}

// Variable is a ${name} that was given a value.
type Variable struct {
	// At is where it is used. From is where the value is set, and zero for a default.
	At, From source.Position
	// IsGuess says that something outside the files may override the value.
	IsGuess bool
}

// Apply makes a finding on the variable's line say where the value is from, and how sure that is.
func (v Variable) Apply(f *source.Finding) {
	if f.File != v.At.File || f.Line != v.At.Line {
		return
	}
	if v.IsGuess {
		f.Severity = source.Warning
	}
	if v.From != (source.Position{}) {
		f.Message += " (with the value at " + v.From.String() + ")"
	}
}
