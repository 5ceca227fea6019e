package tests

import (
	"fmt"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/gateway/testbed"
)

const (
	accounts = "/api/v1/namespaces/default/serviceaccounts"
	rbac     = "/apis/rbac.authorization.k8s.io/v1/namespaces/default/"
)

func tokenOf(g *testbed.Gateway, account, spec string) string {
	return testbed.Decode[authenticationv1.TokenRequest](g.Post(accounts+"/"+account+"/token", "spec: {"+spec+"}").Want(201)).Status.Token
}

func binding(name, kind, role string) string {
	return fmt.Sprintf("{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %s}, roleRef: {kind: %s, name: %s}, subjects: [{kind: ServiceAccount, name: app}]}", name, kind, role)
}

func TestATokenLastsAsLongAsItsObjects(t *testing.T) {
	g, _ := start(t)
	other := g.StartGateway()
	g.Post(accounts+"/app/token", "{}").Want(404)
	g.Post(accounts, "metadata: {name: app}").Want(201)
	g.Post("/api/v1/namespaces/default/secrets", "metadata: {name: key}").Want(201)
	g.Post(accounts+"/app/token", "spec: {expirationSeconds: 5}").Want(422, "spec.expirationSeconds")
	plain, bound, foreign := tokenOf(g, "app", ""), tokenOf(g, "app", "boundObjectRef: {kind: Secret, name: key}"), tokenOf(g, "app", "audiences: [vault]")

	const whoAmI, reviews = "/apis/authentication.k8s.io/v1/selfsubjectreviews", "/apis/authentication.k8s.io/v1/tokenreviews"
	other.Post(whoAmI, "{}", "Authorization: Bearer "+bound).Want(201, `"username":"system:serviceaccount:default:app"`, "system:serviceaccounts:default")
	g.Post(whoAmI, "{}", "Authorization: Bearer "+foreign).Want(401, "audiences")
	g.Post(reviews, "spec: {audiences: [vault], token: "+foreign+"}").Want(201, `"authenticated":true`)
	g.Post(reviews, "spec: {token: "+plain[:len(plain)-4]+"AAAA}").Want(201, `"error":`)
	testbed.Start(t).Post(whoAmI, "{}", "Authorization: Bearer "+plain).Want(401)

	g.Do("DELETE", "/api/v1/namespaces/default/secrets/key", "").Want(200)
	g.Post(whoAmI, "{}", "Authorization: Bearer "+bound).Want(401, "secret/key has been deleted")
	g.Post(whoAmI, "{}", "Authorization: Bearer "+plain).Want(201)
	g.Do("DELETE", accounts+"/app", "").Want(200)
	g.Post(accounts, "metadata: {name: app}").Want(201)
	g.Post(whoAmI, "{}", "Authorization: Bearer "+plain).Want(401)
}

