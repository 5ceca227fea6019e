package tests

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"wherry.dev/wherry/services/gateway/limits"
	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/pki"
)

func startLimited(t *testing.T, change func(*limits.Limits)) *testbed.Gateway {
	t.Parallel()
	cluster := testbed.NewCluster(t)
	change(&cluster.Limits)
	return cluster.StartGateway()
}

// sendPart writes some of a request in HTTP/1.1, and returns what reads each answer.
func sendPart(t *testing.T, g *testbed.Gateway, part string) func() *http.Response {
	config, err := rest.TLSConfigFor(g.Config)
	must(t, err)
	conn, err := tls.Dial("tcp", strings.TrimPrefix(g.Config.Host, "https://"), config)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(conn, part)
	must(t, err)
	answers := bufio.NewReader(conn)
	return func() *http.Response {
		response, err := http.ReadResponse(answers, nil)
		must(t, err)
		must(t, response.Body.Close())
		return response
	}
}

func headerOf(g *testbed.Gateway, request string) string {
	return fmt.Sprintf("%s HTTP/1.1\r\nHost: wherry\r\nAuthorization: Bearer %s\r\n", request, g.Config.BearerToken)
}

func TestASlowRequestGets408(t *testing.T) {
	g := startLimited(t, func(l *limits.Limits) { l.Header, l.Body = 3*time.Second, 100*time.Millisecond })
	header := sendPart(t, g, headerOf(g, "GET "+pods))
	body := sendPart(t, g, headerOf(g, "POST /apply")+"Content-Length: 100\r\n\r\nkind:")
	for part, answer := range map[string]*http.Response{"header": header(), "body": body()} {
		if answer.StatusCode != http.StatusRequestTimeout || answer.Header.Get("Retry-After") == "" {
			t.Errorf("a slow %s got %s with %v", part, answer.Status, answer.Header)
		}
	}
	// The time for a body does not limit the wait that follows it, nor later requests on the connection.
	wait := headerOf(g, "POST /apply?wait=300ms") + fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(web), web)
	answers := sendPart(t, g, wait+wait)
	for range 2 {
		if answer := answers(); answer.StatusCode != http.StatusGatewayTimeout {
			t.Errorf("a wait got %s", answer.Status)
		}
	}

	never, unblock := io.Pipe()
	defer unblock.Close()
	clients, err := rest.HTTPClientFor(g.Config)
	must(t, err)
	response, err := clients.Post(g.Config.Host+"/apply", "", never)
	must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusRequestTimeout || response.ProtoMajor != 2 {
		t.Errorf("a slow body got %s in %s", response.Status, response.Proto)
	}
}

func TestAFloodCostsOnlyItsSender(t *testing.T) {
	g := startLimited(t, func(l *limits.Limits) { l.Running, l.Waiting, l.Lasting = 3, 0, 2 })
	flooder := g.As(g.Issue(pki.Subject{Name: "flooder", Groups: []string{"system:masters"}}))
	for range 2 {
		watch := flooder.Open("GET", pods+"?watch=true", "")
		t.Cleanup(func() { _ = watch.Body.Close() })
	}
	flooder.Get(pods+"?watch=yes").Want(429, "2 watches")
	for range 3 {
		// The gateway asks for the body once the request is running.
		if answer := sendPart(t, flooder, "POST /apply HTTP/1.1\r\nHost: wherry\r\nExpect: 100-continue\r\nContent-Length: 9\r\n\r\n")(); answer.StatusCode != http.StatusContinue {
			t.Fatalf("a request within the limit got %s", answer.Status)
		}
	}
	if refusal := flooder.Get(pods, "Impersonate-User: other").Want(429, `user "flooder" has 3 requests`); refusal.Header.Get("Retry-After") != "1" {
		t.Errorf("the refusal has the header %v", refusal.Header)
	}
	g.Post(configMaps, configMapYAML("a", "")).Want(201)
	_, err := g.Dial(pki.Agent("one")).Do(t.Context(), client.Create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "one"}}))
	must(t, err)
}
