package tests

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/join"
	"wherry.dev/wherry/services/internal/pki"
)

// orders stands where an agent would make containers, and fails to for a node named "doomed".
type orders chan *wherryv1.AddNode

func (o orders) Add(_ context.Context, order *wherryv1.AddNode) error {
	if order.GetName() == "doomed" {
		return errors.New("no space left")
	}
	o <- order
	return nil
}

func (orders) Remove(context.Context, *wherryv1.RemoveNode) (bool, error) { return false, nil }

func attendAsAdder(ctx context.Context, t *testing.T, g *testbed.Gateway) orders {
	g.Post("/nodes", "").Want(503, "WHERRY_ADDS_NODES")
	given := make(orders)
	go g.Dial(pki.Agent("node-1")).Attend(ctx, client.Answers{Nodes: given})
	for g.Do("DELETE", "/nodes/none", "").Code != 404 {
		must(t, ctx.Err())
		time.Sleep(10 * time.Millisecond)
	}
	return given
}

// tokenFor asks for a node, and does not wait for it to be ready.
func (o orders) tokenFor(ctx context.Context, g *testbed.Gateway, name string) string {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go g.Clients().RESTClient().Post().AbsPath("/nodes").Body(fmt.Appendf(nil, `{"name": %q}`, name)).Do(ctx)
	return (<-o).GetJoinToken()
}

func TestAJoinTokenCertifiesItsNodeOnceAndOnlyToItsOwnCluster(t *testing.T) {
	g, ctx := start(t)
	given := attendAsAdder(ctx, t, g)
	token := given.tokenFor(ctx, g, "spare")
	attempt := func(role join.Role, token, dir, refusal string) {
		t.Helper()
		err := join.Applicant{Role: role, Gateway: g.Config.Host, Token: token, Credentials: dir}.Join(ctx)
		if (err == nil) != (refusal == "") || !strings.Contains(fmt.Sprint(err), refusal) {
			t.Errorf("as the %s: got %v, want %q", role, err, refusal)
		}
	}
	claims, _ := join.Parse(token)
	attempt(join.Agent, strings.Replace(token, claims.Pin, join.Digest(nil), 1), t.TempDir(), "is not the cluster that the token is from")
	attempt(join.Agent, strings.TrimSuffix(token, "spare")+"node-1", t.TempDir(), "401")
	attempt("controller", token, t.TempDir(), "400")
	g.WithToken(token).Get(pods).Want(403)
	g.Post(join.Path, "{}").Want(403, "its own token")

	agent := t.TempDir()
	attempt(join.Agent, token, agent, "")
	g.As(agent).Get(pods).Want(403, `"system:node:spare"`)
	attempt(join.Agent, token, t.TempDir(), "has been used")

	expire(g, "spare")
	attempt(join.Proxy, token, t.TempDir(), "it has expired")
	attempt(join.Agent, token, agent, "")
}

func TestARemovedNodesCertificateStopsCountingForGood(t *testing.T) {
	g, ctx := start(t)
	given, dir := attendAsAdder(ctx, t, g), t.TempDir()
	must(t, join.Applicant{Role: join.Agent, Gateway: g.Config.Host, Token: given.tokenFor(ctx, g, "spare"), Credentials: dir}.Join(ctx))
	agent := g.DialWith(dir)
	must(t, agent.Report(ctx, 1))
	calls, err := agent.Streams().Listen(ctx, &wherryv1.ListenRequest{})
	must(t, err)

	g.Do("DELETE", "/nodes/spare?dryRun=All", "").Want(200)
	must(t, agent.Report(ctx, 1))
	g.Do("DELETE", "/nodes/spare", "").Want(200)
	g.Get("/api/v1/nodes/spare").Want(404)
	if _, err := calls.Recv(); err == nil || errors.Is(err, io.EOF) || ctx.Err() != nil {
		t.Errorf("its open stream should have been cut, but got %v", err)
	}
	given.tokenFor(ctx, g, "spare")
	g.As(dir).Get("/api").Want(401, "has been removed")
	if err := agent.Report(ctx, 1); !strings.Contains(fmt.Sprint(err), "has been removed") {
		t.Errorf("a new node of the same name must not bring the certificate back, but got %v", err)
	}
}

func TestANodeThatCannotBeStartedLeavesNothing(t *testing.T) {
	g, ctx := start(t)
	attendAsAdder(ctx, t, g)
	g.Post("/nodes", `{"naem": "x"}`).Want(400, "naem")
	g.Post("/nodes", `{"name": "doomed"}`).Want(503, "no space left")
	g.Get("/api/v1/nodes/doomed").Want(404)
	g.Get("/api/v1/namespaces/kube-system/secrets/wherry-node-doomed").Want(404)
}
