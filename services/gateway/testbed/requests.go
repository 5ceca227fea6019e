package testbed

import (
	"encoding/json"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"wherry.dev/wherry/services/internal/pki"
)

// Answer is a whole response.
type Answer struct {
	Code   int
	Header http.Header
	Body   string

	t       testing.TB
	request string
}

// For returns the same gateway, with failures reported to a subtest.
func (g *Gateway) For(t testing.TB) *Gateway {
	cluster, gateway := *g.Cluster, *g
	cluster.t, gateway.Cluster = t, &cluster
	return &gateway
}

// Clients returns typed clients, which speak protobuf.
func (g *Gateway) Clients() *kubernetes.Clientset { return kubernetes.NewForConfigOrDie(g.Config) }

// Open sends an administrator's request, and leaves the body to the caller. Each header reads "Name: value".
func (g *Gateway) Open(method, path, body string, headers ...string) *http.Response {
	g.t.Helper()
	request, err := http.NewRequestWithContext(g.t.Context(), method, g.Config.Host+path, strings.NewReader(body))
	Must(g.t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	client, err := rest.HTTPClientFor(g.Config)
	Must(g.t, err)
	response, err := client.Do(request)
	Must(g.t, err)
	return response
}

// Do is Open, with the body read.
func (g *Gateway) Do(method, path, body string, headers ...string) Answer {
	g.t.Helper()
	response := g.Open(method, path, body, headers...)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	Must(g.t, err)
	return Answer{response.StatusCode, response.Header, string(content), g.t, method + " " + path}
}

// Get is Do for a GET.
func (g *Gateway) Get(path string, headers ...string) Answer {
	g.t.Helper()
	return g.Do(http.MethodGet, path, "", headers...)
}

// Post is Do for a POST of YAML.
func (g *Gateway) Post(path, yaml string, headers ...string) Answer {
	g.t.Helper()
	return g.Do(http.MethodPost, path, yaml, append([]string{"Content-Type: application/yaml"}, headers...)...)
}

// Want ends the test unless the answer has a code, and its body or message each of some texts.
func (a Answer) Want(code int, texts ...string) Answer {
	a.t.Helper()
	if a.Code != code {
		a.t.Fatalf("%s: got %d, want %d: %.2000s", a.request, a.Code, code, a.Body)
	}
	var status metav1.Status
	_ = json.Unmarshal([]byte(a.Body), &status) // Other bodies have no message.
	for _, text := range texts {
		if !strings.Contains(a.Body, text) && !strings.Contains(status.Message, text) {
			a.t.Fatalf("%s: the answer lacks %q: %.2000s", a.request, text, a.Body)
		}
	}
	return a
}

// Decode returns an answer's JSON as a T.
func Decode[T any](a Answer) (value T) {
	a.t.Helper()
	if err := json.Unmarshal([]byte(a.Body), &value); err != nil {
		a.t.Fatalf("%s: %v: %.2000s", a.request, err, a.Body)
	}
	return value
}

// As returns the same gateway, for a caller with the certificate in a folder and no token.
func (g *Gateway) As(credentials string) *Gateway {
	other := g.WithToken("")
	other.Config.CertFile, other.Config.KeyFile = filepath.Join(credentials, pki.CertFile), filepath.Join(credentials, pki.KeyFile)
	return other
}

// WithToken returns the same gateway, for a caller with another token, or none.
func (g *Gateway) WithToken(token string) *Gateway {
	other := *g
	other.Config = rest.CopyConfig(g.Config)
	other.Config.BearerToken = token
	return &other
}
