package findsite

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/host"
)

const maxFileSize = 64 << 10

// credentialName stands for the credential's file in messages.
const credentialName = "credential " + device.SiteCredential

// CredentialStores are where LoadCredential= looks, in its order.
var CredentialStores = []string{
	"/run/credentials/@system", "/etc/credstore", "/run/credstore", "/usr/local/lib/credstore", "/usr/lib/credstore",
}

// ReadCredential reads the credential from the first of the directories that has it.
func ReadCredential(root string, dirs ...string) host.SiteSource {
	for _, dir := range dirs {
		if source, found := ReadFile(filepath.Join(root, dir, device.SiteCredential), credentialName); found {
			return source
		}
	}
	return host.SiteSource{Name: credentialName}
}

// ReadFile reads a site file, which messages call by name. One that is not found is empty.
func ReadFile(path, name string) (source host.SiteSource, found bool) {
	source.Name = name
	// A link to nothing is there, and unreadable.
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return source, false
	}
	text, err := readSmall(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		source.Failure = err.Error()
	} else {
		source.Text = text
	}
	return source, true
}

func readSmall(path string) ([]byte, error) {
	// A FIFO must not hold up the boot.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("it is larger than %d KiB", maxFileSize>>10)
	}
	return text, err
}
