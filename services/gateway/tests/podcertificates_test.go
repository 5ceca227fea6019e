package tests

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/feed"
	"wherry.dev/wherry/services/internal/pki"
)

func TestANodeAsksOnlyForTheCertificatesThatItsPodsMount(t *testing.T) {
	g, ctx := start(t)
	one := testbed.Decode[corev1.Node](g.Post("/api/v1/nodes", "metadata: {name: one}").Want(201))
	two := testbed.Decode[corev1.Node](g.Post("/api/v1/nodes", "metadata: {name: two}").Want(201))
	own := testbed.Decode[corev1.ServiceAccount](g.Post(accounts, "metadata: {name: app}").Want(201))
	other := testbed.Decode[corev1.ServiceAccount](g.Post(accounts, "metadata: {name: other}").Want(201))
	manifest := `
metadata: {name: p}
spec:
  nodeName: one
  serviceAccountName: app
  containers: [{name: c, image: i}]
  volumes: [{name: v, projected: {sources: [{podCertificate: {signerName: example.com/a, keyType: ED25519, keyPath: k, maxExpirationSeconds: 3600}}]}}]`
	g.Post(pods, strings.Replace(manifest, "3600", "3599", 1)).Want(422, "if provided, maxExpirationSeconds must be")
	pod := testbed.Decode[corev1.Pod](g.Post(pods, manifest).Want(201))
	_, key, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	stub, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	must(t, err)

	type spec = certificatesv1.PodCertificateRequestSpec
	ask := func(node string, edit func(*spec)) (int64, error) {
		request := &certificatesv1.PodCertificateRequest{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "r"}, Spec: spec{
			SignerName: "example.com/a", PodName: "p", PodUID: pod.UID, ServiceAccountName: "app", ServiceAccountUID: own.UID,
			NodeName: "one", NodeUID: one.UID, StubPKCS10Request: stub,
		}}
		edit(&request.Spec)
		return g.Dial(pki.Agent(node)).Do(ctx, client.Create(request))
	}
	for _, c := range []struct {
		node, want string
		edit       func(*spec)
	}{
		{"two", "only under its own name", func(*spec) {}},
		{"two", "runs no pod", func(s *spec) { s.NodeName, s.NodeUID = "two", two.UID }},
		{"one", "runs no pod", func(s *spec) { s.PodUID = "earlier" }},
		{"one", "does not have this service account", func(s *spec) { s.ServiceAccountName, s.ServiceAccountUID = "other", other.UID }},
		{"one", "mounts no certificate", func(s *spec) { s.SignerName = "example.com/b" }},
	} {
		if _, err := ask(c.node, c.edit); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}

	revision, err := ask("one", func(*spec) {})
	must(t, err)
	for node, want := range map[string]int{"one": 1, "two": 0} {
		view := &cache.Cache{}
		follow(ctx, t, g.Dial(pki.Agent(node)), feed.NodeViewPrefix+node, view)
		must(t, view.Reach(ctx, revision))
		view.Read(func(s *cache.State) {
			if requests, seen := len(cache.PodCertificateRequests.All(s)), len(cache.ServiceAccounts.All(s)); requests != want || seen != want {
				t.Errorf("node %s sees %d requests and %d accounts, want %d of each", node, requests, seen, want)
			}
		})
	}
}
