package layer

import "github.com/netlayer/netlayer/internal/device/site"

// bridgeZone lets frames cross a bridge, and lets nothing into the node.
const bridgeZone = `<?xml version="1.0" encoding="utf-8"?>
<zone>
  <short>netlayer bridge</short>
  <description>Traffic may cross this bridge. netlayer-node adds the bridge at run time.</description>
  <forward/>
</zone>
`

func zoneFiles(template *site.Template) []File {
	var files []File
	for _, zone := range template.Zones() {
		files = append(files, NewFile("/usr/lib/firewalld/zones/"+zone+".xml", plainMode, []byte(bridgeZone)))
	}
	return files
}
