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

func TestNoMoreWorkAtOnceThanTheWidth(t *testing.T) {
	path, random := filepath.Join(t.TempDir(), "new", "turns"), rand.New(rand.NewPCG(1, 0))
	var working atomic.Int64
	var inLane [5]atomic.Int64
	var callers sync.WaitGroup
	for range 100 {
		lane, yields, work := random.IntN(len(inLane)), random.IntN(2) == 0, time.Duration(random.IntN(5))*time.Millisecond
		callers.Go(func() {
			turn := testenv.Value(TakeTurn(path, fmt.Sprint(lane)))
			defer turn.End()
			defer inLane[lane].Add(-1)
			if all, alike := working.Add(1), inLane[lane].Add(1); max(all, alike) > int64(Width()) {
				t.Errorf("%d callers work, and %d are in one lane", all, alike)
			}
			time.Sleep(work)
			if working.Add(-1); yields {
				turn.Yield()
				time.Sleep(4 * work)
			}
		})
	}
	callers.Wait()
}

func TestCrowd(t *testing.T) {
	path := filepath.Join(t.TempDir(), "turns")
	first := testenv.Value(TakeTurn(path, "stuck"))
	defer first.End()
	for range Width() - 1 {
		if first.InCrowd() {
			t.Fatal("a crowd with a turn to spare")
		}
		defer testenv.Value(TakeTurn(path, "stuck")).End()
	}
	if !first.InCrowd() {
		t.Error("no crowd with every turn taken")
	}
	first.Yield()
	testenv.Value(TakeTurn(path, "other")).End()
}
