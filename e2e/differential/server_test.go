package differential

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// side is one of the two servers.
type side int

const (
	peer side = iota
	wherry
)

var sides = [...]side{peer, wherry}

func (s side) String() string { return [...]string{"peer", "wherry"}[s] }

// both holds a value for each side.
type both[T any] [len(sides)]T

type server struct {
	url, token string
	client     *http.Client
}

var servers both[server]

func connect() error {
	for _, s := range sides {
		dir := filepath.Join(os.Getenv("DIFFERENTIAL_DIR"), s.String())
		authority, err := os.ReadFile(filepath.Join(dir, "ca.crt"))
		if err != nil {
			return err
		}
		token, err := os.ReadFile(filepath.Join(dir, "token"))
		if err != nil {
			return err
		}
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(authority)
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: 64}
		servers[s] = server{os.Getenv("DIFFERENTIAL_" + strings.ToUpper(s.String())), string(bytes.TrimSpace(token)), &http.Client{Transport: transport}}
	}
	return nil
}

const (
	jsonPatch      = "application/json-patch+json"
	mergePatch     = "application/merge-patch+json"
	strategicPatch = "application/strategic-merge-patch+json"
	applyPatch     = "application/apply-patch+yaml"

	asTable    = "application/json;as=Table;v=v1;g=meta.k8s.io"
	asMetadata = "application/json;as=PartialObjectMetadata;v=v1;g=meta.k8s.io"
)

type request struct {
	method, path string
	// body is sent as it is if it is a string, and otherwise as JSON.
	body                any
	contentType, accept string
	// headers read "Name: value", and replace those that a request has anyway.
	headers []string
}

func get(path string) request { return request{method: http.MethodGet, path: path} }

func post(path string, body any) request {
	return request{method: http.MethodPost, path: path, body: body}
}

func put(path string, body any) request {
	return request{method: http.MethodPut, path: path, body: body}
}

func patch(path, contentType string, body any) request {
	return request{method: http.MethodPatch, path: path, contentType: contentType, body: body}
}

func remove(path string, options any) request {
	return request{method: http.MethodDelete, path: path, body: options}
}

func (r request) as(accept string) request {
	r.accept = accept
	return r
}

func (r request) with(headers ...string) request {
	r.headers = slices.Concat(r.headers, headers)
	return r
}

// by makes a request on behalf of a user, or of the administrator if that is empty.
func (r request) by(user string) request {
	if user == "" {
		return r
	}
	return r.with("Impersonate-User: " + user)
}

func (r request) text() string {
	if text, raw := r.body.(string); raw || r.body == nil {
		return text
	}
	return encode(r.body)
}

func (r request) String() string {
	return strings.Join(strings.Fields(fmt.Sprintf("%s %s %s %s %.200s %.600s", r.method, r.path, r.contentType, r.accept, strings.Join(r.headers, ", "), r.text())), " ")
}

type answer struct {
	code   int
	header http.Header
	body   object
}

func (a answer) ok() bool { return a.code < http.StatusMultipleChoices }

func (s side) open(ctx context.Context, r request) (*http.Response, error) {
	sent, err := http.NewRequestWithContext(ctx, r.method, servers[s].url+r.path, strings.NewReader(r.text()))
	if err != nil {
		return nil, err
	}
	sent.Header.Set("Authorization", "Bearer "+servers[s].token)
	sent.Header.Set("User-Agent", "differential/1")
	sent.Header.Set("Content-Type", cmp.Or(r.contentType, "application/json"))
	sent.Header.Set("Accept", cmp.Or(r.accept, "application/json"))
	for _, header := range r.headers {
		name, value, _ := strings.Cut(header, ": ")
		sent.Header.Set(name, value)
	}
	return servers[s].client.Do(sent)
}

func (s side) send(r request) (answer, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	response, err := s.open(ctx, r)
	if s == peer && errors.Is(err, io.EOF) {
		// That is how it ends a request on which its handler has panicked.
		return answer{code: http.StatusInternalServerError, body: object{"message": "nothing, and closes the connection"}}, nil
	}
	if err != nil {
		return answer{}, fmt.Errorf("asking the %s side: %w", s, err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return answer{}, fmt.Errorf("reading the %s side's answer to %s: %w", s, r, err)
	}
	a := answer{code: response.StatusCode, header: response.Header}
	switch response.Header.Get("Content-Type") {
	case "application/yaml":
		err = yaml.Unmarshal(data, &a.body)
	default:
		// Of a stream this is the first event, and of a body that is not JSON it is nothing.
		_ = json.NewDecoder(bytes.NewReader(data)).Decode(&a.body)
	}
	return a, err
}

// fetch reads something that the peer is sure to have.
func fetch[T any](path string) (value T, err error) {
	a, err := peer.send(get(path))
	if err == nil && !a.ok() {
		err = fmt.Errorf("the peer answered %d to GET %s", a.code, path)
	}
	if err != nil {
		return value, err
	}
	return value, json.Unmarshal([]byte(encode(a.body)), &value)
}
