package whereabouts

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"

	"github.com/netlayer/netlayer/internal/node/kube"
)

type crdSpec struct {
	Versions []struct {
		Name   string
		Schema struct{ OpenAPIV3Schema schema }
	}
}

type schema struct {
	Required             []string
	Properties           map[string]schema
	AdditionalProperties *schema
	KeepsUnknown         bool `json:"x-kubernetes-preserve-unknown-fields"`
}

// ensureCRD makes a CRD. One that is there is not ours to change, but must store what the baked whereabouts writes.
func (i installer) ensureCRD(ctx context.Context, name string) error {
	baked, err := i.read(name, "")
	if err != nil {
		return err
	}
	var live struct{ Spec crdSpec }
	if err := i.admin.Get(ctx, baked.path, &live); kube.IsNotFound(err) {
		if err := i.admin.Create(ctx, path.Dir(baked.path), baked.fields, nil); kube.Code(err) != http.StatusConflict {
			return err
		}
		return nil
	} else if err != nil {
		return err
	}
	var want crdSpec
	if err := json.Unmarshal(baked.fields["spec"], &want); err != nil {
		return err
	}
	lack := "lacks version " + want.Versions[0].Name
	for _, version := range live.Spec.Versions {
		if version.Name == want.Versions[0].Name {
			lack = version.Schema.OpenAPIV3Schema.lackOf(want.Versions[0].Schema.OpenAPIV3Schema)
		}
	}
	if lack == "" {
		return nil
	}
	return fmt.Errorf("the CRD %s is of an older whereabouts, and %s; on a server, run kubectl apply -f %s, "+
		"which keeps the pools", path.Base(baked.path), lack, baked.file)
}

// lackOf says how s would refuse or prune an object that fits want, and is empty if it would not.
func (s schema) lackOf(want schema) string {
	for _, key := range s.Required {
		// The baked whereabouts leaves this one out.
		if key == "containerid" {
			return "demands " + key + ", so no pod would get an address"
		}
	}
	if want.AdditionalProperties != nil && s.AdditionalProperties != nil {
		return s.AdditionalProperties.lackOf(*want.AdditionalProperties)
	}
	for _, key := range slices.Sorted(maps.Keys(want.Properties)) {
		have, known := s.Properties[key]
		if !known && !s.KeepsUnknown && key != "containerid" {
			return "drops " + key + ", so pods would not give their addresses back"
		}
		if lack := have.lackOf(want.Properties[key]); known && lack != "" {
			return lack
		}
	}
	return ""
}
