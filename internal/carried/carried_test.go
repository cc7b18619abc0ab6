package carried

import (
	"bytes"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

func TestNoDamageGoesUnseen(t *testing.T) {
	t.Cleanup(func() { Use(nil) })
	notes := map[string]string{"first": "one text", "second": "another"}
	var w Writer
	for name, text := range notes {
		testenv.Must(t, AddNote(&w, name, text))
	}
	found := func(payload []byte) (count int) {
		Use(payload)
		for name, want := range notes {
			if got, ok := Note[string](name); ok && got == want {
				count++
			} else if Find(name) != nil {
				t.Fatalf("%s is found, and reads %q", name, got)
			}
		}
		return count
	}
	whole := w.Payload()
	if found(whole) != len(notes) {
		t.Fatal("the notes are not found")
	}
	for i := range whole {
		damaged := bytes.Clone(whole)
		if damaged[i] ^= 1 << (i % 8); found(damaged) == len(notes) || found(whole[:i]) > 0 {
			t.Errorf("damage at byte %d goes unseen", i)
		}
	}
	if t.Setenv(OffVariable, "1"); found(whole) > 0 {
		t.Error(OffVariable, "has no effect")
	}
}
