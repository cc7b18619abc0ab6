package cni

import (
	"errors"
	"fmt"

	"github.com/containernetworking/cni/pkg/types"
)

// TryAgain is a failure that will pass by itself.
func TryAgain(format string, args ...any) error {
	return types.NewError(types.ErrTryAgainLater, fmt.Sprintf(format, args...), "")
}

// IsTryAgain also knows such a failure that a plugin has reported.
func IsTryAgain(err error) bool {
	reported, ok := errors.AsType[*types.Error](err)
	return ok && reported.Code == types.ErrTryAgainLater
}
