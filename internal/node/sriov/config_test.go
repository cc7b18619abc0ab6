package sriov

import (
	"testing"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/vishvananda/netlink"

	"github.com/netlayer/netlayer/internal/testenv"
)

func TestAKeyThatIsLeftOutKeepsTheSetting(t *testing.T) {
	before := settings{MAC: "02:00:00:00:00:01", tag: tag{5, 1, true}, rates: rates{1, 2}, SpoofCheck: true}
	changed := func(change func(*settings)) settings {
		s := before
		change(&s)
		return s
	}
	for keys, want := range map[string]settings{
		`"pool":"du"`:                    before,
		`"vlan":0`:                       changed(func(s *settings) { s.tag = tag{} }),
		`"VLAN":9,"vlanQoS":7`:           changed(func(s *settings) { s.tag = tag{9, 7, false} }),
		`"vlan":9,"vlanProto":"802.1AD"`: changed(func(s *settings) { s.tag = tag{9, 0, true} }),
		`"max_tx_rate":0`:                changed(func(s *settings) { s.MaxRate = 0 }),
		`"min_tx_rate":2`:                changed(func(s *settings) { s.MinRate = 2 }),
		`"spoofchk":"off"`:               changed(func(s *settings) { s.SpoofCheck = false }),
		`"trust":"on"`:                   changed(func(s *settings) { s.Trust = true }),
		`"link_state":"disable"`:         changed(func(s *settings) { s.LinkState = netlink.VF_LINK_STATE_DISABLE }),
		`"mac":"02-00-00-00-00-0A"`:      changed(func(s *settings) { s.MAC = "02:00:00:00:00:0a" }),
	} {
		c, err := readConfig(&skel.CmdArgs{StdinData: []byte("{" + keys + "}")})
		testenv.Must(t, err)
		if got := testenv.Value(c.over(before)); got != want {
			t.Errorf("%s gives %+v, want %+v", keys, got, want)
		}
	}
}

func TestAConfigThatWasNeverChecked(t *testing.T) {
	for keys, want := range map[string]string{
		`"vlan":"100"`:          "read the config",
		`"vlan":4095`:           "0 to 4094",
		`"vlan":1,"vlanQoS":8`:  "0 to 7",
		`"max_tx_rate":-1`:      "0 or more",
		`"vlanQoS":1`:           "need a vlan",
		`"vlanProto":"802.1ad"`: "need a vlan",
		`"vlanProto":"qinq"`:    "802.1q or 802.1ad",
		`"spoofchk":"true"`:     "on or off",
		`"link_state":"up"`:     "auto, enable or disable",
		`"mac":"02:00"`:         "six pairs",
	} {
		_, err := readConfig(&skel.CmdArgs{StdinData: []byte("{" + keys + "}")})
		testenv.WantError(t, err, want)
	}
}

func TestThePodsMACOutranksTheNetworks(t *testing.T) {
	const network, args, runtime = "02:00:00:00:00:01", "02:00:00:00:00:02", "02:00:00:00:00:03"
	for want, call := range map[string]skel.CmdArgs{
		network: {StdinData: []byte(`{"mac":"` + network + `"}`), Args: "MAC="},
		args:    {StdinData: []byte(`{"mac":"` + network + `"}`), Args: "IgnoreUnknown=1;MAC=" + args},
		runtime: {StdinData: []byte(`{"runtimeConfig":{"mac":"` + runtime + `"}}`), Args: "MAC=" + args},
	} {
		if got := testenv.Value(readConfig(&call)).MAC; got != want {
			t.Errorf("the MAC is %s, want %s", got, want)
		}
	}
}

func TestHostDeviceIsToldOfNoOtherInterface(t *testing.T) {
	got := testenv.Value(forHostDevice([]byte(`{"name":"du","type":"sriov","Device":"eno1","PCIBusID":"a",`+
		`"hwaddr":"b","useInterfaceNetwork":true,"ipam":{"type":"static"},`+
		`"runtimeConfig":{"DEVICEID":"c","ips":["192.0.2.5/24"]}}`), "0000:01:10.0"))
	const want = `{"ipam":{"type":"static"},"name":"du","pciBusID":"0000:01:10.0",` +
		`"runtimeConfig":{"ips":["192.0.2.5/24"]},"type":"host-device"}`
	if string(got) != want {
		t.Errorf("host-device gets\n%s, want\n%s", got, want)
	}
}
