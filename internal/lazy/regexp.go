// Package lazy keeps work out of the program's start.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles a pattern on its first use.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
