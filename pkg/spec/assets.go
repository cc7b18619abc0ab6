package spec

// Asset is one [assets.NAME] table.
type Asset struct {
	Module  string `json:"module" doc:"A Go module to build, as PATH@VERSION."`
	Package string `json:"package" doc:"The main package inside that module."`
	Path    Path   `json:"path" doc:"A binary, archive or folder. {arch} stands for amd64 or arm64."`
}
