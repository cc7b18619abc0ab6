// Package sitetable reads a fleet's table of sites as people save it, keeping positions.
package sitetable

import (
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/pkg/source"
)

// Table is a site table with its rows gathered by site.
type Table struct {
	File string
	// Columns are those that hold values.
	Columns []Column
	// Sites are in the order of their first rows.
	Sites []Site
}

// Column is a header cell. site.Key tells which names are the same.
type Column struct {
	Name string
	Pos  source.Position
}

// Site is the rows that share a name.
type Site struct {
	Name string
	// Pos is the place of the name in the first row.
	Pos source.Position
	// Cells are that row's, one for each of the table's Columns.
	Cells   []Cell
	Devices []site.Device
}

// Cell is a value without the space around it. An empty one takes the default.
type Cell struct {
	Text string
	Pos  source.Position
}
