package cri

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/netlayer/netlayer/internal/device/platform"
)

// The options that k3s and RKE2 share, as far as they concern us.
const (
	DataDirOption  = "data-dir"
	EndpointOption = "container-runtime-endpoint"
	DockerOption   = "docker"

	configOption      = "config"
	noAPIServerOption = "disable-apiserver"
	noEtcdOption      = "disable-etcd"
)

// Option is all that a platform was given for one of its flags, in order.
type Option []Given

// Given is one value, and the file, flag or variable that gave it.
type Given struct {
	Value  string `json:"value"`
	Source string `json:"source"`
}

// Last is what counts of an option that takes one value.
func (o Option) Last() Given {
	if len(o) == 0 {
		return Given{}
	}
	return o[len(o)-1]
}

// IsOn is for a switch.
func (o Option) IsOn() bool {
	value := strings.ToLower(o.Last().Value)
	on, _ := strconv.ParseBool(value)
	return on || value == "yes" || value == "on" // As in YAML 1.1.
}

// Giving lists the sources that give an item to an option that takes a list.
func (o Option) Giving(item string) (sources []string) {
	for _, given := range o {
		if slices.Contains(strings.Split(given.Value, ","), item) {
			sources = append(sources, given.Source)
		}
	}
	return slices.Compact(sources)
}

// readOptions reads those that concern us, and so no token. Flags follow the files; a variable is the default.
func readOptions(on *platform.Platform, unit string, args []string) map[string]Option {
	embedded := on.Embedded
	names := []string{DataDirOption, EndpointOption, DockerOption, noAPIServerOption, noEtcdOption}
	variables := map[string]string{DataDirOption: "DATA_DIR"}
	if embedded.BuiltIn != nil {
		names = append(names, embedded.BuiltIn.Option)
	}
	if own := on.OwnMultus; own != nil {
		names, variables[own.Option] = append(names, own.Option), strings.ToUpper(own.Option)
	}
	flags := readFlags(args, unit)
	files := readOptionFiles(cmp.Or(os.Getenv(embedded.VariablePrefix+"CONFIG_FILE"),
		flags[configOption].Last().Value, embedded.OptionsFile))

	options := map[string]Option{}
	for _, name := range names {
		variable := embedded.VariablePrefix + variables[name]
		if option := slices.Concat(files[name], flags[name]); len(option) > 0 {
			options[name] = option
		} else if value := os.Getenv(variable); value != "" {
			options[name] = Option{{value, variable + " in the environment of " + unit}}
		}
	}
	return options
}

func readFlags(args []string, unit string) map[string]Option {
	flags := map[string]Option{}
	for i, arg := range args {
		if !strings.HasPrefix(arg, "-") {
			continue
		}
		flag, value, hasValue := strings.Cut(arg, "=")
		name := longName(strings.TrimLeft(flag, "-"))
		switch {
		case hasValue:
		case name == DockerOption || name == noAPIServerOption || name == noEtcdOption:
			value = "true"
		case i+1 < len(args):
			value = args[i+1]
		}
		flags[name] = append(flags[name], Given{value, flag + " in " + unit})
	}
	return flags
}

func longName(name string) string {
	return cmp.Or(map[string]string{"c": configOption, "d": DataDirOption}[name], name)
}

// readOptionFiles reads a file and then its drop-ins, in which KEY replaces and KEY+ appends.
// A broken one is for the platform to report.
func readOptionFiles(first string) map[string]Option {
	files := []string{first}
	for _, path := range entriesOf(first + ".d") {
		if extension := strings.ToLower(filepath.Ext(path)); extension == ".yaml" || extension == ".yml" {
			files = append(files, path)
		}
	}
	options := map[string]Option{}
	for _, file := range files {
		var document yaml.Node
		if data, err := os.ReadFile(file); err != nil || yaml.Unmarshal(data, &document) != nil ||
			len(document.Content) == 0 || document.Content[0].Kind != yaml.MappingNode {
			continue
		}
		for pair := range slices.Chunk(document.Content[0].Content, 2) {
			key, appends := strings.CutSuffix(pair[0].Value, "+")
			name := longName(key)
			if !appends {
				options[name] = nil
			}
			values := make([]string, 1)
			if pair[1].Decode(&values[0]) != nil && pair[1].Decode(&values) != nil {
				continue
			}
			for _, value := range values {
				options[name] = append(options[name], Given{value, file})
			}
		}
	}
	return options
}
