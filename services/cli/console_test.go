package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"k8s.io/client-go/transport"
)

func TestConsolePrintsTheGatewaysLinkWithTheNamespace(t *testing.T) {
	out, _, err := wherry(t, answer(200, `{"url": "http://127.0.0.1:6080/#ticket=t"}`), "", "console")
	if err != nil || out != "http://127.0.0.1:6080/#ticket=t&namespace=team\n" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestAConsoleServedHereUsesTheKubeconfigsTokenOnlyForASession(t *testing.T) {
	cluster := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.URL, " ", r.Header.Get("Authorization"))
	}))
	defer cluster.Close()
	api := &gateway{client: &http.Client{Transport: transport.NewBearerAuthRoundTripper("hers", http.DefaultTransport)}}
	api.server, _ = url.Parse(cluster.URL)
	links := make(chan string)
	go func() { _ = api.serveConsole(t.Context(), func(link string) { links <- link }) }()
	site, ticket, _ := strings.Cut(<-links, "/#ticket=")

	ask := func(method, path, token string) []byte {
		request, _ := http.NewRequestWithContext(t.Context(), method, site+path, nil)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return body
	}
	if body := ask("GET", "/why", "guess"); !strings.Contains(string(body), "not signed in") {
		t.Errorf("a stranger got %s", body)
	}
	var signed struct{ Session string }
	_ = json.Unmarshal(ask("POST", "/session", ticket), &signed)
	if body := ask("GET", "/why?namespace=team", signed.Session); string(body) != "/why?namespace=team Bearer hers" {
		t.Errorf("a session got %s", body)
	}
}
