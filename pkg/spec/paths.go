package spec

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/pkg/source"
)

// besideFile resolves a path that the spec at file holds.
func besideFile(file, path string) string {
	if places := existingPlaces(file, path); len(places) > 0 {
		return places[0]
	}
	return fsutil.Beside(file, path)
}

// checkOneMeaning refuses a path in a linked spec that names one thing beside
// the link and another beside its target. Users mean either.
func checkOneMeaning(pos source.Position, path string) source.Findings {
	places := existingPlaces(pos.File, path)
	if len(places) < 2 {
		return nil
	}
	return source.Findings{ruleValue.Errorf(pos,
		"this spec is a symbolic link, so %q could be %s or %s; name the spec by its real path, "+
			"or replace the link with a spec that extends it", path, places[0], places[1])}
}

// existingPlaces lists what a path names beside file and, if that is a link, beside its target.
func existingPlaces(file, path string) []string {
	holders := []string{file}
	if target, err := filepath.EvalSymlinks(file); err == nil {
		holders = append(holders, target)
	}
	var places []string
	for _, holder := range holders {
		if place := fsutil.Beside(holder, path); firstFile(place) != "" {
			places = append(places, place)
		}
	}
	return slices.CompactFunc(places, func(a, b string) bool { return fsutil.SameFile(firstFile(a), firstFile(b)) })
}

// firstFile is the path for the first architecture with which it exists, or "".
func firstFile(path string) string {
	for _, arch := range device.Architectures() {
		file := strings.ReplaceAll(path, "{arch}", arch)
		if _, err := os.Stat(file); err == nil {
			return file
		}
	}
	return ""
}
