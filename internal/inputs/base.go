package inputs

import (
	"fmt"

	"github.com/netlayer/netlayer/pkg/spec"
)

// BaseDigest is the digest that the lock, which may be nil, pins for the spec's base. It is empty if there is none.
func BaseDigest(s *spec.Spec, lock *spec.Lock) string {
	if lock == nil {
		return ""
	}
	return lock.BaseDigest(s.Base)
}

// BaseError adds to an error about the base the line that names it.
func BaseError(s *spec.Spec, err error) error {
	return fmt.Errorf("%s: the base: %w", s.Tree.At("base"), err)
}
