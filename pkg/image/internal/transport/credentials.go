package transport

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/containers/image/v5/docker/reference"
	"github.com/containers/image/v5/pkg/docker/config"
	"github.com/containers/image/v5/types"
	"github.com/containers/storage/pkg/homedir"
	helper "github.com/docker/docker-credential-helpers/client"
	"github.com/docker/docker-credential-helpers/credentials"

	"github.com/netlayer/netlayer/internal/progress"
)

// CredsStore is the credsStore of Docker's config, which containers/image ignores.
type CredsStore struct {
	system   *types.SystemContext
	progress *progress.Reporter
	logins   map[string]*types.DockerAuthConfig
}

// NewCredsStore reads nothing until it is asked for a login.
func NewCredsStore(system *types.SystemContext, progress *progress.Reporter) *CredsStore {
	return &CredsStore{system: system, progress: progress, logins: map[string]*types.DockerAuthConfig{}}
}

// Login is nil unless only the store has a login for the repository.
func (c *CredsStore) Login(repository reference.Named) *types.DockerAuthConfig {
	dir := cmp.Or(os.Getenv("DOCKER_CONFIG"), filepath.Join(homedir.Get(), ".docker"))
	file := cmp.Or(c.system.AuthFilePath, filepath.Join(dir, "config.json"))
	var docker struct{ CredsStore string }
	// containers/image reports a file that it cannot read.
	if data, _ := os.ReadFile(file); json.Unmarshal(data, &docker) != nil || docker.CredsStore == "" {
		return nil
	}
	if login, err := config.GetCredentialsForRef(c.system, repository); err != nil ||
		login != (types.DockerAuthConfig{}) {
		return nil
	}
	host := reference.Domain(repository)
	// A store may ask its user each time.
	if _, asked := c.logins[host]; !asked {
		var err error
		// A public image needs no login, so a broken store is no reason to stop.
		if c.logins[host], err = askStore(docker.CredsStore, host); err != nil {
			c.progress.Printf("warning: going on with no login for %s, as the credsStore in %s failed: %q",
				host, file, err)
		}
	}
	return c.logins[host]
}

func askStore(store, host string) (*types.DockerAuthConfig, error) {
	if host == "docker.io" {
		host = "https://index.docker.io/v1/" // docker login's key for it
	}
	found, err := helper.Get(helper.NewShellProgramFunc("docker-credential-"+store), host)
	switch {
	case credentials.IsErrCredentialsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	case found.Username == "<token>":
		return &types.DockerAuthConfig{IdentityToken: found.Secret}, nil
	default:
		return &types.DockerAuthConfig{Username: found.Username, Password: found.Secret}, nil
	}
}
