package faults

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"wherry.dev/wherry/e2e/cluster"
)

func TestOutageOfTheControlPlane(t *testing.T) {
	s := newStack(t)
	app := s.deployApplication()
	// This pod would be evicted the moment that its node was taken for lost.
	s.Run(cluster.Pod{Name: "touchy", Spec: "tolerations: [{key: node.kubernetes.io/unreachable, tolerationSeconds: 0, effect: NoExecute, operator: Exists}, " +
		"{key: node.kubernetes.io/not-ready, tolerationSeconds: 0, effect: NoExecute, operator: Exists}]"})
	_, crashing, _ := strings.Cut(cluster.App(s.Pod("touchy")).ContainerID, "://")
	successors := []string{"ps", "--quiet", "--filter", "label=wherry.dev/pod-uid=" + string(s.Pod("touchy").UID), "--filter", "label=wherry.dev/attempt=1"}

	plane := s.containers(gateway, postgres, nats)
	t.Cleanup(func() { s.all("start", plane) })
	s.all("stop", plane)
	over := time.After(s.duration("5m"))
	s.docker("kill", crashing)
	s.Until("the crashed container has a successor", func() error {
		return cluster.Unless(strings.TrimSpace(s.docker(successors...)) != "", "none is running")
	})
	<-over
	s.all("start", plane)

	s.awaitAPI()
	s.Deploy(cluster.Deployment("afterwards", 1))
	// By their second heartbeats the controller has long since judged the nodes.
	for _, node := range slices.Concat(cluster.Nodes, cluster.Nodes) {
		renewed := func() string {
			lease, err := s.CoordinationV1().Leases("kube-node-lease").Get(t.Context(), node, metav1.GetOptions{})
			s.Check(err)
			return lease.ResourceVersion
		}
		before := renewed()
		s.Until(node+" renews its Lease", func() error { return cluster.Unless(renewed() != before, "it has not") })
	}
	s.AwaitPod("touchy", "has run again", cluster.HasRecovered)
	app.expectUndisturbed()
}

func TestOutageOfPostgres(t *testing.T) {
	for _, way := range []action{kill, pause, cut} {
		t.Run(string(way), func(t *testing.T) {
			s := newStack(t)
			others := s.containers(gateway, nats, controller, scheduler, agent, "*-proxy")
			starts := s.starts(others)
			run := s.startClients(1)
			var first, later time.Duration
			s.during(fault{kind: kind{way, postgres}}, func() {
				first = s.expectTurnedAway(http.MethodGet, "")
				// Longer than a commit that was under way takes to be given up.
				for began := time.Now(); time.Since(began) < 8*time.Second; time.Sleep(100 * time.Millisecond) {
					later = max(later, s.expectTurnedAway(http.MethodGet, ""))
				}
				later = max(later, s.expectTurnedAway(http.MethodPost, `{"metadata": {"name": "refused"}}`))
			})
			back := run.Elapsed()
			s.awaitAPI()
			s.Deploy(cluster.Deployment("afterwards", 1), cluster.Service("afterwards"))
			s.Expect(s.Try("get", "configmap", "refused").Output(), "NotFound")
			s.expectNoRestart(others, starts)
			record, _ := s.judge(run)
			t.Logf("the first 503 took %s and the slowest after it %s; writes resumed %s after Postgres was given back",
				rounded(first), later.Round(time.Millisecond), rounded(firstWriteAfter(record, back)))
		})
	}
}

func TestOutageOfPostgresWhileTheGatewayStarts(t *testing.T) {
	s := newStack(t)
	database, gateways := s.containers(postgres)[0], s.containers(gateway)
	expectPatience := func(heal func()) {
		var starts string
		func() {
			defer heal()
			s.all("restart", gateways)
			starts = s.starts(gateways)
			s.Until("the gateway answers", func() error {
				_, err := s.ask(http.MethodGet, "")
				return err
			})
			s.expectTurnedAway(http.MethodGet, "")
		}()
		s.awaitAPI()
		s.expectNoRestart(gateways, starts)
	}
	_, heal := s.inflict(fault{kind: kind{kill, postgres}})
	expectPatience(heal)
	// A database that takes the connection and then fails stands for one that goes down halfway through the start.
	s.sql(database, "ALTER TABLE objects RENAME TO away")
	expectPatience(func() { s.sql(database, "ALTER TABLE away RENAME TO objects") })
	s.Deploy(cluster.Deployment("afterwards", 1))
}

// The cluster's own NATS is stopped, and NATS_URL names a server that has only the block which docs/replicas.md asks for.
func TestOutageOfNATSWhereATeamHasItsOwn(t *testing.T) {
	s := newStack(t)
	own := s.containers(nats)
	theirs := s.docker("run", "--detach", "--label", s.label(), "--network", s.project+"_default", "--network-alias", "theirs",
		"--volume", s.project+"_nats-credentials:/run/wherry:ro", s.inspect(own[0], "{{.Image}}"), "--config", "/run/wherry/nats.conf", "--port", "4333", "--trace")
	t.Cleanup(func() { s.docker("rm", "--force", theirs) })
	s.use("NATS_URL", "nats://theirs:4333", gateway, controller, scheduler, "node-1-agent", "node-1-proxy", "node-2-agent", "node-2-proxy")
	t.Cleanup(func() { s.all("start", own) })
	s.all("stop", own)

	s.awaitAPI()
	s.Deploy(cluster.Deployment("elsewhere", 2), cluster.Service("elsewhere"))
	// Changes would also come over gRPC, so it takes the server's word that it has delivered them.
	for _, view := range []string{"controller", "scheduler", "proxy", "node.node-1", "node.node-2"} {
		delivery := regexp.MustCompile(`MSG feed\.\w+\.` + regexp.QuoteMeta(view) + " ")
		s.Until("the server delivers the view "+view, func() error {
			return cluster.Unless(delivery.MatchString(cluster.Try(t, s.command("logs", theirs)).Output()), "its log has no such message")
		})
	}
}

func (s stack) during(f fault, meanwhile func()) {
	_, heal := s.inflict(f)
	defer heal()
	meanwhile()
}

// ask sends one request about ConfigMaps on a new connection, and returns the answer without its body.
func (s stack) ask(method, body string) (answer http.Response, err error) {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, s.Config.Host+"/api/v1/namespaces/"+s.Namespace+"/configmaps", strings.NewReader(body))
	s.Check(err)
	request.Header = http.Header{"Authorization": {"Bearer " + s.Config.BearerToken}, "Content-Type": {"application/json"}}
	trust, err := rest.TLSConfigFor(s.Config)
	s.Check(err)
	response, err := (&http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return answer, err
	}
	return *response, response.Body.Close()
}

func (s stack) expectTurnedAway(method, body string) (took time.Duration) {
	s.t.Helper()
	began := time.Now()
	answer, err := s.ask(method, body)
	s.Check(err)
	if answer.StatusCode != http.StatusServiceUnavailable || answer.Header.Get("Retry-After") == "" {
		s.t.Fatalf("%s got %s with the header %v, want 503 with Retry-After", method, answer.Status, answer.Header)
	}
	return time.Since(began)
}

// awaitAPI waits until new connections are served, so many in a row that each replica has had one.
func (s stack) awaitAPI() {
	s.t.Helper()
	s.Until("the API is back", func() error {
		for range 20 {
			if answer, err := s.ask(http.MethodGet, ""); err != nil || answer.StatusCode != http.StatusOK {
				return cmp.Or(err, cluster.Unless(false, "it answers %s", answer.Status))
			}
		}
		return nil
	})
}
