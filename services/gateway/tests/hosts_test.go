package tests

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/join"
	"wherry.dev/wherry/services/internal/pki"
)

func invite(t *testing.T, g *testbed.Gateway, name string) (invitation join.Invitation) {
	t.Helper()
	answer, err := g.Clients().RESTClient().Post().AbsPath("/hosts").Body(fmt.Appendf(nil, `{"name": %q}`, name)).DoRaw(t.Context())
	if err == nil {
		err = json.Unmarshal(answer, &invitation)
	}
	if err != nil {
		t.Errorf("%v: %s", err, answer)
	}
	return invitation
}

func expire(g *testbed.Gateway, node string) {
	past := base64.StdEncoding.EncodeToString([]byte("2020-01-01T00:00:00Z"))
	g.Do("PATCH", "/api/v1/namespaces/kube-system/secrets/"+join.SecretName(node), `{"data": {"expires": "`+past+`"}}`, mergePatch).Want(200)
}

func TestHostsInvitedAtOnceGetNamesAndNetworksOfTheirOwn(t *testing.T) {
	g, ctx := start(t)
	var asking sync.WaitGroup
	for range 8 {
		asking.Go(func() { invite(t, g, "") })
	}
	asking.Wait()
	secrets, err := g.Clients().CoreV1().Secrets(join.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=" + join.SecretType})
	must(t, err)
	networks := map[string]bool{}
	for _, secret := range secrets.Items {
		networks[string(secret.Data[join.NetworkKey])] = true
	}
	if len(networks) != 8 {
		t.Errorf("%d nodes have %d networks", len(secrets.Items), len(networks))
	}
}

func TestAHostsTokenServesItsOwnNodeUntilItExpiresOrIsReplaced(t *testing.T) {
	g, ctx := start(t)
	added := attendAsAdder(ctx, t, g).tokenFor(ctx, g, "spare")
	g.WithToken(added).Get(join.TermsPath).Want(403, "wherry node token")
	g.Get(join.ImagesPath).Want(403, "wherry node token")
	for body, refusal := range map[string]string{
		`{"name": "spare"}`: "is on the server", `{"name": "node-1"}`: "is taken", `{"name": "main"}`: "is taken", `{"name": "A; b"}`: "cannot be a node's name",
		`{"ttl": "0s"}`: "lasts from 1s", `{"ttl": "200h"}`: "to 168h", `{"ttl": "soon"}`: "soon",
	} {
		g.Post("/hosts", body).Want(400, refusal)
	}

	first, agent := invite(t, g, "east").Token, t.TempDir()
	g.WithToken(first).Post("/hosts", "").Want(403)
	must(t, join.Applicant{Role: join.Agent, Gateway: g.Config.Host, Token: first, Credentials: agent}.Join(ctx))
	second := invite(t, g, "east").Token
	g.WithToken(first).Get(join.TermsPath).Want(401)
	g.As(agent).Get("/api").Want(200)
	if err := (join.Applicant{Role: join.Agent, Gateway: g.Config.Host, Token: second, Credentials: t.TempDir()}).Join(ctx); !strings.Contains(fmt.Sprint(err), "has been used") {
		t.Errorf("a second host got %v", err)
	}
	expire(g, "east")
	for _, path := range []string{join.ImagesPath, join.TermsPath, join.ReadyPath} {
		g.WithToken(second).Get(path).Want(401, "expired")
	}
	g.WithToken(second).Get("/api").Want(401, "expired")
}

func TestANodeWhoseCertificateAndTokenHaveExpiredComesBackByItself(t *testing.T) {
	g, ctx := start(t)
	applicant := join.Applicant{Role: join.Agent, Gateway: g.Config.Host, Token: invite(t, g, "east").Token, Credentials: t.TempDir()}
	must(t, applicant.Join(ctx))
	expire(g, "east")
	own, err := pki.Load(applicant.Credentials)
	must(t, err)
	authority, err := pki.LoadAuthority(g.Credentials)
	must(t, err)
	old := own.Certificate()
	lapsed, err := authority.Sign(&x509.Certificate{RawSubject: old.RawSubject, ExtKeyUsage: old.ExtKeyUsage}, old.PublicKey, -time.Minute)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(applicant.Credentials, pki.CertFile), lapsed, 0o600))

	agent, err := client.Dial(client.Config{Gateway: g.RPCAddress, Credentials: applicant.Credentials, Applicant: applicant})
	must(t, err)
	defer agent.Close()
	for agent.Report(ctx, 1) != nil {
		must(t, ctx.Err())
		time.Sleep(10 * time.Millisecond)
	}

	attendAsAdder(ctx, t, g)
	g.Do("DELETE", "/nodes/east", "").Want(200)
	if _, err := applicant.Recertify(ctx); !strings.Contains(fmt.Sprint(err), "401") {
		t.Errorf("a node that has been removed got %v", err)
	}
}

func TestAHostCannotPassForAnotherEngine(t *testing.T) {
	g, ctx := start(t)
	credentials := t.TempDir()
	must(t, join.Applicant{Role: join.Agent, Gateway: g.Config.Host, Token: invite(t, g, "east").Token, Credentials: credentials}.Join(ctx))
	label := func(engine string) testbed.Answer {
		return g.As(credentials).Do("PATCH", "/api/v1/nodes/east", fmt.Sprintf(`{"metadata":{"labels":{"wherry.dev/engine":%q}}}`, engine), mergePatch)
	}
	label("main").Want(403, "a host of its own")
	label("east").Want(200)
	label("west").Want(403, "a host of its own")
}
