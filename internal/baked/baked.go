// Package baked reads back what a layer holds about networks and sites, for the commands that take a spec or an image.
package baked

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/pkg/image"
	"github.com/netlayer/netlayer/pkg/layer"
)

// Contents are the files in which a layer describes itself.
type Contents struct {
	Description device.Description
	// DescriptionJSON has the keys of later releases too.
	DescriptionJSON []byte
	Objects         device.ObjectList
	// Template is nil unless the description is PerSite.
	Template *site.Template
	// Table is nil too if the spec has none, or leaves it out.
	Table *site.Table
}

// FromImage fetches only the image's small layer. For an image with no netlayer layer the error is fs.ErrNotExist.
func FromImage(ctx context.Context, img *image.Image) (*Contents, error) {
	files, err := img.ReadFiles(ctx, device.DescriptionPath, device.ObjectsPath, device.FilesPath)
	if err != nil {
		return nil, err
	}
	// To look for a file that is not there would fetch every layer, and might find an earlier build's.
	listed := strings.Split(string(files[device.FilesPath]), "\n")
	optional := slices.DeleteFunc([]string{device.TemplatePath, device.TablePath},
		func(path string) bool { return !slices.Contains(listed, path) })
	if len(optional) > 0 {
		more, err := img.ReadFiles(ctx, optional...)
		if errors.Is(err, fs.ErrNotExist) {
			// Not wrapped: this image has a layer, so it must not pass for one that has none.
			return nil, fmt.Errorf("the netlayer layer is incomplete: %s", err.Error())
		} else if err != nil {
			return nil, err
		}
		for _, path := range optional {
			files[path] = more[path]
		}
	}
	return Parse(files)
}

// FromLayer gives what FromImage would for the layer's image.
func FromLayer(l *layer.Layer) (*Contents, error) {
	files := map[string][]byte{}
	for _, file := range l.Files() {
		switch file.Path {
		case device.DescriptionPath, device.ObjectsPath, device.TemplatePath, device.TablePath:
			var err error
			if files[file.Path], err = content(file); err != nil {
				return nil, err
			}
		}
	}
	return Parse(files)
}

func content(file layer.File) ([]byte, error) {
	r, err := file.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// Parse takes the files by their paths on a device.
func Parse(files map[string][]byte) (*Contents, error) {
	c := &Contents{DescriptionJSON: files[device.DescriptionPath]}
	if err := decode(files, device.DescriptionPath, &c.Description); err != nil {
		return nil, err
	}
	if err := decode(files, device.ObjectsPath, &c.Objects); err != nil {
		return nil, err
	}
	if !c.Description.PerSite {
		return c, nil
	}
	c.Template = &site.Template{}
	if err := decode(files, device.TemplatePath, c.Template); err != nil {
		return nil, err
	}
	if files[device.TablePath] == nil {
		return c, nil
	}
	c.Table = &site.Table{}
	if err := decode(files, device.TablePath, c.Table); err != nil {
		return nil, err
	}
	return c, nil
}

func decode[T device.Description | device.ObjectList | site.Template | site.Table](
	files map[string][]byte, path string, value *T,
) error {
	if files[path] == nil {
		return fmt.Errorf("the netlayer layer has no %s", path)
	}
	if err := json.Unmarshal(files[path], value); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}
