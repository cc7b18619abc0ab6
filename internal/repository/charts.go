package repository

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ChartFile is the file that makes a directory a Helm chart.
const ChartFile = "Chart.yaml"

func isChart(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, ChartFile))
	return err == nil && info.Mode().IsRegular()
}

// ChartOf is the directory of the nearest chart above a file, or "".
func ChartOf(path string) string {
	for dir := filepath.Dir(path); ; dir = filepath.Dir(dir) {
		if isChart(dir) {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// placeInChart leaves a chart's templates to Helm.
func (r *Repository) placeInChart(f *file, chart string) {
	if chart == "" || f.skipped {
		return
	}
	below, _ := filepath.Rel(chart, f.path) // The walk joined the one to the other.
	f.skipped = f.hasActions && slices.Contains(strings.Split(below, "/"), "templates")
	if f.showsNetworks && (f.skipped || filepath.Base(below) == "values.yaml") {
		r.addChart(chart)
	}
}

// addChart relies on a chart's files being walked in a row.
func (r *Repository) addChart(dir string) {
	if len(r.Charts) == 0 || r.Charts[len(r.Charts)-1] != dir {
		r.Charts = append(r.Charts, dir)
	}
}
