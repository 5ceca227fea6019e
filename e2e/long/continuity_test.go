package long

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"wherry.dev/wherry/e2e/cluster"
)

// keepPosting sends requests that no client may repeat, until stop, which returns the first failure.
func keepPosting(t *testing.T, client *http.Client, url string, reuse bool) (stop func() error) {
	ctx, cancel := context.WithCancel(t.Context())
	post := func() error {
		request, err := http.NewRequest(http.MethodPost, url, io.NopCloser(strings.NewReader("once")))
		if err != nil {
			return err
		}
		request.Close = !reuse
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		return cmp.Or(err, cluster.Unless(response.StatusCode == http.StatusOK, "%s answered %s", url, page))
	}
	outcome := make(chan error, 1)
	go func() {
		err := post()
		for pace := time.Tick(10 * time.Millisecond); err == nil && ctx.Err() == nil; <-pace {
			err = post()
		}
		outcome <- err
	}()
	return func() error {
		cancel()
		return <-outcome
	}
}

func TestRestartingAgentsAndProxiesLosesNoRequestAndRestartsNoContainer(t *testing.T) {
	u := newUser(t)
	port, app := u.FreePort(), u.Host("app")
	url := u.URLOf(u.Deploy(cluster.Deployment("web", 2), cluster.Service("web"), strings.Replace(cluster.LoadBalancer("web", port), "name: web", "name: edge", 1),
		cluster.Ingress("front", "", app+" Prefix / web"),
		// On a busy machine a proxy can take longer to start than a resolver's two usual attempts.
		cluster.Pod{Name: "client", Spec: cluster.On("node-1") + "\ndnsConfig: {options: [{name: attempts, value: '4'}]}"}.Manifest()), app)
	running := func() string {
		ids := docker(t, "ps", "--quiet", "--filter", "label=wherry.dev/cluster="+project, "--filter", "label=wherry.dev/pod-namespace="+u.Namespace)
		return docker(t, append([]string{"inspect", "--format", "{{.Id}} {{.State.StartedAt}}"}, strings.Fields(ids)...)...)
	}
	before := running()
	byName := u.Start("exec", "-i", "client", "--", "specimen", "load", "http://web")
	byName.Await("web-")
	stops := []func() error{u.KeepVisiting(port), keepPosting(t, u.Browser(nil), url, false), keepPosting(t, u.Browser(nil), url, true)}

	for _, proxies := range [][]string{{"node-1-proxy"}, {"node-2-proxy"}, {"node-1-proxy", "node-2-proxy"}} {
		docker(t, append([]string{"compose", "restart"}, proxies...)...)
		u.Deploy(cluster.Ingress("later", "", fmt.Sprintf("%s Prefix /%s web", u.Host("later"), strings.Join(proxies, "/"))))
	}
	// An exec ends with its agent, so this client stops here.
	u.Expect(byName.Finish(), "served, 0 lost")
	docker(t, "compose", "restart", "node-1-agent", "node-2-agent")
	u.Deploy(cluster.Pod{Name: "one", Spec: cluster.On("node-1")}.Manifest(), cluster.Pod{Name: "two", Spec: cluster.On("node-2")}.Manifest())

	for _, stop := range stops {
		u.Check(stop())
	}
	u.Expect(running(), strings.Split(before, "\n")...)
}

func TestOtherNamesAreForwardedToTheResolverThatIsSet(t *testing.T) {
	u := newUser(t)
	u.Deploy(cluster.Site("resolver", cluster.On("node-2")).Manifest(), cluster.Site("client", cluster.On("node-1")).Manifest(),
		"{apiVersion: v1, kind: Service, metadata: {name: alias}, spec: {type: ExternalName, externalName: outside.test}}")
	u.Expect(u.TryExec("client", "resolve", "outside.test").Stderr, "no such host")
	forwardTo := func(upstream string) {
		up := command(t, "docker", "compose", "up", "--detach", "--no-deps", "node-1-proxy")
		up.Env = append(os.Environ(), "WHERRY_DNS_UPSTREAM="+upstream)
		cluster.Run(t, up)
	}
	forwardTo(u.Pod("resolver").Status.PodIP + ":5300")
	defer forwardTo("")
	u.AwaitOutput("exec client -- specimen resolve outside.test", "192.0.2.53")
	u.Expect(u.Exec("client", "resolve", "alias"), "192.0.2.53")
	u.Expect(u.TryExec("client", "resolve", "absent.test").Stderr, "no such host")
}
