// Command own is a user's plugin that does what its network's name says.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"syscall"
	"time"
)

func main() {
	var config struct{ Name, Path string }
	if err := json.NewDecoder(os.Stdin).Decode(&config); err != nil {
		fail(err.Error())
	}
	switch config.Name + " " + os.Getenv("CNI_COMMAND") {
	case "hang ADD":
		time.Sleep(time.Hour)
	case "bad-del DEL":
		fail("no way back")
	case "look ADD":
		if _, err := os.Stat(config.Path); err == nil {
			fail("it sees " + config.Path)
		}
		if os.Getenv("HOME") != "" {
			fail("it has the user's environment")
		}
		for _, path := range []string{"/usr/bin", "/sys", "/proc/sys/kernel"} {
			const readOnly = 1
			var fs syscall.Statfs_t
			if err := syscall.Statfs(path, &fs); err != nil || fs.Flags&readOnly == 0 {
				fail(path + " is not read-only")
			}
		}
	}
	fmt.Println(`{"cniVersion": "1.0.0"}`)
}

func fail(message string) {
	fmt.Printf(`{"code": 999, "msg": %q}`, message)
	os.Exit(1)
}
