package publish

import (
	"fmt"
	"math/rand/v2"
	"net"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/registry"
)

const fleetSpec = `name = "stores"
version = "1.0.0"
base = %q

[sites]
table = "stores.csv"
unique = ["till", "cameras"]

[uplinks.lan]
match = { names = ["eno2"] }

[bridges.br-pos]
uplink = "lan"

[[network]]
name = "pos"
type = "bridge"
bridge = "br-pos"
vlan = "${vlan}"
ipam = { type = "static", addresses = [{ address = "${till}", gateway = "${gateway}" }] }

[[network]]
name = "cameras"
type = "macvlan"
master = "eno3"
ipam = { type = "host-local", subnet = "${cameras}" }

[[network]]
name = "guests"
type = "bridge"
bridge = "br-pos"
vlan = "${guest_vlan}"
ipam = { type = "dhcp" }

[[network]]
name = "sensors"
type = "bridge"
bridge = "br-sensors"
ipam = { type = "host-local", subnet = "192.168.70.0/24" }
`

// storesTable has random serials, MACs and VLANs, and scattered subnets, so it compresses no better than a real one.
func storesTable(sites int) string {
	random := rand.New(rand.NewPCG(1, 2))
	rows, subnets := []string{"site,hostname,serial,mac,vlan,till,gateway,cameras,guest_vlan"}, random.Perm(16*256)
	for i := range sites {
		mac := net.HardwareAddr{0x3c, 0xec, 0xef, byte(random.Uint32()), byte(random.Uint32()), byte(random.Uint32())}
		mac[2] += byte(i / 256)
		high, low := subnets[i]/256, subnets[i]%256
		rows = append(rows, fmt.Sprintf(
			"store-%04d,edge-%04[1]d,SN%010X,%s,%d,10.%d.%d.5/24,10.%[5]d.%[6]d.1,172.%d.%[6]d.0/24,%[8]d",
			i, random.Uint64()>>24, mac, 2+random.IntN(1000), 100+high, low, 16+high, 2000+random.IntN(1000)))
	}
	return strings.Join(rows, "\n") + "\n"
}

func (s *site) writeFleet(sites int) {
	s.write("netlayer.toml", fmt.Sprintf(fleetSpec, s.base))
	s.write("stores.csv", storesTable(sites))
}

func TestAnEditToOneRowIsASmallDownload(t *testing.T) {
	t.Parallel()
	host := startDockerRegistry(t, "", "")
	// The manifest and the config grow with the layers, of which a bootc image has about this many.
	var layers []v1.Layer
	for i := range 65 {
		layers = append(layers, testenv.Value(crane.Layer(map[string][]byte{fmt.Sprint("usr/share/", i): nil})))
	}
	s := newSite(t, registry.Push(t, host+"/os:1", registry.BaseImage(runtime.GOARCH, layers...)))
	name := host + "/stores:1"
	s.writeFleet(400)
	first := s.publish(plainHTTP, name)
	booted := layersOf(name)
	rows := strings.Split(storesTable(400), "\n")
	rows[200] = strings.Replace(rows[200], ".5/24", ".6/24", 1)
	s.write("stores.csv", strings.Join(rows, "\n"))
	if s.publish(plainHTTP, name) == first {
		t.Fatal("the edit is not in the image")
	}

	manifest, config := testenv.Value(crane.Manifest(name)), testenv.Value(crane.Config(name))
	var fresh int
	for _, layer := range layersOf(name) {
		if !slices.ContainsFunc(booted, func(old v1.Descriptor) bool { return old.Digest == layer.Digest }) {
			fresh += int(layer.Size)
		}
	}
	total := len(manifest) + len(config) + fresh
	t.Logf("%d bytes: %d of manifest, %d of config and %d of layers", total, len(manifest), len(config), fresh)
	if fresh == 0 || total >= 50_000 {
		t.Error("want a new layer, and under 50 kB in all")
	}
}
