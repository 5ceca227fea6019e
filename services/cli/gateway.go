package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// gateway is the cluster's API, found the way that kubectl finds it.
type gateway struct {
	config clientcmd.ClientConfig
	client *http.Client
	server *url.URL
}

func newGateway(flags *pflag.FlagSet) *gateway {
	rules, overrides := clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{}
	flags.StringVar(&rules.ExplicitPath, "kubeconfig", "", "the kubeconfig `file` (default $KUBECONFIG, then ~/.kube/config)")
	flags.StringVar(&overrides.CurrentContext, "context", "", "the kubeconfig context to use")
	flags.StringVarP(&overrides.Context.Namespace, "namespace", "n", "", "the namespace of objects that name none")
	return &gateway{config: clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)}
}

func (g *gateway) connect() error {
	if g.client != nil {
		return nil
	}
	config, err := g.config.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("no cluster is configured: set KUBECONFIG to .wherry/kubeconfig in the checkout, or pass --kubeconfig")
	}
	if err != nil {
		return fmt.Errorf("reading the kubeconfig: %w", err)
	}
	if g.server, _, err = rest.DefaultServerUrlFor(config); err != nil {
		return fmt.Errorf("reading the kubeconfig: %w", err)
	}
	g.client, err = rest.HTTPClientFor(config)
	return err
}

// sized is a body that is not in memory, but whose length is known.
type sized struct {
	io.Reader
	bytes int64
}

func (g *gateway) send(ctx context.Context, method, path string, query url.Values, accept string, body io.Reader) (*http.Response, error) {
	if err := g.connect(); err != nil {
		return nil, err
	}
	target := g.server.JoinPath(path)
	target.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, method, target.String(), body)
	if err != nil {
		return nil, err
	}
	if body, ok := body.(sized); ok {
		request.ContentLength = body.bytes
	}
	request.Header.Set("Accept", accept)
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := g.client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("reaching the cluster, which `make up` starts: %w", err)
	}
	return response, nil
}

func unexpected(response *http.Response, answer []byte) error {
	return fmt.Errorf("%s answered %s; is it a Wherry cluster? %.200s", response.Request.URL, response.Status, strings.TrimSpace(string(answer)))
}

// call returns the JSON that the gateway answers with. A refusal, which is a Status, is an error.
func (g *gateway) call(ctx context.Context, method, path string, query url.Values, body io.Reader) (json.RawMessage, error) {
	response, err := g.send(ctx, method, path, query, "application/json", body)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, fmt.Errorf("reading the answer to %s: %w", path, err)
	}

	var status metav1.Status
	// An object's own status does not fit a Status's, and is skipped.
	isJSON := json.Unmarshal(answer, &status) == nil || status.Kind != "" && status.Kind != "Status"
	switch {
	case isJSON && status.Kind == "Status":
		return nil, &apierrors.StatusError{ErrStatus: status}
	// An apply whose wait has ended badly still has a result to show.
	case isJSON && slices.Contains([]int{http.StatusOK, http.StatusFailedDependency, http.StatusGatewayTimeout}, response.StatusCode):
		return answer, nil
	}
	return nil, unexpected(response, answer)
}

// fetch is call for an answer of a known shape.
func fetch[T any](ctx context.Context, g *gateway, method, path string, query url.Values) (value T, err error) {
	answer, err := g.call(ctx, method, path, query, nil)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(answer, &value); err != nil {
		return value, fmt.Errorf("reading the answer to %s: %w", path, err)
	}
	return value, nil
}
