//go:build containers_image_openpgp

package image

import (
	"context"
	"errors"
	"fmt"

	"github.com/containers/image/v5/signature"
	"github.com/containers/image/v5/types"
)

func enforcePolicy(ctx context.Context, file string, img types.UnparsedImage) error {
	policy, err := signature.NewPolicyFromFile(file)
	if err != nil {
		return err
	}
	checker, err := signature.NewPolicyContext(policy)
	if err != nil {
		return err
	}
	allowed, err := checker.IsRunningImageAllowed(ctx, img)
	if !allowed || err != nil {
		err = fmt.Errorf("%s does not accept it: %w", file, err)
	}
	return errors.Join(err, checker.Destroy())
}
