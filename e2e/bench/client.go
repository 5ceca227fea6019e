package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"

	"k8s.io/client-go/rest"
)

// client is one program's connection: TLS and HTTP/2, as client-go makes it. It sends and receives JSON
// without decoding it, because it shares the processor with the server that it measures.
type client struct {
	transport *http.Transport
	host      string
	header    http.Header
	answer    bytes.Buffer
}

type clients []*client

// clients returns n clients whose connections are open.
func (c *cluster) clients(ctx context.Context, n int) (clients, error) {
	secure, err := rest.TLSConfigFor(c.config)
	if err != nil {
		return nil, err
	}
	all := make(clients, n)
	for i := range all {
		all[i] = &client{
			transport: &http.Transport{DialContext: c.config.Dial, TLSClientConfig: secure.Clone(), ForceAttemptHTTP2: true, DisableCompression: true},
			host:      c.config.Host,
			header: http.Header{
				"Authorization": {"Bearer " + c.config.BearerToken}, "User-Agent": {"bench"},
				"Accept": {"application/json"}, "Content-Type": {"application/json"},
			},
		}
		if _, err := all[i].call(ctx, http.MethodGet, "/version", nil); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (all clients) close() {
	for _, c := range all {
		c.transport.CloseIdleConnections()
	}
}

// open returns the body of a successful answer.
func (c *client) open(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.host+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = c.header
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		refusal, _ := io.ReadAll(io.LimitReader(response.Body, 1000))
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, refusal)
	}
	return response.Body, nil
}

// call returns a whole answer, which is valid until the next call.
func (c *client) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	answer, err := c.open(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	c.answer.Reset()
	_, err = c.answer.ReadFrom(answer)
	return c.answer.Bytes(), err
}
