package architecture

import (
	"os"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/netlayer/netlayer/internal/testenv"
)

// Checking the types from source takes seconds, and compiling for another system minutes.
func TestNetlayerTypeChecksForMacOS(t *testing.T) {
	program, err := packages.Load(&packages.Config{
		Mode: packages.LoadAllSyntax, Context: t.Context(), Dir: testenv.Repo(t),
		Env: append(os.Environ(), "GOOS=darwin", "GOARCH=arm64", "CGO_ENABLED=0"),
	}, "./cmd/netlayer")
	if err != nil || len(program) != 1 {
		t.Fatalf("loaded %v: %v", program, err)
	}
	for p := range packages.Postorder(program) {
		for _, err := range p.Errors {
			t.Error(err)
		}
	}
}
