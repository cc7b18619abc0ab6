package inputs

import (
	"fmt"
	"os"
	"strconv"
	"time"
)

// SourceDate is the time in SOURCE_DATE_EPOCH, and zero if that is not set.
func SourceDate() (time.Time, error) {
	text := os.Getenv("SOURCE_DATE_EPOCH")
	if text == "" {
		return time.Time{}, nil
	}
	seconds, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return time.Time{}, fmt.Errorf(
			"SOURCE_DATE_EPOCH is %q; set it to seconds since 1970, as from git log -1 --format=%%ct", text)
	}
	return time.Unix(int64(seconds), 0).UTC(), nil
}
