package cluster

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
)

// Site is a pod that shows the requests that it gets, and is ready once it listens.
func Site(name, spec string) Pod {
	return Pod{
		Name: name, Command: "[specimen, net, site]", Spec: "terminationGracePeriodSeconds: 1\n" + spec,
		Container: "readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 30}",
	}
}

// Ingress has more fields for its spec, and rules such as "app.localhost Prefix / web", whose last
// word is a Service and its port, as in web:http. That is 80 unless it is given.
func Ingress(name, spec string, rules ...string) string {
	for i, rule := range rules {
		words := strings.Fields(rule)
		service, port, named := strings.Cut(words[3], ":")
		if port = "name: " + port; !named {
			port = "number: 80"
		}
		rules[i] = fmt.Sprintf("{host: %q, http: {paths: [{pathType: %s, path: %s, backend: {service: {name: %s, port: {%s}}}}]}}", words[0], words[1], words[2], service, port)
	}
	return fmt.Sprintf("apiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata: {name: %s}\nspec: {rules: [%s], %s}", name, strings.Join(rules, ", "), spec)
}

// Host returns a name under localhost that no other test has.
func (u *User) Host(name string) string { return name + "." + u.Namespace + ".localhost" }

// URLOf returns the one URL that an apply has printed for a host, without a slash at its end.
func (u *User) URLOf(printed, host string) string {
	u.t.Helper()
	for line := range strings.Lines(printed) {
		if url, ok := strings.CutPrefix(strings.TrimSpace(line), "Serving at "); ok && strings.Contains(url, "//"+host) {
			return strings.TrimSuffix(url, "/")
		}
	}
	u.t.Fatalf("no URL of %s is in:\n%s", host, printed)
	return ""
}

// DialHost takes any name for the cluster's host, as a browser takes those under localhost.
func (c Cluster) DialHost(ctx context.Context, network, address string) (net.Conn, error) {
	_, text, _ := net.SplitHostPort(address)
	port, err := strconv.Atoi(text)
	if err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, network, c.OnHost(port))
}

// Browser returns a client that connects with DialHost, and keeps its connections.
func (u *User) Browser(config *tls.Config) *http.Client {
	transport := &http.Transport{DialContext: u.DialHost, TLSClientConfig: config, ForceAttemptHTTP2: true}
	u.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Timeout: Patience, Transport: transport}
}

// Browse fetches a URL on a new connection, and returns the status code and the page, or why it could not.
func (u *User) Browse(url string) string {
	answer, err := read((&http.Client{Timeout: Patience, Transport: &http.Transport{DialContext: u.DialHost, DisableKeepAlives: true}}).Get(url))
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(answer.Code, " ", answer.Body)
}

// AwaitPage waits until what Browse returns has all the phrases.
func (u *User) AwaitPage(url string, phrases ...string) {
	u.t.Helper()
	u.Until(url+" shows it", func() error { return Has(u.Browse(url), phrases...) })
}
