package main

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// read returns the body of a GET in a form of the caller's choice, to be read as it comes.
func (g *gateway) read(ctx context.Context, path string, query url.Values, accept string) (io.ReadCloser, error) {
	return g.open(ctx, http.MethodGet, path, query, accept, nil)
}

// open is read for any method.
func (g *gateway) open(ctx context.Context, method, path string, query url.Values, accept string, body io.Reader) (io.ReadCloser, error) {
	response, err := g.send(ctx, method, path, query, accept, body)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body) // The code says enough without it.
	if err := refusalIn(answer); err != nil {
		return nil, err
	}
	return nil, unexpected(response, answer)
}

// refusalIn returns the error that an answer is, if it is a Status in JSON or YAML.
func refusalIn(answer []byte) error {
	var status metav1.Status
	if json.Unmarshal(answer, &status) != nil && yaml.Unmarshal(answer, &status) != nil || status.Kind != "Status" {
		return nil
	}
	return &apierrors.StatusError{ErrStatus: status}
}
