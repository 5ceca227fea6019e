// Package webhook calls the HTTPS servers that users have configured: at a URL, or behind one of
// the cluster's Services.
package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"k8s.io/utils/lru"
)

const (
	// maxAnswerBytes holds an object of the largest size, as a patch in base64.
	maxAnswerBytes = 16 << 20
	keptClients    = 200
)

// Service is a port of a Service.
type Service struct {
	Namespace, Name string
	Port            int32
}

// Address is where a webhook listens: a URL, or else a Service and a path.
type Address struct {
	URL     string
	Service Service
	Path    string
	// CABundle has the authorities to trust, in PEM. If it is empty, the system's are.
	CABundle []byte
}

// Caller keeps connections open between calls.
type Caller struct {
	// Dial opens a connection to a ready endpoint of a Service.
	Dial func(ctx context.Context, namespace, name string, port int32) (net.Conn, error)

	once    sync.Once
	clients *lru.Cache
}

type clientKey struct {
	service     Service
	authorities string
}

func (c *Caller) client(address Address) (*http.Client, error) {
	c.once.Do(func() { c.clients = lru.New(keptClients) })
	key := clientKey{address.Service, string(address.CABundle)}
	if known, ok := c.clients.Get(key); ok {
		client, _ := known.(*http.Client)
		return client, nil
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12}, IdleConnTimeout: 30 * time.Second, MaxIdleConnsPerHost: 32}
	if len(address.CABundle) > 0 {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(address.CABundle) {
			return nil, errors.New("its caBundle holds no certificate in PEM form")
		}
	}
	if s := address.Service; address.URL == "" {
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return c.Dial(ctx, s.Namespace, s.Name, s.Port)
		}
	}
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	c.clients.Add(key, client)
	return client, nil
}

func (a Address) url(timeout time.Duration) (string, error) {
	host := net.JoinHostPort(a.Service.Name+"."+a.Service.Namespace+".svc", strconv.Itoa(int(a.Service.Port)))
	target := &url.URL{Scheme: "https", Host: host, Path: a.Path}
	if a.URL != "" {
		var err error
		if target, err = url.Parse(a.URL); err != nil {
			return "", err
		}
	}
	target.RawQuery = "timeout=" + timeout.String()
	return target.String(), nil
}

// Call posts a review as JSON, and returns the one that comes back.
func Call[Review any](ctx context.Context, c *Caller, address Address, timeout time.Duration, question Review) (answer Review, err error) {
	client, err := c.client(address)
	if err != nil {
		return answer, err
	}
	target, err := address.url(timeout)
	if err != nil {
		return answer, err
	}
	body, err := json.Marshal(question)
	if err != nil {
		return answer, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	// The empty key is not sent. It lets the client try again when a kept connection turns out to be dead.
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, "Idempotency-Key": nil}
	response, err := client.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return answer, fmt.Errorf("%s answered %s", target, response.Status)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(&answer); err != nil {
		return answer, fmt.Errorf("reading the answer of %s: %w", target, err)
	}
	return answer, nil
}
