//go:build !containers_image_openpgp

package image

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/containers/image/v5/types"
)

// enforcePolicy cannot verify a signature, so it passes only an image of which
// the policy asks nothing.
func enforcePolicy(_ context.Context, file string, img types.UnparsedImage) error {
	type requirement struct{ Type string }
	var policy struct {
		Default    []requirement
		Transports map[string]map[string][]requirement
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, &policy); err != nil {
		return fmt.Errorf("read %s: %w", file, err)
	}
	ref, required := img.Reference(), policy.Default
	for _, scope := range slices.Concat([]string{ref.PolicyConfigurationIdentity()},
		ref.PolicyConfigurationNamespaces(), []string{""}) {
		if scoped, ok := policy.Transports[ref.Transport().Name()][scope]; ok {
			required = scoped
			break
		}
	}
	if !slices.Equal(required, []requirement{{"insecureAcceptAnything"}}) {
		return errNeedsTags("check what " + file + " demands")
	}
	return nil
}
