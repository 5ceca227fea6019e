package tests

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/feed"
	"wherry.dev/wherry/services/internal/pki"
)

func TestProxiesSeeOnlyTheCertificatesOfServedIngresses(t *testing.T) {
	g, ctx := start(t)
	var followed cache.Cache
	proxy := g.Dial(pki.Proxy("two"))
	follow(ctx, t, proxy, feed.ProxyView, &followed)
	secret := func(name, text string) {
		g.Post("/apply", fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {tls.key: key-%s, other: swordfish}}", name, text)).Want(200)
	}
	ingress := func(name, secret, more string) {
		g.Post("/apply", fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %s},
  spec: {tls: [{secretName: %s}], defaultBackend: {service: {name: web, port: {number: 80}}}, %s}}`, name, secret, more)).Want(200)
	}
	see := func(when string, want ...string) {
		t.Helper()
		revision, _ := proxy.Do(ctx, client.Create(configMap("refused", nil)))
		must(t, followed.Reach(ctx, revision))
		var got []string
		followed.Read(func(s *cache.State) {
			for _, secret := range cache.Secrets.All(s) {
				got = append(got, string(secret.Data["tls.key"])+string(secret.Data["other"]))
			}
		})
		snapshot, err := subscribe(ctx, feedOf(t, g, pki.Proxy("two")), feed.ProxyView)
		must(t, err)
		if !slices.Equal(got, want) || strings.Count(snapshot.String(), "key-") != len(want) {
			t.Errorf("%s, the view has %q, want %q; a new snapshot is %s", when, got, want, snapshot)
		}
	}
	const ingresses, classes = "/apis/networking.k8s.io/v1/namespaces/default/ingresses/", "/apis/networking.k8s.io/v1/ingressclasses/"
	secret("a", "a")
	secret("b", "b")
	ingress("foreign", "b", "ingressClassName: later")
	see("with no served Ingress")
	ingress("one", "a", "")
	ingress("two", "a", "")
	see("with two of the default class", "key-a")
	secret("a", "renewed")
	g.Do("DELETE", ingresses+"one", "").Want(200)
	see("after a renewal", "key-renewed")
	g.Post("/apply", "{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: later}, spec: {controller: wherry.dev/ingress}}").Want(200)
	ingress("two", "c", "")
	see("with a new class, and a Secret that is missing", "key-b")
	secret("c", "c")
	g.Do("DELETE", classes+"later", "").Want(200)
	see("without the class", "key-c")

	if _, err := subscribe(ctx, feedOf(t, g, pki.Agent("two")), feed.ProxyView); err == nil {
		t.Error("an agent may follow the view that has the certificates")
	}
	g.Post("/apply", `{apiVersion: networking.k8s.io/v1, kind: IngressClass, spec: {controller: example.com/mine},
  metadata: {name: zed, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}}`).Want(200)
	ingress("three", "a", "")
	see("with somebody's own default class", "key-c")
}