func TestAnAccountHasOnlyWhatItsRolesGive(t *testing.T) {
	g, _ := start(t)
	g.Post(accounts, "metadata: {name: app}").Want(201)
	app := "Authorization: Bearer " + tokenOf(g, "app", "")
	g.Get("/apis", app).Want(200)
	for _, path := range []string{configMaps, configMaps + "/a", configMaps + "?watch=1", pods + "/p/log", pods + "/p/exec", "/api/v1/componentstatuses", "/changes", "/store/keys", "/store/object", "/store/stats"} {
		g.Get(path, app).Want(403, "system:serviceaccount:default:app")
	}
	for _, path := range []string{configMaps, accounts + "/app/token", pods + "/p/eviction", "/api/v1/namespaces/default/bindings", "/apis/authorization.k8s.io/v1/subjectaccessreviews", "/store/compact"} {
		g.Post(path, "{}", app).Want(403)
	}
	g.Get(configMaps, app, "Impersonate-User: admin", "Impersonate-Group: system:masters").Want(403, "impersonate")

	g.Post(rbac+"roles", `{metadata: {name: own}, rules: [{verbs: [get, list, patch, create], apiGroups: [""], resources: [configmaps], resourceNames: [a]},
		{verbs: [create], apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings]}]}`).Want(201)
	g.Post("/apply", binding("own", "Role", "own")).Want(200)
	g.Post("/apply", configMapYAML("a", "")+"---\n"+configMapYAML("b", ""), app).Want(403, "document 2", `cannot patch resource "configmaps"`)
	g.Get(configMaps+"/a", app).Want(404)
	g.Post("/apply", configMapYAML("a", ""), app).Want(200)
	g.Get(configMaps+"?fieldSelector=metadata.name=a", app).Want(200, `"name":"a"`)
	g.Get(configMaps, app).Want(403)
	g.Get("/api/v1/namespaces/kube-system/configmaps/a", app).Want(403)
	g.Do("DELETE", "/apply", configMapYAML("a", ""), app).Want(403)
	g.Get(configMaps+"/b", "Impersonate-User: system:serviceaccount:default:app").Want(403)

	const canI = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
	g.Post(canI, "spec: {resourceAttributes: {verb: get, resource: configmaps, namespace: default, name: a}}", app).Want(201, `"allowed":true`, `RoleBinding \"own/default\"`)
	g.Post(canI, "spec: {resourceAttributes: {verb: get, resource: secrets, namespace: default}}", app).Want(201, `"allowed":false`)
	g.Post("/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", "spec: {namespace: default}", app).Want(201, `"resourceNames":["a"]`)

	role := `{metadata: {name: more}, rules: [{verbs: [get], apiGroups: [""], resources: [%s], resourceNames: [a]}]}`
	g.Post(rbac+"roles", fmt.Sprintf(role, "secrets"), app).Want(403, "not currently held")
	g.Post(rbac+"roles", fmt.Sprintf(role, "configmaps"), app).Want(201)
	g.Post(rbac+"rolebindings", binding("up", "ClusterRole", "edit"), app).Want(403, "not currently held")
	g.Post(rbac+"rolebindings", binding("early", "Role", "later"), app).Want(404)

	g.Post("/apply", binding("view", "ClusterRole", "view")+"\n---\n"+boatDefinition).Want(200)
	g.Get(pods, app).Want(200)
	g.Get("/api/v1/namespaces/default/secrets", app).Want(403)
	g.Get(boats, app).Want(403)
	g.Post("/apis/rbac.authorization.k8s.io/v1/clusterroles", `{metadata: {name: boats, labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}},
		rules: [{verbs: [list], apiGroups: [example.com], resources: ["*"]}]}`).Want(201)
	g.Get(boats, app).Want(200)
}

func TestAdmissionSeesTheRestOfTheFile(t *testing.T) {
	g, _ := start(t)
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: shop}, spec: {serviceAccountName: app, containers: [{name: c, image: i}]}}\n---\n"
	const rest = `{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: usual}, value: 7, globalDefault: true}
---
`
	const account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: app, namespace: shop}, imagePullSecrets: [{name: pull}]}"
	g.Post("/apply", pod+rest).Want(403, `serviceaccount "app" not found`)
	g.Post("/apply", pod+rest+account).Want(200)
	g.Get("/api/v1/namespaces/shop/pods/p").Want(200, `"priority":7`, `"imagePullSecrets":[{"name":"pull"}]`, "kube-api-access-")
	if again := g.Post("/apply", pod+rest+account).Want(200).Body; strings.Contains(again, "configured") {
		t.Errorf("a second apply gave\n%s", again)
	}
	g.Post("/apply", strings.Replace(rest, "usual", "second", 1)).Want(403, "already marked as default")

	g.Post("/api/v1/namespaces/shop/bindings", "{metadata: {name: p}, target: {name: one}}").Want(201)
	g.Post("/api/v1/namespaces/shop/pods/p/eviction", "metadata: {name: p}").Want(201)
	g.Get("/api/v1/namespaces/shop/pods/p").Want(200, `"nodeName":"one"`, "deletionTimestamp")
}

func TestComponentStatusesAreReal(t *testing.T) {
	g, _ := start(t)
	g.NATS.Stop()
	var got []string
	for _, item := range testbed.Decode[corev1.ComponentStatusList](g.Get("/api/v1/componentstatuses").Want(200)).Items {
		got = append(got, item.Name+"="+string(item.Conditions[0].Status))
	}
	if want := "controller-manager=False nats=False postgres=True scheduler=False"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}
