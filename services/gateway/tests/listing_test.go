package tests

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"wherry.dev/wherry/services/gateway/testbed"
)

// A list for a person is encoded whole, and one for a program is put together from items that are kept.
func TestAListIsTheSameHoweverItIsPutTogether(t *testing.T) {
	g, _ := start(t)
	same := func(path string) {
		t.Helper()
		var whole bytes.Buffer
		testbed.Must(t, json.Compact(&whole, []byte(g.Get(path+"&pretty=true").Want(200).Body)))
		for _, encoding := range []string{"Accept-Encoding: identity", "X-Nothing: the transport asks for gzip"} {
			if got := g.Get(path, encoding).Want(200).Body; got != whole.String()+"\n" {
				t.Errorf("%s gives\n%.2000s\nwant\n%.2000s", path, got, &whole)
			}
		}
	}
	same(configMaps + "?labelSelector=none")
	var file []string
	for i := range 300 {
		file = append(file, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: map-%d}, data: {k: '<]%s'}}", i, strings.Repeat("x", 500)))
	}
	g.Post("/apply", strings.Join(file, "\n---\n")).Want(200)
	same(configMaps + "?limit=1")
	same(configMaps + "?")
	g.Do("PATCH", configMaps+"/map-7", `{"data":{"k":"changed"}}`, "Content-Type: application/merge-patch+json").Want(200)
	g.Get(configMaps).Want(200, "changed")
	same(configMaps + "?")

	// Two versions show one stored object.
	g.Post("/api/v1/namespaces/default/events", "{metadata: {name: e}, involvedObject: {namespace: default}, message: hello}").Want(201)
	g.Get("/api/v1/events").Want(200, `"message":"hello"`)
	g.Get("/apis/events.k8s.io/v1/events").Want(200, `"note":"hello"`)
}

func TestProfilesAreForThoseWhoMayReadThem(t *testing.T) {
	g, _ := start(t)
	g.Get("/debug/pprof/goroutine?debug=1").Want(200, "goroutine profile")
	g.Get("/debug/pprof/goroutine?debug=1", "Impersonate-User: somebody").Want(403)
}
