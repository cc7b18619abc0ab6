package check

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/suggest"
	"github.com/netlayer/netlayer/pkg/source"
	"github.com/netlayer/netlayer/pkg/spec"
)

// synonyms are the names that different plugins and tools have for one thing.
var synonyms = [][]string{
	{"subnet", "range", "subnets", "cidr", "network"},
	{"ranges", "ipRanges"},
	{"gateway", "gw", "default-route", "via", "nexthop"},
	{"dst", "destination", "dest", "to"},
	{"priority", "metric"},
	{"addresses", "address", "ips", "ip"},
	{"exclude", "excludeSubnets"},
	{"master", "device", "interface", "parent", "ifname"},
	{"interface", "interfaceName"},
	{"bridge", "bridgeName", "brName"},
	{"vlan", "vlanId", "vlanID", "tag"},
	{"vlanTrunk", "trunk"},
	{"mac", "hwaddr", "macAddress", "macRequest"},
	{"ips", "ipRequest"},
	{"promisc", "promiscMode"},
}

func (c *checker) reportUnknownKey(field *source.Field, reader string, known keys, elsewhere func(string) string) {
	if isCommentKey(field.Key) {
		return
	}
	cure := ""
	if elsewhere != nil {
		cure = elsewhere(field.Key)
	}
	if cure == "" {
		cure = cmp.Or(ownSettingCure(*field), nearKeyCure(field.Key, known), "remove it")
	}
	c.warnf(ruleKeyUnknown, field.Pos, "%s has no key %q here, so the setting has no effect; %s",
		reader, field.Key, cure)
}

// ownSettingCure is for a setting of netlayer's that stands in a plugin's config, and is empty for any other.
func ownSettingCure(field source.Field) string {
	if meant, _ := meansNeverDefault(field); meant {
		return fmt.Sprintf("give the network the annotation %q = %q", device.DefaultRouteAnnotation,
			device.DefaultRouteNever)
	}
	for setting := range reflect.TypeFor[spec.Multus]().Fields() {
		if key := setting.Tag.Get("json"); suggest.Fold(key) == suggest.Fold(field.Key) {
			return "write " + key + " under the spec's [multus]"
		}
	}
	return ""
}

// nearKeyCure is empty if no known key is like this one.
func nearKeyCure(key string, known keys) string {
	if near := cmp.Or(synonymIn(known, key), suggest.Closest(key, slices.Sorted(maps.Keys(known)))); near != "" {
		return suggest.DidYouMean(near)
	}
	return ""
}

func synonymIn(known keys, key string) string {
	for _, group := range synonyms {
		if !slices.ContainsFunc(group, func(name string) bool { return strings.EqualFold(name, key) }) {
			continue
		}
		for _, name := range group {
			if _, found := known[name]; found {
				return name
			}
		}
	}
	return ""
}

func isCommentKey(key string) bool {
	return key == ignoreMark || key == "comment" || key == "description" ||
		strings.HasPrefix(key, "_") || strings.HasPrefix(key, "#") || strings.HasPrefix(key, "//")
}
