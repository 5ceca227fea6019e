package long

import (
	"net/http"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"wherry.dev/wherry/e2e/cluster"
)

func TestStatusAndMetricsCoverEveryServiceThroughOutages(t *testing.T) {
	u := newUser(t)
	await := func(code int, phrases ...string) {
		t.Helper()
		u.Until("wherry status shows it", func() error {
			result := operate(t, u, "status")
			if err := cluster.Has(result.Output(), phrases...); err != nil {
				return err
			}
			return cluster.Unless(result.Code == code, "it ended with %d:\n%s", result.Code, result.Output())
		})
	}
	await(0, "postgres - Healthy", "nats - Healthy", "leader", "node-agent node-1 Healthy", "proxy node-2 Healthy")
	u.Expect(operate(t, u, "status", "-o", "json").Stdout, `"healthy": true`, `"feeds"`)

	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(operate(t, u, "user", "add", u.Namespace, "--role", "system:monitoring").Stdout))
	u.Check(err)
	defer operate(t, u, "user", "rm", u.Namespace)
	scrape := func(token string) cluster.Answer {
		return u.Request(http.MethodGet, "/metrics", "", "Authorization: Bearer "+token)
	}
	page := scrape(config.BearerToken).Body
	for _, component := range []string{"gateway", "controller", "scheduler", "node-agent", "proxy"} {
		u.Expect(page, `go_goroutines{component="`+component, `process_open_fds{component="`+component)
	}
	u.Expect(page, "wherry_request_duration_seconds_bucket", "wherry_commit_duration_seconds_bucket", `wherry_queue_depth{component="controller"`,
		`wherry_feed_lag_seconds{component="proxy",replica="node-2",view="proxy"}`)
	u.AwaitOutput("get serviceaccounts", "default")
	u.Expect(scrape(u.Kubectl("create", "token", "default")).Body, "Forbidden")

	for _, outage := range []struct {
		service, begin, end string
		shown               []string
	}{
		{"postgres", "stop", "start", []string{"postgres - Down", "nats - Healthy", "node-agent node-1 Healthy"}},
		{"node-2-proxy", "pause", "unpause", []string{"proxy node-2 Down", "did not answer", "proxy node-1 Healthy"}},
		{"scheduler", "kill", "start", []string{"Down - - its connection broke"}},
	} {
		id := docker(t, "compose", "ps", "--quiet", outage.service)
		func() {
			docker(t, outage.begin, id)
			defer docker(t, outage.end, id)
			await(2, outage.shown...)
			u.Expect(scrape(config.BearerToken).Body, `wherry_up{component="node-agent",replica="node-1"} 1`)
		}()
		await(0)
	}
}
