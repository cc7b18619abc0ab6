package fault_test

import (
	"encoding/json"
	"testing"

	"github.com/netlayer/netlayer/internal/node/fault"
	"github.com/netlayer/netlayer/internal/testenv"
)

func TestAConditionDecidesOnlyWhatItsDeclarationSays(t *testing.T) {
	for _, test := range []struct {
		kind           fault.Kind
		isError, fails bool
	}{
		{fault.LayerBroken, true, true},
		{fault.InterfaceDown, true, false},
		{fault.Drift, false, false},
		{fault.NotSynced.When(true), true, true},
		{fault.NotSynced.When(false), true, false},
		{fault.RunFull.When(true), true, false},
		{fault.RunFull.When(false), false, false},
	} {
		if f := test.kind.New("", ""); f.IsError() != test.isError || f.FailsHealth() != test.fails {
			t.Errorf("%s: is an error: %t, fails health: %t; want %+v", f.Name(), f.IsError(), f.FailsHealth(), test)
		}
	}
}

func TestTextAndJSON(t *testing.T) {
	for _, test := range []struct {
		fault      fault.Fault
		text, json string
	}{
		{
			fault.ModuleMissing.New("m", "c").On("a/b"),
			"error: network a/b: m [module-missing]\n  cure: c",
			`{"kind":"module-missing","severity":"error","network":"a/b","message":"m","cure":"c","failsHealth":true}`,
		},
		{
			fault.Drift.New("m", "c"),
			"warning: m [drift]\n  cure: c",
			`{"kind":"drift","severity":"warning","message":"m","cure":"c","failsHealth":false}`,
		},
	} {
		got, err := json.Marshal(test.fault)
		testenv.Must(t, err)
		if string(got) != test.json || test.fault.String() != test.text {
			t.Errorf("got\n%s\n%s\nwant\n%s\n%s", test.fault, got, test.text, test.json)
		}
	}
}
