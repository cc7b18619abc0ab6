package cniassets

import (
	"context"
	"slices"
)

// ObtainPlugins is [Obtain] for those of the layer's plugins that are named, and spends nothing on its other binaries.
func ObtainPlugins(ctx context.Context, req Request, names []string) ([]File, error) {
	req.only = append([]string{}, names...)
	set, err := Obtain(ctx, req)
	if err != nil {
		return nil, err
	}
	var files []File
	for _, asset := range set.Plugins {
		files = append(files, asset.Binaries...)
	}
	return files, nil
}

// narrow keeps the named binaries, or all for nil, and reports whether any is left.
func (r *recipe) narrow(only []string) bool {
	if only != nil {
		r.binaries = slices.DeleteFunc(slices.Clone(r.binaries), func(name string) bool {
			return name == multusName || !slices.Contains(only, name)
		})
	}
	return len(r.binaries) > 0
}
