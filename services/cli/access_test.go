package main

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestStoreListFollowsItsPages(t *testing.T) {
	out, _, err := wherry(t, func(w http.ResponseWriter, r *http.Request) {
		page := map[string]string{
			"prefix=%2Fregistry%2Fpods":                              `{"keys":[{"key":"/registry/pods/a","revision":3,"bytes":10}],"more":true}`,
			"after=%2Fregistry%2Fpods%2Fa&prefix=%2Fregistry%2Fpods": `{"keys":[{"key":"/registry/pods/b","revision":4,"bytes":20}]}`,
		}[r.URL.RawQuery]
		_, _ = io.WriteString(w, page)
	}, "", "store", "ls", "pods")
	if got, want := strings.Join(strings.Fields(out), " "), "KEY REVISION BYTES /registry/pods/a 3 10 /registry/pods/b 4 20"; err != nil || got != want {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}

func TestWhatACallerWroteStaysInItsCell(t *testing.T) {
	out, _, err := wherry(t, answer(200, `{"items":[{"verb":"get","objectRef":{"resource":"pods","name":"a\n\u001b[2Jb"},"responseStatus":{"code":401}}]}`), "", "audit")
	if err != nil || strings.Count(out, "\n") != 2 || !strings.Contains(out, `"pods/a\n\x1b[2Jb"`) || !strings.Contains(out, "<unknown>") {
		t.Errorf("got %q (%v)", out, err)
	}
}

func TestAUserNeedsAPlainName(t *testing.T) {
	for _, name := range []string{"system:node:a", "admin", "Alice", "a/b", strings.Repeat("a", 64)} {
		if _, _, err := wherry(t, answer(500, ""), "", "user", "add", name, "--role", "view"); err == nil || !strings.Contains(err.Error(), "cannot be a user's name") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
