package cri

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/platform"
	"github.com/netlayer/netlayer/internal/node/host"
)

const startPath = device.RunDir + "/start.json"

// Start is what Prepare found and did at a start of a platform that embeds containerd.
// Only then can the unit's environment be seen.
type Start struct {
	Options map[string]Option `json:"options,omitempty"`
	// Links lead to the shim. They are those of every start in this boot.
	Links []string `json:"links,omitempty"`
	// Failures has the reason for each directory that could not be hooked.
	Failures map[string]string `json:"failures,omitempty"`

	// asServer is false if the unit's command is unknown.
	asServer bool
}

// LastStart is empty if there has been none in this boot.
func LastStart(layer *host.Layer) Start { return readStart(layer.Path(startPath)) }

func readStart(path string) Start {
	if start, err := device.ReadJSON[Start](path); err == nil {
		return *start
	}
	return Start{}
}

// NeedsOtherServers reports whether a server leaves the API or its datastore to others.
func (s Start) NeedsOtherServers() bool {
	return s.Options[noAPIServerOption].IsOn() || s.Options[noEtcdOption].IsOn()
}

// lacksBuiltIn is false on an agent, which learns that from its server.
func (s Start) lacksBuiltIn(embedded *platform.EmbeddedContainerd) bool {
	return embedded.BuiltIn == nil || s.Options[embedded.BuiltIn.Option].Last().Value == embedded.BuiltIn.Off
}

func newStart(ctx context.Context, on *platform.Platform, warnings io.Writer) Start {
	unit := os.Getenv(specifierPrefix + "n")
	args, err := unitCommand(ctx, unit)
	if err != nil {
		fmt.Fprintf(warnings, "the flags of %s are unknown: %v\n", unit, err)
	}
	return Start{
		Options: readOptions(on, unit, args), Links: readStart(startPath).Links, Failures: map[string]string{},
		asServer: len(args) > 1 && args[1] == "server",
	}
}

// unitCommand is empty when Prepare is run by hand.
func unitCommand(ctx context.Context, unit string) ([]string, error) {
	if unit == "" {
		return nil, nil
	}
	files, err := unitFiles(ctx, unit)
	var last string
	for _, file := range files {
		for _, line := range execStarts(file) {
			last = line
		}
	}
	if err != nil {
		return nil, err
	}
	return commandWords(last, os.LookupEnv)
}
