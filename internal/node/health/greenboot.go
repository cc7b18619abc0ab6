package health

import (
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/netlayer/netlayer/internal/node/host"
	"github.com/netlayer/netlayer/internal/node/status"
)

// greenbootTimeout is the time that MicroShift's check allows, which grows with each attempt at the boot.
func greenbootTimeout(layer *host.Layer) time.Duration {
	const config = status.GreenbootConfig
	base := max(60, setting(layer.Path(config), "MICROSHIFT_WAIT_TIMEOUT_SEC", 1, 9999, 600))
	attempts := setting(layer.Path(config), "GREENBOOT_MAX_BOOT_ATTEMPTS", 1, 9, 3)
	left := setting(layer.Path("/boot/grub2/grubenv"), "boot_counter", -1, 9, attempts-1)
	return time.Duration(base*max(1, attempts-left)) * time.Second
}

// setting reads the last KEY=NUMBER in a shell or GRUB environment file.
func setting(path, key string, lowest, highest, fallback int) int {
	content, _ := os.ReadFile(path) // Either file is optional.
	text := ""
	for line := range strings.Lines(string(content)) {
		if value, ok := strings.CutPrefix(strings.TrimPrefix(strings.TrimSpace(line), "export "), key+"="); ok {
			text, _, _ = strings.Cut(value, "#")
		}
	}
	number, err := strconv.Atoi(strings.Trim(text, "\"' \t"))
	if err != nil || number < lowest || number > highest {
		return fallback
	}
	return number
}
