package report

import "fmt"

// UsageError is a mistake in a command's flags or arguments, which has an exit status of its own.
type UsageError struct{ error }

// Usagef formats a UsageError.
func Usagef(format string, args ...any) error {
	return UsageError{fmt.Errorf(format, args...)}
}
