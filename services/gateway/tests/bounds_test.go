package tests

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/pki"
)

func TestAFileCostsNoMoreThanItsLimitsAllow(t *testing.T) {
	g, _ := start(t)
	nobody := g.As(g.Issue(pki.Subject{Name: "nobody"}))
	nobody.Post("/apply", "["+strings.Repeat("{},", 1_100_000)+"{}]").Want(413, "lines, commas and brackets")
	nobody.Post("/apply", "["+strings.Repeat("{},", 10_000)+"{}]").Want(413, "10000 objects")
	nobody.Post("/apply", "{}"+strings.Repeat(" 1", 20_000)).Want(413, "10000 objects")
	aliases := "a: &a " + strings.Repeat("x", 10_000) + "\nb: [" + strings.Repeat("*a,", 300) + "]\n---\n"
	nobody.Post("/apply", strings.Repeat(aliases, 12)).Want(400, "make the file grow")
	if warnings := strings.Count(g.Post("/apply", configMapYAML("a", "data:\n"+strings.Repeat("  a: b\n", 300))).Want(200).Body, "Warning"); warnings != 100 {
		t.Errorf("300 repeated keys gave %d warnings, want 100", warnings)
	}

	nobody.Post("/apply", configMapYAML(strings.Repeat("x", 1<<20), "")).Want(403)
	nobody.Get(pods, "Impersonate-User: "+strings.Repeat("x", 100_000)).Want(403)
	if log, err := os.Stat(filepath.Join(g.AuditDir, "audit.log")); err != nil || log.Size() > 50_000 {
		t.Errorf("those few requests have made %d bytes of audit log (%v)", log.Size(), err)
	}
}

func TestARightToASubresourceGivesNothingElse(t *testing.T) {
	g, ctx := start(t)
	g.Post(deployments, web).Want(201)
	g.Get("/apis/apps/v1/watch/namespaces/default/deployments/web/scale").Want(404)
	g.Post(pods, "{metadata: {name: p}, spec: {containers: [{name: c, image: i}]}}").Want(201)
	patch := client.Patch(cache.Pods.Ref("default", "p"), []byte(`{"metadata":{"labels":{"a":"b"}}}`)).On("binding")
	if _, err := g.Dial(pki.Scheduler).Do(ctx, patch); !apierrors.IsForbidden(err) {
		t.Errorf("the scheduler patched a pod through its binding, and got %v", err)
	}
}

func TestAStrangerInASetNeitherShowsNorStopsAPrune(t *testing.T) {
	g, _ := start(t)
	g.Post(accounts, "metadata: {name: app}").Want(201)
	g.Post("/apply", binding("edit", "ClusterRole", "edit")).Want(200)
	app := g.WithToken(tokenOf(g, "app", ""))
	app.Post("/apply?set=web", configMapYAML("kept", "")+"---\n"+configMapYAML("old", "")).Want(200)
	g.Post("/apply?set=web", configMapYAML("stranger", "  namespace: kube-public")).Want(200)
	if got := app.Post("/apply?set=web&prune", configMapYAML("kept", "")).Want(200, "old pruned").Body; strings.Contains(got, "stranger") {
		t.Errorf("the answer names what its caller may not see:\n%s", got)
	}
	g.Get("/api/v1/namespaces/kube-public/configmaps/stranger").Want(200)
}

func TestAnAuditRuleForAResourceHoldsThroughApply(t *testing.T) {
	t.Parallel()
	cluster := testbed.NewCluster(t)
	setAuditPolicy(t, cluster, `[{level: Metadata, resources: [{group: "", resources: [secrets]}]}]`)
	g := cluster.StartGateway()
	g.Post("/apply", configMapYAML("a", "")).Want(200)
	g.Post("/apply", "{apiVersion: v1, kind: Secret, metadata: {name: a}}").Want(200)
	if all, secrets := auditedEvents(g, ""), auditedEvents(g, "object=secret/a"); len(all) != 1 || len(secrets) != 1 {
		t.Errorf("got %d events, %d of them for the Secret; want only that one", len(all), len(secrets))
	}
}

func TestABrowserSignsInWithASubprotocol(t *testing.T) {
	g, _ := start(t)
	for token, want := range map[string]int{g.Config.BearerToken: 200, "wrong": 401} {
		g.WithToken("").Get(pods, fmt.Sprintf("Sec-WebSocket-Protocol: v4.channel.k8s.io, %s%s", auth.TokenProtocol, base64.RawURLEncoding.EncodeToString([]byte(token)))).Want(want)
	}
}
