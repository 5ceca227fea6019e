package tests

import (
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/pki"
)

func TestAnAgentGetsOnlyTheTokensThatItsPodsAskFor(t *testing.T) {
	g, ctx := start(t)
	g.Post(accounts, "metadata: {name: app}").Want(201)
	pod := testbed.Decode[corev1.Pod](g.Post(pods, `
metadata: {name: p}
spec:
  nodeName: one
  serviceAccountName: app
  containers: [{name: c, image: i}]
  volumes: [{name: own, projected: {sources: [{serviceAccountToken: {path: token, audience: vault, expirationSeconds: 600}}]}}]`).Want(201))
	uid, mounted := string(pod.UID), pod.Spec.Volumes[1].Name
	issue := func(as pki.Subject, uid, volume, path string) (*wherryv1.IssueResponse, error) {
		return g.Dial(as).Tokens().Issue(ctx, &wherryv1.IssueRequest{Namespace: "default", Pod: "p", PodUid: uid, Volume: volume, Path: path})
	}
	for name, c := range map[string]struct {
		as                pki.Subject
		uid, volume, path string
	}{
		"another node":            {pki.Agent("two"), uid, "own", "token"},
		"another service":         {pki.Controller, uid, "own", "token"},
		"an earlier pod":          {pki.Agent("one"), "earlier", "own", "token"},
		"a volume that it lacks":  {pki.Agent("one"), uid, "other", "token"},
		"a file that is no token": {pki.Agent("one"), uid, mounted, "ca.crt"},
	} {
		if _, err := issue(c.as, c.uid, c.volume, c.path); status.Code(err) != codes.PermissionDenied {
			t.Errorf("%s: got %v", name, err)
		}
	}

	tokenIn := func(volume string, renewedWithin int64, validFor time.Duration) string {
		issued, err := issue(pki.Agent("one"), uid, volume, "token")
		must(t, err)
		var claims jwt.RegisteredClaims
		_, _, err = jwt.NewParser().ParseUnverified(issued.GetToken(), &claims)
		must(t, err)
		if valid := claims.ExpiresAt.Sub(claims.IssuedAt.Time); issued.GetLifetimeSeconds() != renewedWithin || valid != validFor {
			t.Errorf("the token in %s is valid for %s, and its agent is told %d s", volume, valid, issued.GetLifetimeSeconds())
		}
		return issued.GetToken()
	}
	forAPI, forVault := tokenIn(mounted, 3607, 365*24*time.Hour), tokenIn("own", 600, 10*time.Minute)
	const whoAmI = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
	g.Post(whoAmI, "{}", "Authorization: Bearer "+forAPI).Want(201, "system:serviceaccount:default:app", uid)
	g.Post(whoAmI, "{}", "Authorization: Bearer "+forVault).Want(401)
	g.Post("/apis/authentication.k8s.io/v1/tokenreviews", "spec: {audiences: [vault], token: "+forVault+"}").Want(201, `"authenticated":true`)
	g.Do("DELETE", pods+"/p?gracePeriodSeconds=0", "").Want(200)
	g.Post(whoAmI, "{}", "Authorization: Bearer "+forAPI).Want(401)
}
