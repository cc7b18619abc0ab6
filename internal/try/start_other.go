//go:build !linux

package try

import (
	"context"
	"errors"
)

func start(context.Context, *job) (Result, error) {
	return Result{}, errors.New("the plugins need Linux; run netlayer try in a Linux virtual machine, " +
		"or in a container started with --privileged")
}
