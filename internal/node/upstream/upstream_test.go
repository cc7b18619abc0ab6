package upstream

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestEachPredicateTakesOnlyItsOwnMessages(t *testing.T) {
	predicates := map[string]func(string) bool{
		"range": IsRangeFull, "dhcp": IsDHCPTimeout, "daemon": IsDHCPDaemonDown, "rebinding": IsDHCPRebinding,
		"link": IsLinkMissing, "plugin": IsPluginMissing, "absent": IsNotFound, "node": IsNotOnNode,
		"pod": IsUnknownPod, "network": IsNetworkNotReady, "timeout": IsTimeout,
	}
	for text, want := range map[string][]string{
		"": nil,
		"failed to allocate for range 0: no IP addresses available in range set: 10.0.0.2-10.0.0.2": {"range"},

		"error calling DHCP.Allocate: no more tries":    {"dhcp"},
		"error dialing DHCP daemon: connection refused": {"daemon"},
		"12:00:00 web: renewal time expired, rebinding": {"rebinding"},
		"Link not found": {"link", "absent"},
		`failed to find plugin "vlan" in path [/usr]`:               {"plugin"},
		`nodes "edge" not found`:                                    {"absent"},
		`pods "web" not found`:                                      {"absent", "pod"},
		`pods "web" is forbidden: no relationship found`:            {"node", "pod"},
		`pods "web" is forbidden: no such role`:                     nil,
		"not ready: NetworkReady=false reason:NetworkPluginMissing": {"network"},
		"NetworkReady=true":                                         nil,
		"Get: context deadline exceeded":                            {"timeout"},
		"dial tcp: i/o timeout":                                     {"timeout"},
		"timed out waiting for the condition":                       {"timeout"},
	} {
		for name, predicate := range predicates {
			if got := predicate(text); got != slices.Contains(want, name) {
				t.Errorf("%s(%q) is %v", name, text, got)
			}
		}
	}
}

func TestFailuresAreTakenApart(t *testing.T) {
	parts := func(values ...any) string { return fmt.Sprintf("%#v", values) }
	for text, c := range map[string]struct {
		read func(string) string
		want string
	}{
		`[a/b]: error adding container to network "l\": n": no: link`: {
			func(s string) string { return parts(NetworkFailure(s)) }, parts(`l": n`, "no: link", true),
		},
		"x: cannot find a network-attachment-definition (lan) in namespace (shop): gone": {
			func(s string) string { return parts(NADReadFailure(s)) }, parts("shop", "lan", "gone", true),
		},
		"Multus: [a/b]: error waiting for pod: refused": {
			func(s string) string { return parts(PodReadFailure(s)) }, parts("refused", true),
		},
		"Multus: error getting k8s client: GetK8sClient: empty": {
			func(s string) string { return parts(KubeconfigFailure(s)) }, parts("empty", true),
		},
		"Multus: error setting the networks status: SetPodNetworkStatusAnnotation: refused": {
			func(s string) string { return parts(StatusWriteFailure(s)) }, parts("refused", true),
		},
		"x: Could not allocate IP in range: ip: fd00::1 / - fd00::2 / range: fd00::/64 / excludeRanges: []": {
			func(s string) string { return parts(FullPool(s)) }, parts("fd00::1", "fd00::2", "fd00::/64", true),
		},
		"Multus: parsePodNetworkAnnotation: parsePodNetworkObjectName: two slashes": {
			func(s string) string { return parts(AnnotationFailure(s)) }, parts("two slashes", true),
		},
	} {
		if got := c.read(text); got != c.want {
			t.Errorf("%s\ngives %s\nwant  %s", text, got, c.want)
		}
		if got := c.read("something else"); !strings.HasSuffix(got, "false}") {
			t.Errorf("the reader of %q takes another text for %s", text, got)
		}
	}
}
