package diff

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/cniconf"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/pkg/source"
)

// The spec's tables that bear on single sites.
const (
	uplinksKey = "uplinks"
	bridgesKey = "bridges"
	poolsKey   = "sriov"
	valuesKey  = "values"
	sitesKey   = "sites"
)

// view is all that may differ from site to site: either as a fleet's spec writes it, or as a device gets it.
type view struct {
	networks, namespaces map[string]object
	// uplinks, bridges and pools are the spec's tables.
	uplinks, bridges, pools *source.Node
	// waiting has the values that each network lacks.
	waiting map[string][]string
}

// object holds the keys of a network, Namespace or component that are compared.
type object struct{ body, metadata, health *source.Node }

// Effects are the differences between two views.
type Effects struct {
	Networks   []Entry `json:"networks"`
	Namespaces []Entry `json:"namespaces"`
	// Settings are the keys of uplinks, bridges and pools.
	Settings []Change `json:"settings"`
}

func (e Effects) isEmpty() bool { return len(e.Networks)+len(e.Namespaces)+len(e.Settings) == 0 }

func compareViews(before, after view) Effects {
	e := Effects{
		Networks:   entries(before.networks, after.networks),
		Namespaces: entries(before.namespaces, after.namespaces),
		Settings:   []Change{},
	}
	e.Settings = append(e.Settings,
		changes(path{}.key(bridgesKey), before.writtenBridges(after), after.writtenBridges(before))...)
	e.Settings = append(e.Settings, changes(path{}.key(poolsKey), before.pools, after.pools)...)
	e.Settings = append(e.Settings, changes(path{}.key(uplinksKey), before.uplinks, after.uplinks)...)
	for i, entry := range e.Networks {
		e.Networks[i].WaitsFor = after.waiting[entry.Name]
		if entry.Status != Changed {
			hideFilledIn(entry)
		}
	}
	return e
}

// writtenBridges leaves out each MTU that only follows the uplink's. An image does not tell whether such an MTU
// was written, so one that is the same on the other side stays.
func (v view) writtenBridges(other view) *source.Node {
	var bridges *source.Node
	for _, field := range fields(v.bridges) {
		bridge := without(field.Value, "mtu")
		own, uplinks := v.mtus(field.Key)
		others, _ := other.mtus(field.Key)
		if own != nil && (!equal(own, uplinks) || equal(own, others)) {
			bridge = with(bridge, "mtu", own)
		}
		bridges = with(bridges, field.Key, bridge)
	}
	return bridges
}

// mtus gives the MTU that a bridge gets, and that of its uplink.
func (v view) mtus(bridge string) (own, uplinks *source.Node) {
	uplinks = v.uplinks.Get(v.bridges.Get(bridge, "uplink").Str(), "mtu")
	return cmp.Or(v.bridges.Get(bridge, "mtu"), uplinks), uplinks
}

// hideFilledIn marks the keys of a whole network that have the value which the build gives them.
func hideFilledIn(network Entry) {
	_, name, _ := strings.Cut(network.Name, "/")
	for i, change := range network.Changes {
		value := string(change.Old) + string(change.New)
		if change.Key == "name" && value == strconv.Quote(name) ||
			change.Key == "cniVersion" && value == strconv.Quote(cniconf.DefaultVersion) ||
			strings.HasSuffix("."+change.Key, ".netAttachDefName") && value == strconv.Quote(network.Name) {
			network.Changes[i].SpecKey = ""
		}
	}
}

