package host

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestStore(t *testing.T) {
	store := Attachments(filepath.Join(t.TempDir(), "new"))
	if records, err := store.List(); records != nil || err != nil {
		t.Fatalf("before the first record: %v, %v", records, err)
	}
	odd, plain := Attachment{ContainerID: "../a", IfName: "eth0"}, Attachment{ContainerID: "b", IfName: "eth0"}
	if err := errors.Join(store.Put(odd), store.Put(plain),
		os.WriteFile(filepath.Join(store.Dir, "cut.json"), []byte("{"), 0o600)); err != nil {
		t.Fatal(err)
	}
	if records, err := store.List(); len(records) != 2 || err == nil {
		t.Errorf("with one damaged record: %v, %v", records, err)
	}
	if err := errors.Join(store.Delete(odd.Key()), store.Delete(odd.Key())); err != nil {
		t.Error(err)
	}
	if _, err := store.Get(odd.Key()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after Delete: %v", err)
	}
}

func TestReplaceNeverBringsARecordBack(t *testing.T) {
	store, record := Attachments(t.TempDir()), Attachment{ContainerID: "a", IfName: "eth0"}
	if err := store.Replace(record); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("with no record: %v", err)
	}
	err := store.Put(record)
	record.Complete = true
	err = errors.Join(err, store.Replace(record))
	if stored, _ := store.Get(record.Key()); err != nil || !stored.Complete {
		t.Errorf("with a record: %v, %v", stored, err)
	}
	if entries, _ := os.ReadDir(store.Dir); len(entries) != 1 {
		t.Errorf("the directory holds %v", entries)
	}
}
