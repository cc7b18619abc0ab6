package devicedir

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/device/site"
	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/testenv"
)

// BootFleet starts a new boot with a layer that is PerSite, whose site is not settled yet. The table may be nil.
func (m *Machine) BootFleet(
	tb testing.TB, description device.Description, template *site.Template, table *site.Table,
) *host.Layer {
	tb.Helper()
	defaults, err := template.Render(template.Defaults)
	testenv.Must(tb, err)
	description.PerSite = true
	m.install(tb, *defaults.Describe(&description), defaults.Objects.Items)
	m.Write(tb, device.TemplatePath, string(testenv.Value(json.Marshal(template))))
	if table != nil {
		m.Write(tb, device.TablePath, string(testenv.Value(json.Marshal(table))))
	}
	return m.Reboot(tb)
}

// SetSite settles the site as given, with just its Values. It works out Waiting.
func (m *Machine) SetSite(tb testing.TB, s host.Site) *host.Layer {
	tb.Helper()
	values := site.Values{}
	for _, value := range s.Values {
		values[value.Name] = value.Text
	}
	setup, err := testenv.Value(site.ReadTemplate(m.Root + device.TemplatePath)).Render(values)
	testenv.Must(tb, err)
	s.Waiting = setup.Waiting
	testenv.Must(tb, (&host.SiteState{Generation: rand.Text(), Site: s, Setup: setup}).Save(m.Root))
	return testenv.Value(host.LoadLayer(m.Root))
}

// Template has a network for each namespace/name and config. Both are written as for Document.
func Template(defaults site.Values, configs map[string]string) *site.Template {
	template := &site.Template{Defaults: defaults}
	for id, config := range configs {
		namespace, name, _ := strings.Cut(id, "/")
		template.Networks = append(template.Networks, site.Network{
			ID: id, Metadata: Document(fmt.Sprintf(`{"namespace":%q,"name":%q}`, namespace, name)),
			Required: Document("false"), Config: Document(config),
		})
	}
	for _, slot := range template.Slots() {
		template.Names = append(template.Names, slot.Names...)
	}
	template.Names = slices.Compact(slices.Sorted(slices.Values(template.Names)))
	return template
}

// Document makes slots in JSON text: a text for each string that holds a ${name}, and a number for each bare one.
func Document(text string) (document site.Document) {
	value := regexp.MustCompile(`\$\{(\w+)\}`)
	done := 0
	for _, at := range regexp.MustCompile(`"[^"]*"|`+value.String()).FindAllStringIndex(text, -1) {
		token := text[at[0]:at[1]]
		slot := &site.Slot{Text: strings.Trim(token, `"`)}
		for _, found := range value.FindAllStringSubmatch(token, -1) {
			slot.Key, slot.Names = found[1], append(slot.Names, found[1])
		}
		if slot.Names == nil {
			continue
		}
		if slot.Text == token {
			slot.Type = site.Number
		}
		document, done = append(document, site.Piece{JSON: text[done:at[0]]}, site.Piece{Slot: slot}), at[1]
	}
	return append(document, site.Piece{JSON: text[done:]})
}
