//go:build device

package device

import (
	"flag"
	"testing"
)

var given settings

func init() { given.declare(flag.CommandLine) }

// TestDevice runs the suite on the device that the flags name.
func TestDevice(t *testing.T) { given.run(t) }
