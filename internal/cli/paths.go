package cli

import (
	"errors"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/pkg/spec"
)

// oneSpec is the -f of a command that takes a single spec, where a second would be dropped silently.
type oneSpec struct {
	path  *string
	isSet bool
}

func addSpecFlag(cmd *cobra.Command, path *string, usage string) {
	*path = spec.DefaultFile
	cmd.Flags().VarP(&oneSpec{path: path}, "file", "f", usage)
}

func (s *oneSpec) String() string { return *s.path }

func (s *oneSpec) Type() string { return "string" }

func (s *oneSpec) Set(path string) error {
	// Cobra parses the flags twice when it completes a command line.
	if s.isSet && path != *s.path {
		return errors.New("this command takes one spec; run it once for each")
	}
	*s.path, s.isSet = path, true
	return nil
}

// manySpecs joins the specs of a repeated -f with those that a shell makes of -f sites/*.toml.
func manySpecs(cmd *cobra.Command, flagged, args []string) []string {
	if len(args) > 0 && !cmd.Flags().Changed("file") {
		return args
	}
	return slices.Concat(flagged, args)
}

// shellPath quotes a path for a command line that we print.
func shellPath(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	return shellescape.Quote(path)
}