// renderedView takes a description as a tree, and leaves out what the build works out from the rest.
func renderedView(description *source.Node, objects device.ObjectList) view {
	v := view{networks: map[string]object{}, namespaces: map[string]object{}}
	health := map[string]*source.Node{}
	for _, network := range description.Get("networks").Elements() {
		id := network.Get("namespace").Str() + "/" + network.Get("name").Str()
		health[id] = without(network, "namespace", "name", "plugins", "modules")
	}
	for _, o := range objects.Items {
		if o.Kind == device.KindNamespace {
			v.namespaces[o.Metadata.Name] = object{metadata: metadata(o.Metadata)}
		} else {
			v.networks[o.ID()] = object{config(o.Spec.Config), metadata(o.Metadata), health[o.ID()]}
		}
	}
	for _, uplink := range description.Get("uplinks").Elements() {
		written := without(uplink, "name", "ifInUse", "vlans", "bridges", "lent", "networks")
		written = with(written, "if_in_use", uplink.Get("ifInUse"))
		written = with(written, "bond", describedBond(uplink.Get("bond")))
		v.uplinks = with(v.uplinks, uplink.Get("name").Str(), withoutZeros(written))
		for _, bridge := range uplink.Get("bridges").Elements() {
			v.bridges = with(v.bridges, bridge.Get("name").Str(),
				with(without(bridge, "name", "trunk", "zone"), "uplink", uplink.Get("name")))
		}
	}
	for _, pool := range description.Get("pools").Elements() {
		v.pools = with(v.pools, pool.Get("name").Str(), describedPool(pool))
	}
	return v
}

// siteView is what a device gets with those values.
func siteView(template *site.Template, values site.Values) (view, error) {
	setup, err := template.Render(values)
	if err != nil {
		return view{}, err
	}
	encoded, err := json.Marshal(setup.Describe(&device.Description{}))
	if err != nil {
		return view{}, err
	}
	description, err := parseJSON(string(encoded))
	if err != nil {
		return view{}, err
	}
	v := renderedView(description, setup.Objects)
	v.waiting = map[string][]string{}
	for _, waiting := range setup.Waiting {
		v.waiting[waiting.Network] = waiting.Missing
	}
	return v, nil
}

// templateView has each slot as the string that the spec has in its place.
func templateView(template *site.Template) (v view, err error) {
	tree := func(document site.Document) *source.Node {
		node, parseErr := parseJSON(asWritten(document))
		err = cmp.Or(err, parseErr)
		return node
	}
	metadataOf := func(document site.Document) (m device.Metadata) {
		err = cmp.Or(err, json.Unmarshal([]byte(asWritten(document)), &m))
		return m
	}
	v = view{networks: map[string]object{}, namespaces: map[string]object{}}
	for _, document := range template.Namespaces {
		m := metadataOf(document)
		v.namespaces[m.Name] = object{metadata: metadata(m)}
	}
	for name, document := range template.Pools {
		v.pools = with(v.pools, name, withDriver(tree(document)))
	}
	for _, network := range template.Networks {
		written := asWritten(network.Config)
		v.networks[network.ID] = object{
			config(written), withResource(metadata(metadataOf(network.Metadata)), written, v.pools),
			withoutZeros(with(nil, "required", tree(network.Required))),
		}
	}
	for name, document := range template.Uplinks {
		v.uplinks = with(v.uplinks, name, withBondDefaults(withoutZeros(tree(document))))
	}
	for name, document := range template.Bridges {
		v.bridges = with(v.bridges, name, withoutZeros(tree(document)))
	}
	return v, err
}

func asWritten(document site.Document) string {
	var out strings.Builder
	for _, piece := range document {
		out.WriteString(piece.JSON)
		if piece.Slot != nil {
			out.Write(text(piece.Slot.Text).JSON())
		}
	}
	return out.String()
}

// config is a NAD's config, or its bare text under the key "config" if it is no JSON object.
func config(content string) *source.Node {
	if tree, err := parseJSON(content); err == nil && tree.Kind == source.Map {
		return tree
	}
	return with(nil, "config", text(content))
}

func metadata(m device.Metadata) *source.Node {
	var tree *source.Node
	for key, texts := range map[string]map[string]string{"labels": m.Labels, "annotations": m.Annotations} {
		if len(texts) > 0 {
			tree = with(tree, key, textMap(texts))
		}
	}
	return tree
}
