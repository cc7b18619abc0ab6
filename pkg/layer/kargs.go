package layer

import (
	"fmt"
	"strconv"
	"strings"
)

const kargsPath = "/usr/lib/bootc/kargs.d/50-netlayer.toml"

// kargsFiles need no match-architectures, as a layer is for one architecture.
func kargsFiles(args []string) []File {
	if len(args) == 0 {
		return nil
	}
	quoted := make([]string, len(args))
	for i, arg := range args {
		quoted[i] = strconv.Quote(arg)
	}
	return []File{NewFile(kargsPath, plainMode, fmt.Appendf(nil, "kargs = [%s]\n", strings.Join(quoted, ", ")))}
}
