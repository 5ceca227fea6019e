package audit

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
)

func record(t *testing.T, l *Log, name string) {
	_, entry := l.Begin(t.Context(), Request{Verb: "get", Object: &auditv1.ObjectReference{Resource: "pods", Name: name}})
	entry.End(200)
}

func newest(t *testing.T, l *Log, limit int) (names []string) {
	found, err := l.Search(t.Context(), Filter{Limit: limit})
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range found {
		var event auditv1.Event
		if err := json.Unmarshal(line, &event); err != nil {
			t.Fatal(err)
		}
		names = append(names, event.ObjectRef.Name)
	}
	return names
}

func opened(t *testing.T, config Config) *Log {
	l, err := Open(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	return l
}

func TestTheLogKeepsItsNewestEventsWithinItsSize(t *testing.T) {
	config := Config{Dir: t.TempDir(), Bytes: 50_000}
	l := opened(t, config)
	const events = 1000
	for i := range events {
		record(t, l, strconv.Itoa(i))
	}
	var size int64
	paths, _ := filepath.Glob(filepath.Join(config.Dir, "*"))
	for _, path := range paths {
		info, _ := os.Stat(path)
		size += info.Size()
	}
	if size > config.Bytes || size < config.Bytes/2 {
		t.Errorf("the log has %d bytes, and may have %d", size, config.Bytes)
	}
	names := newest(t, l, 80)
	for i, name := range names {
		if want := strconv.Itoa(events - 80 + i); name != want || len(names) != 80 {
			t.Fatalf("event %d of %d is %s, want %s of 80", i, len(names), name, want)
		}
	}
}

func TestHalfALineSpoilsNoOther(t *testing.T) {
	config := Config{Dir: t.TempDir(), Bytes: 50_000}
	l := opened(t, config)
	record(t, l, "before")
	if _, err := l.file.WriteString(`{"kind":"Ev`); err != nil {
		t.Fatal(err)
	}
	l = opened(t, config)
	record(t, l, "after")
	if got := strings.Join(newest(t, l, 10), " "); got != "before after" {
		t.Errorf("the log has %q", got)
	}
}

func TestABadPolicyIsNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "policy")
	if err := os.WriteFile(path, []byte("{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Everything}]}"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(Config{Dir: t.TempDir(), PolicyFile: path}); err == nil || !strings.Contains(err.Error(), "rules[0].level") {
		t.Errorf("got %v, want the bad field", err)
	}
}
