package main

import (
	"context"
	"io"
	"net/http"
	"strings"
	"time"
)

// greet checks that, from the node, the pod of that name answers at an address.
func (c *cluster) greet(ctx context.Context, address, pod string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address, nil)
	if err != nil {
		return err
	}
	fromNode := http.Client{Timeout: time.Second, Transport: &http.Transport{DialContext: dialerIn(c.network), DisableKeepAlives: true}}
	response, err := fromNode.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	greeting, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	return unless(strings.HasSuffix(string(greeting), " "+pod+"\n"), "%s says %q", address, greeting)
}
