package device

// RegistrationsPath holds Registrations. Its directory is there only while DevicePluginUnit runs.
const RegistrationsPath = RunDir + "/device-plugin/registrations.json"

// DevicePluginUnit runs DevicePluginBinary.
const DevicePluginUnit = DevicePluginName + ".service"

// Registrations are what the device plugin has made of each resource in PoolsPath.
type Registrations map[string]Registration

// Registration says whether the kubelet has taken a resource.
type Registration struct {
	Taken bool `json:"taken"`
	// Problem says why not.
	Problem string `json:"problem,omitempty"`
	// VFs is how many the kubelet has been told of.
	VFs     int `json:"vfs"`
	Healthy int `json:"healthy"`
}
