package cni

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/testenv"
)

func TestNoMoreCallsWorkAtOnceThanThereAreSlots(t *testing.T) {
	path, random := filepath.Join(t.TempDir(), "new", "queue"), rand.New(rand.NewPCG(1, 0))
	var working atomic.Int64
	var inGroup [5]atomic.Int64
	var callers sync.WaitGroup
	for range 100 {
		group, yields, work := random.IntN(len(inGroup)), random.IntN(2) == 0,
			time.Duration(random.IntN(5))*time.Millisecond
		callers.Go(func() {
			slot := testenv.Value(AcquireSlot(path, fmt.Sprint(group)))
			defer slot.Release()
			defer inGroup[group].Add(-1)
			if all, alike := working.Add(1), inGroup[group].Add(1); max(all, alike) > int64(SlotCount()) {
				t.Errorf("%d callers work, and %d are in one group", all, alike)
			}
			time.Sleep(work)
			if working.Add(-1); yields {
				slot.Yield()
				time.Sleep(4 * work)
			}
		})
	}
	callers.Wait()
}

func TestContended(t *testing.T) {
	path := filepath.Join(t.TempDir(), "queue")
	first := testenv.Value(AcquireSlot(path, "stuck"))
	defer first.Release()
	for range SlotCount() - 1 {
		if first.Contended() {
			t.Fatal("contended with a slot to spare")
		}
		defer testenv.Value(AcquireSlot(path, "stuck")).Release()
	}
	if !first.Contended() {
		t.Error("not contended with every slot taken")
	}
	first.Yield()
	testenv.Value(AcquireSlot(path, "other")).Release()
}
