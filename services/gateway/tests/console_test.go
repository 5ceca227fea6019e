package tests

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"wherry.dev/wherry/services/gateway/overview"
	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/pki"
)

// browser is a signed-in console.
type browser struct {
	t             *testing.T
	site, session string
}

func signIn(t *testing.T, g *testbed.Gateway) *browser {
	link := testbed.Decode[struct{ URL string }](g.Post("/console/link", "").Want(200))
	b := &browser{t: t}
	b.site, b.session, _ = strings.Cut(link.URL, "/#ticket=")
	var answer struct{ Session string }
	must(t, b.open("POST", "/session", 200).Decode(&answer))
	b.session = answer.Session
	return b
}

func (b *browser) open(method, path string, code int) *json.Decoder {
	b.t.Helper()
	request, err := http.NewRequestWithContext(b.t.Context(), method, b.site+path, nil)
	must(b.t, err)
	request.Header.Set("Authorization", "Bearer "+b.session)
	response, err := http.DefaultClient.Do(request)
	must(b.t, err)
	b.t.Cleanup(func() { _ = response.Body.Close() })
	if response.StatusCode != code {
		b.t.Fatalf("%s: got %s, want %d", path, response.Status, code)
	}
	return json.NewDecoder(response.Body)
}

func nextOverview(t *testing.T, stream *json.Decoder) (o overview.Overview, items []string) {
	t.Helper()
	must(t, stream.Decode(&o))
	for _, item := range o.Items {
		items = append(items, fmt.Sprint(item.Object, " ", item.Health, " ", item.Targets))
	}
	return o, items
}

const shop = `
{apiVersion: v1, kind: Service, metadata: {name: shop}, spec: {selector: {app: shop}, ports: [{port: 80}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  selector: {matchLabels: {app: shop}}
  template: {metadata: {labels: {app: shop}}, spec: {containers: [{name: app, image: shop}]}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: services}, rules: [{apiGroups: [""], resources: [services], verbs: [list]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: services}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: services}
subjects: [{kind: User, name: reader}]
`

func TestTheConsoleFollowsWhatItsUserMayList(t *testing.T) {
	g, _ := start(t)
	g.Post("/apply", "{apiVersion: v1, kind: Namespace, metadata: {name: team}}").Want(200)
	stream := signIn(t, g).open("GET", "/overview?namespace=team&follow", 200)
	if first, items := nextOverview(t, stream); len(items) > 0 || !slices.Contains(first.Namespaces, "default") {
		t.Errorf("an empty namespace gives %+v", first)
	}
	g.Post("/apply?namespace=team", shop).Want(200)
	if _, items := nextOverview(t, stream); !slices.Equal(items, []string{"service/shop pending [deployment/shop]", "deployment/shop pending []"}) {
		t.Errorf("after an apply there are %q", items)
	}

	limited, items := nextOverview(t, signIn(t, g.As(g.Issue(pki.Subject{Name: "reader"}))).open("GET", "/overview?namespace=team", 200))
	if limited.User != "reader" || !slices.Equal(items, []string{"service/shop pending []"}) ||
		!slices.Equal(limited.Namespaces, []string{"team"}) || !slices.Contains(limited.Forbidden, "deployments") {
		t.Errorf("a reader of Services gets %+v", limited)
	}
}

func TestAConsoleSessionEndsWithItsToken(t *testing.T) {
	g, _ := start(t)
	const account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}"
	g.Post("/apply", account).Want(200)
	request := g.Post("/api/v1/namespaces/default/serviceaccounts/robot/token", "{apiVersion: authentication.k8s.io/v1, kind: TokenRequest}").Want(201)
	b := signIn(t, g.WithToken(testbed.Decode[struct{ Status struct{ Token string } }](request).Status.Token))
	b.open("GET", "/overview", 200)
	g.Do("DELETE", "/apply", account).Want(200)
	b.open("GET", "/overview", 401)
}
