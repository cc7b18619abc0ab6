//go:build !darwin || cgo

package blueprint

import osbuild "github.com/osbuild/blueprint/pkg/blueprint"

type (
	document     = osbuild.Blueprint
	packageEntry = osbuild.Package
)
