package fsutil_test

import (
	"context"
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/netlayer/netlayer/internal/fsutil"
	"github.com/netlayer/netlayer/internal/testenv"
)

func TestLockWaitsUntilCloseOrCancel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		first, second := testenv.Value(os.Open(dir)), testenv.Value(os.Open(dir))
		defer second.Close()
		testenv.Must(t, fsutil.Lock(t.Context(), first, func() { t.Error("a free lock was waited for") }))

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		waits := 0
		err := fsutil.Lock(ctx, second, func() { waits++ })
		if !errors.Is(err, context.DeadlineExceeded) || waits != 1 {
			t.Errorf("a held lock gave %v after %d calls of onWait", err, waits)
		}

		time.AfterFunc(time.Second, func() { first.Close() })
		testenv.Must(t, fsutil.Lock(t.Context(), second, nil))
	})
}
