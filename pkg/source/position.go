// Package source holds what every reader and checker shares: places in users'
// files, values that remember their place, and findings about them.
package source

import (
	"cmp"
	"fmt"
)

// Position is a place in a file. Line and Column start at 1, and Column counts
// characters. Both are 0 for a file as a whole.
type Position struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

// String gives the file:line:column form that editors follow.
func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Compare orders positions by file, line and column.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.File, other.File), cmp.Compare(p.Line, other.Line), cmp.Compare(p.Column, other.Column))
}
