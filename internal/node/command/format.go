package command

import (
	"encoding/json"
	"errors"
	"flag"
	"io"
)

// Format is how a report is printed.
type Format string

// The formats.
const (
	Text Format = "text"
	JSON Format = "json"
)

// FormatFlag adds --format.
func FormatFlag(flags *flag.FlagSet) *Format {
	format := Text
	flags.Func("format", "print as `text` (the default) or json", func(value string) error {
		if format = Format(value); format != Text && format != JSON {
			return errors.New("it is text or json")
		}
		return nil
	})
	return &format
}

// WriteJSON prints a report, indented.
func WriteJSON[Report any](w io.Writer, report Report) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(report)
}
