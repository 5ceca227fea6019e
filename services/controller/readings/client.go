package readings

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/pki"
)

const (
	// metricsTimeout is longer than the gateway waits for a node, and leaves time to read the scale again.
	metricsTimeout = 20 * time.Second
	readingTimeout = 30 * time.Second
	maxAnswerBytes = 64 << 20
	// maxMessageRunes bounds what another's server can put in a condition.
	maxMessageRunes = 500
)

// Client is safe for concurrent use.
type Client struct {
	url string
	// A bare transport follows no redirect, so an extension server cannot send the controller elsewhere.
	transport *http.Transport
}

// NewClient returns a client of the API at url, with the certificate in a folder.
func NewClient(url, credentials string) *Client {
	return &Client{url, &http.Transport{
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			// The certificate is renewed on disk, by the connection that carries the writes.
			own, err := pki.Load(credentials)
			if err != nil {
				return nil, err
			}
			return (&tls.Dialer{Config: own.ClientTLS()}).DialContext(ctx, network, address)
		},
		MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute,
	}}
}

// steps returns a path in which users' text stays one step each.
func steps(names ...string) string {
	var path strings.Builder
	for _, name := range names {
		path.WriteString("/" + url.PathEscape(name))
	}
	return path.String()
}

func (c *Client) get(ctx context.Context, path string, query url.Values, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url+path, nil)
	if err != nil {
		return err
	}
	request.URL.RawQuery = query.Encode()
	request.Header.Set("Accept", "application/json")
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("asking for %s: %w", path, err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusUnauthorized {
		// The connection may have outlasted the certificate that opened it.
		defer c.transport.CloseIdleConnections()
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err == nil && response.StatusCode != http.StatusOK {
		return refusal(path, response.StatusCode, body)
	}
	if err == nil {
		err = json.Unmarshal(body, into)
	}
	if err != nil {
		return errors.New(clip(fmt.Sprintf("reading the answer to %s: %v", path, err)))
	}
	return nil
}

func refusal(path string, code int, body []byte) error {
	var status metav1.Status
	if json.Unmarshal(body, &status) != nil || status.Message == "" {
		status.Message = fmt.Sprintf("%s was answered with status %d", path, code)
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: int32(code), Message: clip(status.Message)}}
}

func clip(message string) string { return fmt.Sprintf("%.*s", maxMessageRunes, message) }
