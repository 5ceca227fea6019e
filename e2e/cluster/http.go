package cluster

import (
	"context"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
)

// Answer is an HTTP response that has been read to its end.
type Answer struct {
	Code int
	Body string
}

// Request sends one request to the API with the administrator's token. Each header is "Name: value".
func (u *User) Request(method, path, body string, headers ...string) Answer {
	u.t.Helper()
	request, err := http.NewRequestWithContext(u.t.Context(), method, u.Config.Host+path, strings.NewReader(u.Fill(body)))
	u.Check(err)
	request.Header.Set("Authorization", "Bearer "+u.Config.BearerToken)
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ":"); value == "" {
			request.Header.Del(name)
		} else {
			request.Header.Set(name, strings.TrimSpace(value))
		}
	}
	client, err := rest.HTTPClientFor(rest.AnonymousClientConfig(u.Config))
	u.Check(err)
	answer, err := read(client.Do(request))
	u.Check(err)
	return answer
}

// Decode reads a JSON answer, which must have the given code.
func (u *User) Decode(answer Answer, code int, into any) {
	u.t.Helper()
	if err := json.Unmarshal([]byte(answer.Body), into); err != nil || answer.Code != code {
		u.t.Fatalf("want JSON with code %d, got %d: %.2000s", code, answer.Code, answer.Body)
	}
}

// Apply posts documents to /apply, and returns what it prints.
func (u *User) Apply(documents ...string) string {
	u.t.Helper()
	return u.apply("", documents)
}

// Deploy is Apply with an answer that waits until the documents serve.
func (u *User) Deploy(documents ...string) string {
	u.t.Helper()
	return u.apply("&wait="+Patience.String(), documents)
}

func (u *User) apply(query string, documents []string) string {
	u.t.Helper()
	answer := u.Request(http.MethodPost, "/apply?namespace="+u.Namespace+query, File(documents...))
	if answer.Code != http.StatusOK {
		u.t.Fatalf("/apply answered %d: %s", answer.Code, answer.Body)
	}
	return answer.Body
}

var visitor = &http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}

// Visit fetches a LoadBalancer's page from the host, once, on a new connection.
func (c Cluster) Visit(port int) (string, error) {
	answer, err := read(visitor.Get("http://" + c.OnHost(port)))
	if err != nil {
		return "", err
	}
	return strings.TrimSpace(answer.Body), Unless(answer.Code == http.StatusOK, "port %d answered %d", port, answer.Code)
}

// KeepVisiting fetches a LoadBalancer's page over and over until stop, which returns the first failure.
func (u *User) KeepVisiting(port int) (stop func() error) {
	ctx, cancel := context.WithCancel(u.t.Context())
	outcome := make(chan error, 1)
	visits := 0
	go func() {
		var err error
		for pace := time.Tick(10 * time.Millisecond); err == nil; <-pace {
			visits++
			if _, err = u.Visit(port); ctx.Err() != nil {
				break
			}
		}
		outcome <- err
	}()
	return func() error {
		cancel()
		err := <-outcome
		u.t.Logf("%d requests were sent to the application", visits)
		return err
	}
}

// OnHost returns the address of a LoadBalancer's port.
func (c Cluster) OnHost(port int) string { return net.JoinHostPort(c.HostAddress, strconv.Itoa(port)) }

func read(response *http.Response, err error) (Answer, error) {
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return Answer{response.StatusCode, string(body)}, err
}

var (
	// Ports come from below the range of outgoing connections, one of which could take a port at any moment.
	firstPort  = 20000 + rand.IntN(9000)
	portsTried atomic.Int32
)

// FreePort returns a port that nothing listens on, and that no other test is given.
func (u *User) FreePort() int {
	u.t.Helper()
	for range 100 {
		port := firstPort + int(portsTried.Add(1))
		if listener, err := net.Listen("tcp", ":"+strconv.Itoa(port)); err == nil {
			u.Check(listener.Close())
			return port
		}
	}
	u.t.Fatal("found no free port")
	return 0
}

// EmptyRegistry starts a registry that has no image, and returns its address.
func (u *User) EmptyRegistry() string {
	registry := httptest.NewServer(http.NotFoundHandler())
	u.t.Cleanup(registry.Close)
	return registry.Listener.Addr().String()
}
