package spec

// Asset is one [assets.NAME] table. NAME is a plugin's type, or multus, or
// plugins for all the reference plugins.
type Asset struct {
	Module  string `json:"module" doc:"A Go module to build, as PATH@VERSION. Give one of module, path and image."`
	Package string `json:"package" doc:"The main package's directory. The default is the module's root."`
	Sum     string `json:"sum" doc:"The h1: sum that the module must have, as go.sum spells it."`

	Path   Path              `json:"path" doc:"A binary, archive or directory. {arch} stands for amd64 or arm64."`
	SHA256 map[string]string `json:"sha256" doc:"The SHA-256 that the file at path must have, for each architecture."`

	Image string `json:"image" doc:"An OCI image that holds the binary: a registry reference or any containers-transports(5) name."`

	File         string `json:"file" doc:"The binary's path inside the archive, directory or image. By default it is found by its name."`
	Version      string `json:"version" doc:"The version to record for a path or an image."`
	Licenses     []Path `json:"licenses" doc:"Licence files to bake beyond those found with the binary."`
	AllowDynamic bool   `json:"allow_dynamic" doc:"Accept a dynamically linked binary. The base must then hold its libraries."`
}

// AssetImage is to an asset's Image what BaseImage is to Base.
func (s *Spec) AssetImage(name string) string {
	asBase := Spec{Base: s.Assets[name].Image, Tree: s.Tree.Get("assets", name)}
	return asBase.BaseImage()
}
