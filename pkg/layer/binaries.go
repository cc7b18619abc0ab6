package layer

import (
	"path"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/pkg/cniassets"
)

func assetFiles(assets ...cniassets.Asset) []File {
	var files []File
	for _, asset := range assets {
		for _, binary := range asset.Binaries {
			files = append(files, cachedFile(path.Join(device.BinDir, binary.Name), executableMode, binary))
		}
		files = append(files, licenseFiles(asset)...)
	}
	return files
}

func licenseFiles(asset cniassets.Asset) []File {
	var files []File
	for _, license := range asset.Licenses {
		files = append(files, cachedFile(path.Join(device.LicenseDir, asset.Name, license.Name), plainMode, license))
	}
	return files
}

func binaryNames(assets ...cniassets.Asset) []string {
	var names []string
	for _, asset := range assets {
		for _, binary := range asset.Binaries {
			names = append(names, binary.Name)
		}
	}
	return names
}
