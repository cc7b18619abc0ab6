package device

import (
	"flag"
	"slices"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

func TestOnlyTwoScenariosRunUnasked(t *testing.T) {
	images := Images{Base: "a", Previous: "b", Current: "c", Broken: "d"}
	for _, c := range []struct {
		suite Suite
		want  []string
	}{
		{Suite{Images: images}, []string{"Health", "Networks"}},
		{Suite{Disrupt: true}, []string{"Health", "Networks", "RuntimeRestart", "Reboot"}},
		{
			Suite{Disrupt: true, Images: Images{Previous: "b", Current: "c"}},
			[]string{"Update", "Health", "Networks", "RuntimeRestart", "Reboot", "Rollback"},
		},
	} {
		var got []string
		for _, scenario := range Scenarios {
			if c.suite.missingFlag(scenario) == "" {
				got = append(got, scenario.Name)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v runs %v", c.suite, got)
		}
	}
}

func TestWrongSettings(t *testing.T) {
	testenv.WantError(t, (&settings{kubeconfig: "config"}).check(),
		"-ssh is required", "-pod-image is required", "give config as an absolute path")
	testenv.WantError(t, Images{Previous: "edge:1", Current: "edge:1"}.checkDistinct(), "edge:1 stands for two")
	testenv.Must(t, Images{Current: "edge:1"}.checkDistinct())
}

func TestTheManualHasEachFlagAndScenario(t *testing.T) {
	page := testenv.ReadFile(t, testenv.Repo(t, "docs", "canary.md"))
	flags := flag.NewFlagSet("", flag.PanicOnError)
	new(settings).declare(flags)
	flags.VisitAll(func(f *flag.Flag) { testenv.WantText(t, page, "`-"+f.Name+"`") })
	for _, scenario := range Scenarios {
		testenv.WantText(t, page, "| `"+scenario.Name+"` |")
	}
}
