package tests

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/history"
)

func historyOf(g *testbed.Gateway, path string) history.History {
	return testbed.Decode[history.History](g.Get("/history/"+path, asJSON).Want(200))
}

func verbsOf(h history.History) (verbs string) {
	for _, change := range h.Changes {
		verbs += change.Verb[:1]
	}
	return verbs
}

func TestAHistoryHasEveryLifeOfANameAndNoNoise(t *testing.T) {
	g, _ := start(t)
	applied(g, web)
	applied(g, strings.Replace(web, "web:1", "web:2", 1))
	// More than a page of them.
	for i := range 30 {
		g.Do("PATCH", deployments+"/web/status", fmt.Sprintf(`{"status": {"replicas": %d}}`, i+1), mergePatch).Want(200)
	}
	g.Get("/trace/deploy/web").Want(200, "containers[web].image web:1 → web:2")
	g.Do("DELETE", deployments+"/web", "").Want(200)
	if got := verbsOf(historyOf(g, "deploy/web")); got != "cud" {
		t.Errorf("the deleted object has the history %q", got)
	}
	applied(g, web)

	all := historyOf(g, "deploy/web")
	if got := verbsOf(all); got != "cudc" || all.Truncated || all.Floor != 0 {
		t.Fatalf("got %q in %+v", got, all)
	}
	if diff := all.Changes[1].Diff; !strings.Contains(diff, "\n-      - image: web:1\n+      - image: web:2\n") || strings.Count(diff, "\n+") != 2 {
		t.Errorf("want a diff of the image alone, got\n%s", diff)
	}
	if got := verbsOf(historyOf(g, "deploy/web?status")); got != "cu"+strings.Repeat("u", 30)+"dc" {
		t.Errorf("with the status, got %q", got)
	}
	if latest := historyOf(g, "deploy/web?limit=2"); verbsOf(latest) != "dc" || !latest.Truncated {
		t.Errorf("with a limit, got %+v", latest)
	}
	g.Get("/history/deploy/web", "Impersonate-User: bob").Want(403)
}

func TestThePastIsFoundByRevisionAndByTime(t *testing.T) {
	g, _ := start(t)
	applied(g, configMapYAML("steady", ""))
	for i := range 5 {
		applied(g, configMapYAML("c", fmt.Sprintf("data: {version: v%d}", i)))
	}
	changes := historyOf(g, "cm/c").Changes
	g.Do("DELETE", configMaps+"/c", "").Want(200)
	applied(g, configMapYAML("late", ""))
	for i, change := range changes {
		for _, at := range []string{fmt.Sprint(change.Revision), url.QueryEscape(change.Time.Format(time.RFC3339Nano))} {
			g.Get("/past/cm/c?at="+at, asJSON).Want(200, fmt.Sprintf(`"data":{"version":"v%d"}`, i), `"kind":"ConfigMap"`)
			if table := g.Get("/past/cm?at=" + at).Want(200).Body; !strings.HasPrefix(table, "NAME     DATA   AGE\nc        1 ") || strings.Contains(table, "late") || !strings.Contains(table, "steady") {
				t.Errorf("at %s, got\n%s", at, table)
			}
		}
	}
	g.Get(fmt.Sprint("/past/cm/c?at=", changes[0].Revision-1)).Want(404)
	g.Get("/past/cm/c?at=0s").Want(404)
	g.Get("/past/cm?allNamespaces").Want(200, "NAMESPACE", "late")
	one := grantTo(g, "alice", "one", `apiGroups: [""], resources: [configmaps], verbs: [get], resourceNames: [steady]`)
	g.Get("/past/cm/steady", one).Want(200)
	g.Get("/past/cm", one).Want(403)
}

func TestThePastShowsNoSecretAndNoEscapeCode(t *testing.T) {
	g, _ := start(t)
	secret := func(value string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: key, annotations: {copy: %[1]s}}, stringData: {password: %[1]s, user: swordfish}}`, value)
	}
	first, second := applied(g, secret("hunter1")), applied(g, secret("hunter2"))
	applied(g, configMapYAML("c", `data: {a: plain}`))
	applied(g, configMapYAML("c", `  annotations: {note: "\e[2J\u009b\u202e"}`+"\n"+`data: {a: "\e]0;x\a"}`))
	var shown string
	for _, path := range []string{
		"/history/secret/key", "/history/secret/key?status", "/trace/secret/key", "/trace/secret/key?format=otlp", "/past/secrets", fmt.Sprint("/past/secret/key?at=", first),
	} {
		for _, accept := range []string{"Accept: text/plain", asJSON, "Accept: application/yaml"} {
			shown += g.Get(path, accept).Want(200).Body
		}
	}
	g.Get("/history/secret/key").Want(200, "-  password: (hidden)\n+  password: (hidden, changed)\n   user: (hidden)\n")
	shown += g.Post(fmt.Sprint("/undo/", first), "").Want(409, "data.password").Body
	shown += g.Post(fmt.Sprint("/undo/", second), "", asJSON).Want(200).Body
	encode := func(value string) string { return base64.StdEncoding.EncodeToString([]byte(value)) }
	g.Get("/api/v1/namespaces/default/secrets/key").Want(200, encode("hunter1"))
	for _, value := range []string{"hunter1", "hunter2", "swordfish"} {
		if strings.Contains(shown, value) || strings.Contains(shown, encode(value)) {
			t.Errorf("%s is in\n%s", value, shown)
		}
	}
	for _, path := range []string{"/history/cm/c", "/trace/cm/c", "/trace/cm/c?follow"} {
		if text := g.Get(path).Want(200, "[2J").Body; strings.ContainsAny(text, "\x1b\a\u009b\u202e") {
			t.Errorf("%s gives %q", path, text)
		}
	}
}

func TestAHistoryOfLargeVersionsMissesNone(t *testing.T) {
	g, _ := start(t)
	g.Post(configMaps, configMapYAML("large", "data: {bulk: "+strings.Repeat("x", 900_000)+"}")).Want(201)
	// Their sizes, and not their number, end each page of the search.
	for i := range 11 {
		g.Do("PATCH", configMaps+"/large", fmt.Sprintf(`{"metadata": {"labels": {"round": "%d"}}}`, i), mergePatch).Want(200)
	}
	if got := verbsOf(historyOf(g, "cm/large")); got != "c"+strings.Repeat("u", 11) {
		t.Errorf("got %q", got)
	}
}
