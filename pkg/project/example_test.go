package project_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/netlayer/netlayer/pkg/project"
)

func ExampleLoad() {
	p, err := project.Load(context.Background(), "netlayer.toml", project.LoadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for _, network := range p.Networks().Networks {
		fmt.Println(p.Spec().Name, "has", network.ID(), network.Plugins)
	}
	// Output: factory has default/cameras [bridge host-local]
}

func ExampleCheckError() {
	_, err := project.Load(context.Background(), "mistake.toml", project.LoadOptions{})
	if failed, ok := errors.AsType[*project.CheckError](err); ok {
		for _, finding := range failed.Report.Findings {
			fmt.Println(finding.Position, finding.Severity)
		}
	}
	// Output: mistake.toml:2:12 error
}

func ExampleCheck() {
	report, err := project.Check(context.Background(), project.CheckOptions{Paths: []string{"nads"}, Strict: true})
	if err != nil {
		log.Fatal(err)
	}
	for _, finding := range report.Findings {
		fmt.Println(finding.Position, finding.Severity, finding.Rule)
	}
	fmt.Println("passed:", report.Err() == nil)
	// Output:
	// nads/lan.yaml:11:64 warning key-unknown
	// passed: false
}

func ExampleProject_Build() {
	ctx := context.Background()
	p, err := project.Load(ctx, "netlayer.toml", project.LoadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	output, err := p.Build(ctx, project.BuildOptions{Dir: "out", Arch: "amd64"})
	if err != nil {
		log.Fatal(err)
	}
	entries, err := os.ReadDir(output.Dir)
	if err != nil {
		log.Fatal(err)
	}
	for _, entry := range entries {
		fmt.Println(entry.Name())
	}
	// Output:
	// .netlayer-output
	// Containerfile
	// Containerfile.fragment
	// blueprint.toml
	// repo
	// rootfs
	// sbom.cdx.json
}

func ExampleProject_Layer() {
	ctx := context.Background()
	p, err := project.Load(ctx, "netlayer.toml", project.LoadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	layer, err := p.Layer(ctx, project.LayerOptions{Arch: "amd64"})
	if err != nil {
		log.Fatal(err)
	}
	for _, group := range layer.Groups {
		fmt.Println(group.Name)
	}
	// Output:
	// multus
	// plugins
	// node
	// networks
}

func ExampleProject_Publish() {
	ctx := context.Background()
	p, err := project.Load(ctx, "netlayer.toml", project.LoadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	// An OCI layout here; a registry would be registry.example.com/edge/{name}:{version}.
	published, err := p.Publish(ctx, project.PublishOptions{Destination: "oci:images:{name}-{version}"})
	if err != nil {
		log.Fatal(err)
	}
	algorithm, hex, _ := strings.Cut(published.Digest, ":")
	fmt.Println(published.Destination, algorithm, len(hex))
	// Output: oci:images:factory-1.0.0 sha256 64
}

func ExamplePublishAll() {
	ctx := context.Background()
	var sites []*project.Project
	for _, path := range []string{"netlayer.toml", "north.toml"} {
		p, err := project.Load(ctx, path, project.LoadOptions{})
		if err != nil {
			log.Fatal(err)
		}
		sites = append(sites, p)
	}
	all, err := project.PublishAll(ctx, sites, project.PublishOptions{Destination: "oci:fleet:{name}"})
	if err != nil {
		log.Fatal(err)
	}
	for _, published := range all {
		fmt.Println(published.Destination)
	}
	// Output:
	// oci:fleet:factory
	// oci:fleet:north
}
