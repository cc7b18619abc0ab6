package diff

import (
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
)

func withIPAM(typ, keys string) device.Object {
	return network("n", `{"plugins": [{"type": "macvlan", "ipam": {"type": "`+typ+`", `+keys+`}}]}`)
}

// wantImpacts takes a part of each line, in order.
func wantImpacts(t *testing.T, before, after *Snapshot, want ...string) {
	t.Helper()
	lines := impactLines(compare(t, before, after).Impacts)
	if len(lines) != len(want) {
		t.Fatalf("the impacts are %q, want %q", lines, want)
	}
	for i, line := range lines {
		if !strings.Contains(line, want[i]) {
			t.Errorf("%q lacks %q", line, want[i])
		}
	}
}

func TestANetworksChangeSaysWhatItDoesToPods(t *testing.T) {
	const whole = `"range": "192.0.2.0/24"`
	ranged := func(keys string) device.Object { return withIPAM("whereabouts", keys) }
	local := func(subnet string) device.Object { return withIPAM("host-local", `"subnet": "`+subnet+`"`) }
	routed := func(value string) device.Object {
		o := ranged(whole)
		o.Metadata.Annotations = map[string]string{device.DefaultRouteAnnotation: value}
		return o
	}
	for name, c := range map[string]struct {
		before, after device.Object
		want          []string
	}{
		"spelt otherwise": {ranged(whole), ranged(`"ipRanges": [{"range": "192.0.2.7/24"}]`), nil},
		"a later end":     {ranged(`"range": "192.0.2.1-192.0.2.9/24"`), ranged(whole), nil},
		"an exclusion": {
			ranged(whole), ranged(whole + `, "exclude": ["192.0.2.8/30"]`),
			[]string{"no longer gives out 192.0.2.8 to 192.0.2.11,"},
		},
		"moved":   {ranged(whole), ranged(`"range": "198.51.100.0/24"`), []string{"192.0.2.1 to 192.0.2.254"}},
		"widened": {ranged(whole), ranged(`"range": "192.0.2.0/23"`), []string{"old prefix length"}},
		"narrowed": {
			ranged(whole), ranged(`"range": "192.0.2.0/25"`),
			[]string{"old prefix length", "192.0.2.127 to 192.0.2.254"},
		},
		"widened with no reservations": {
			ranged(whole), ranged(`"range": "192.0.2.0/23", "enable_overlapping_ranges": false`),
			[]string{"one that still runs"},
		},
		"renamed":         {ranged(whole), ranged(whole + `, "network_name": "a"`), []string{"network_name"}},
		"from host-local": {local("192.0.2.0/24"), ranged(whole), []string{"what host-local gave out"}},
		"to host-local":   {ranged(whole), local("192.0.2.0/24"), []string{"what whereabouts gave out"}},
		"to a new subnet": {local("198.51.100.0/24"), ranged(whole), nil},
		"host-local":      {local("192.0.2.0/24"), local("192.0.2.0/25"), nil},
		"to a value":      {ranged(whole), ranged(`"range": "${net}"`), nil},
		"never":           {ranged(whole), routed("never"), []string{"no default route"}},
		"no longer never": {routed("never"), routed(""), []string{"may take"}},
		"never by value":  {routed("never"), routed("${route}"), nil},
	} {
		t.Run(name, func(t *testing.T) {
			wantImpacts(t, snapshot(t, "{}", c.before), snapshot(t, "{}", c.after), c.want...)
		})
	}
}

func TestGainingOrLosingWhereaboutsNamesItsNetworks(t *testing.T) {
	const baked = `{"whereabouts": true}`
	user := withIPAM("whereabouts", `"range": "192.0.2.0/24"`)
	wantImpacts(t, snapshot(t, baked, user), snapshot(t, "{}", user), "default/n need another install")
	wantImpacts(t, snapshot(t, "{}", user), snapshot(t, baked, user), "takes over the pools of default/n")
	wantImpacts(t, snapshot(t, "{}"), snapshot(t, baked, user))
	wantImpacts(t, snapshot(t, baked, user), snapshot(t, "{}"))
}
