package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// engine is the path of a Docker socket. Its calls name no API version, because they mean the
// same in every one.
type engine string

type container struct {
	ID     string `json:"Id"`
	State  string
	Labels map[string]string
}

func (c container) role() string { return c.Labels["wherry.dev/role"] }

// list returns the containers, running or not, that have all the labels.
func (e engine) list(ctx context.Context, labels ...string) ([]container, error) {
	filters, err := json.Marshal(map[string][]string{"label": labels})
	if err != nil {
		return nil, err
	}
	body, err := e.call(ctx, "GET", "/containers/json?all=1&filters="+url.QueryEscape(string(filters)))
	if err != nil {
		return nil, err
	}
	var containers []container
	return containers, json.Unmarshal(body, &containers)
}

func (e engine) remove(ctx context.Context, c container) error {
	_, err := e.call(ctx, "DELETE", "/containers/"+c.ID+"?force=1&v=1")
	return err
}

// call speaks HTTP/1.0, where the answer simply ends with the connection. net/http would double
// the size of a program that runs once for every pod.
func (e engine) call(ctx context.Context, method, path string) ([]byte, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", string(e))
	if err != nil {
		return nil, fmt.Errorf("reaching the Docker engine: %w", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := fmt.Fprintf(conn, "%s %s HTTP/1.0\r\nHost: docker\r\nContent-Length: 0\r\n\r\n", method, path); err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, path, err)
	}
	answer, err := io.ReadAll(conn)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, path, err)
	}
	head, body, _ := bytes.Cut(answer, []byte("\r\n\r\n"))
	var status int
	if fields := strings.Fields(string(head)); len(fields) > 1 {
		status, _ = strconv.Atoi(fields[1])
	}
	// 304 and 404: the container is already as it should be, or gone.
	if status/100 == 2 || status == 304 || status == 404 {
		return body, nil
	}
	return nil, fmt.Errorf("%s %s: the engine answered %d %s", method, path, status, bytes.TrimSpace(body))
}
