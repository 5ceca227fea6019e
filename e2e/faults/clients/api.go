package clients

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"wherry.dev/wherry/e2e/faults/history"
)

// patience outlasts the gateway's attempts to settle a commit, so that its verdict is heard.
const patience = 12 * time.Second

// API is a Store of ConfigMaps. It is plain HTTP, because client-go would repeat some requests.
type API struct {
	config    *rest.Config
	namespace string
	client    *http.Client
}

// Connector returns what makes connections, each a client's own, to one namespace of a cluster.
func Connector(config *rest.Config, namespace string) (func() Store, error) {
	trust, err := rest.TLSConfigFor(config)
	return func() Store {
		transport := &http.Transport{
			TLSClientConfig: &tls.Config{RootCAs: trust.RootCAs}, TLSHandshakeTimeout: 3 * time.Second,
			ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{SendPingTimeout: 2 * time.Second, PingTimeout: 5 * time.Second},
		}
		return API{config, namespace, &http.Client{Transport: transport, Timeout: patience}}
	}, err
}

func (a API) path() string { return "/api/v1/namespaces/" + a.namespace + "/configmaps" }

func (a API) send(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, a.config.Host+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + a.config.BearerToken}, "Content-Type": {"application/json"}, "Accept": {"application/json"}}
	return a.client.Do(request)
}

func (a API) route(r history.Request) (method, path string, body []byte) {
	switch one := a.path() + "/" + r.Key.String(); r.Verb {
	case history.Get:
		return http.MethodGet, one, nil
	case history.List:
		return http.MethodGet, fmt.Sprintf("%s?labelSelector=group%%3D%d", a.path(), r.Key.Group), nil
	case history.Create:
		return http.MethodPost, a.path(), manifest(r.Key, r.Value, 0)
	case history.Update:
		return http.MethodPut, one, manifest(r.Key, r.Value, r.Expected)
	case history.Delete:
		return http.MethodDelete, one, fmt.Appendf(nil, `{"preconditions": {"resourceVersion": "%d"}}`, r.Expected)
	}
	for slot := range history.GroupSize {
		body = fmt.Appendf(body, "---\n%s\n", manifest(history.Key{Group: r.Key.Group, Slot: slot}, r.Value, 0))
	}
	return http.MethodPost, "/apply?force&namespace=" + a.namespace, body
}

// Do implements Store.
func (a API) Do(ctx context.Context, request history.Request) history.Answer {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	method, path, body := a.route(request)
	response, err := a.send(ctx, method, path, body)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
	}
	switch {
	case err != nil && !connected.Load():
		return history.Answer{Outcome: history.Unavailable, Detail: err.Error()}
	case err != nil:
		return history.Answer{Outcome: history.Unknown, Detail: err.Error()}
	}
	// Clients repeat a request whose answer has Retry-After, so it must be there just if nothing was stored.
	switch code, retry := response.StatusCode, response.Header.Get("Retry-After") != ""; {
	case code == http.StatusOK, code == http.StatusCreated:
		return decode(request.Verb, body)
	case code == http.StatusNotFound:
		return history.Answer{Outcome: history.NotFound}
	case code == http.StatusConflict:
		return history.Answer{Outcome: history.Conflict}
	case retry && (code == http.StatusServiceUnavailable || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout):
		return history.Answer{Outcome: history.Unavailable, Detail: response.Status}
	case !retry && code == http.StatusGatewayTimeout:
		return history.Answer{Outcome: history.Unknown, Detail: response.Status}
	}
	return history.Answer{Outcome: history.Unexpected, Detail: fmt.Sprintf("%s %s", response.Status, body)}
}

// Watch implements Store.
func (a API) Watch(ctx context.Context, from int64, selective bool) history.Stream {
	stream := history.Stream{From: from}
	selector := "group"
	if selective {
		selector = "selected%3Dtrue"
	}
	// A watch that ends sends a bookmark.
	path := fmt.Sprintf("%s?watch=true&allowWatchBookmarks=true&timeoutSeconds=%d&resourceVersion=%d&labelSelector=%s", a.path(), 1+from%5, from, selector)
	response, err := a.send(ctx, http.MethodGet, path, nil)
	if err != nil {
		return stream
	}
	defer response.Body.Close()
	stream.Expired = response.StatusCode == http.StatusGone
	for lines := json.NewDecoder(response.Body); response.StatusCode == http.StatusOK; {
		var message metav1.WatchEvent
		var o object
		if lines.Decode(&message) != nil {
			break
		}
		if err := json.Unmarshal(message.Object.Raw, &o); message.Type == "ERROR" {
			stream.Expired = o.Code == http.StatusGone
			break
		} else if key, entry, unreadable := o.read(); message.Type == string(history.Bookmark) || errors.Join(err, unreadable) == nil {
			// An event that cannot be read is left out, and so found to be missing.
			stream.Events = append(stream.Events, history.Event{Type: history.EventType(message.Type), Key: key, Entry: entry})
		}
	}
	return stream
}
