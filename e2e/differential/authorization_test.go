package differential

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
)

const (
	rbac          = "/apis/rbac.authorization.k8s.io/v1"
	accessReviews = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
)

// TestForbidden compares, word for word, what a user with no role is told for each verb on each resource.
func TestForbidden(t *testing.T) {
	trial := newTrial(t, "authorization")
	trial.verbatim = true
	requests := []request{get("/metrics"), get("/absent"), post("/version", "{}"), get("/apis/absent/v1/things"), get("/api/v1/namespaces/a/absent")}
	for _, r := range resources {
		// Everybody may ask about themselves.
		if !chosen(r.Kind) || strings.HasPrefix(r.Kind, "SelfSubject") {
			continue
		}
		all := r.in("default")
		requests = append(requests, get(all), get(r.root+"/"+r.Name), get(all+"?watch=true"), get(all+"?fieldSelector=metadata.name%3Da"), post(all+dryRun, "{}"), remove(all+dryRun, nil))
		for _, below := range append([]string{""}, r.subresources...) {
			own := strings.TrimSuffix(all+"/a/"+below, "/") + dryRun
			requests = append(requests, get(own), post(own, "{}"), put(own, "{}"), patch(own, mergePatch, "{}"), remove(own, nil))
		}
	}
	for _, r := range requests {
		trial.ask("forbidden "+r.method+" "+r.path, r.by("nobody"))
	}
}

// TestStandardRoles asks, for a holder of each role, about each verb on each resource.
func TestStandardRoles(t *testing.T) {
	trial := newTrial(t, "authorization")
	trial.aggregateOnPeer()
	namespace := trial.namespace(nil)
	for _, role := range []string{"view", "edit", "admin", "cluster-admin", "system:auth-delegator"} {
		trial.bind(namespace, role, "ClusterRole", role)
	}
	trial.await(mayI(namespace, "create", "rbac.authorization.k8s.io", "roles").by("admin"), allowed)
	trial.await(mayI(namespace, "create", "authentication.k8s.io", "tokenreviews").by("system:auth-delegator"), allowed)
	for _, user := range []string{"nobody", "view", "edit", "admin", "cluster-admin", "system:auth-delegator"} {
		for _, r := range resources {
			if !chosen(r.Kind) {
				continue
			}
			for _, below := range append([]string{""}, r.subresources...) {
				name := strings.TrimSuffix(r.Name+"/"+below, "/")
				for verb := range strings.FieldsSeq("get list watch create update patch delete deletecollection impersonate") {
					trial.ask(fmt.Sprint("may ", user, " ", verb, " ", name), mayI(namespace, verb, r.Group, name).by(user))
					clear(trial.told)
				}
			}
		}
	}
}

// aggregateOnPeer does the work of the controller that the peer lacks. The gateway follows the selectors itself.
func (t *trial) aggregateOnPeer() {
	var rules list
	for _, role := range []string{"view", "edit", "admin"} {
		part, err := fetch[object](rbac + "/clusterroles/system:aggregate-to-" + role)
		must(t.T, err)
		rules = slices.Concat(rules, dig[list](part, "rules"))
		_, err = peer.send(patch(rbac+"/clusterroles/"+role, mergePatch, object{"rules": rules}))
		must(t.T, err)
	}
}

func mayI(namespace, verb, group, resource string) request {
	resource, subresource, _ := strings.Cut(resource, "/")
	return post(accessReviews, object{"spec": object{"resourceAttributes": object{
		"namespace": namespace, "verb": verb, "group": group, "resource": resource, "subresource": subresource,
	}}})
}

func allowed(_ side, a answer) bool { return dig[bool](a.body, "status", "allowed") }

func binding(name, user, kind, role string) object {
	return object{"metadata": object{"name": name}, "roleRef": object{"kind": kind, "name": role}, "subjects": list{object{"kind": "User", "name": user}}}
}

func (t *trial) bind(namespace, user, kind, role string) {
	t.prepare(post(rbac+"/namespaces/"+namespace+"/rolebindings", binding(user, user, kind, role)))
}

// rule reads "verbs group resources [names]", with commas within each, and "core" for the empty group.
func rule(text string) object {
	r := object{}
	for i, words := range strings.Fields(text) {
		r[[]string{"verbs", "apiGroups", "resources", "resourceNames"}[i]] = strings.Split(strings.ReplaceAll(words, "core", ""), ",")
	}
	return r
}

func role(name string, rules ...string) object {
	var written list
	for _, text := range rules {
		written = append(written, rule(text))
	}
	return object{"metadata": object{"name": name}, "rules": written}
}

// grant gives a user a role of the same name, and returns once both servers know of it.
func (t *trial) grant(namespace, user string, rules ...string) {
	t.prepare(post(rbac+"/namespaces/"+namespace+"/roles", role(user, append(rules, "known core grants")...)))
	t.bind(namespace, user, "Role", user)
	t.await(mayI(namespace, "known", "", "grants").by(user), allowed)
}

// TestRules tries each of a set of requests under each of a set of rules.
func TestRules(t *testing.T) {
	trial := newTrial(t, "authorization")
	trial.verbatim = true
	namespace := trial.namespace(nil)
	home := "/api/v1/namespaces/" + namespace
	named := func(name string) object {
		return object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": object{"name": name}}
	}
	maps := home + "/configmaps"
	trial.prepare(post(maps, named("a")))
	for i, text := range []string{
		"get core configmaps", "list core configmaps", "get,list,watch core configmaps a", "create core configmaps", "create core configmaps b",
		"patch core configmaps", "patch,create core configmaps b", "update core configmaps a", "delete core configmaps", "deletecollection core configmaps",
		"* core configmaps/*", "* core */status", "* * * a", "* apps *", "get core namespaces", "create core serviceaccounts/token robot",
	} {
		user := fmt.Sprint("user-", i)
		trial.grant(namespace, user, text)
		for _, r := range []request{
			get(maps), get(maps + "/a"), get(maps + "/b"), get(maps + "?fieldSelector=metadata.name%3Da"), get("/api/v1/configmaps"),
			post(maps+dryRun, named("b")), put(maps+"/a"+dryRun, named("a")), patch(maps+"/a"+dryRun, mergePatch, "{}"),
			patch(maps+"/b"+dryRun+"&fieldManager=a", applyPatch, named("b")), remove(maps+"/a"+dryRun, nil), remove(maps+dryRun, nil),
			get(home), get(home + "/status"), get("/api/v1/namespaces/default"), get(home + "/pods/a/status"), post(home+"/serviceaccounts/robot/token", "{}"),
		} {
			trial.ask(fmt.Sprint("under ", text, ": ", r.method, " ", strings.Replace(r.path, namespace, "N", 1)), r.by(user))
		}
	}
}

func TestEscalation(t *testing.T) {
	trial := newTrial(t, "authorization")
	namespace := trial.namespace(nil)
	home := rbac + "/namespaces/" + namespace
	const group, writes = " rbac.authorization.k8s.io ", "create,update,patch rbac.authorization.k8s.io roles,rolebindings"
	trial.prepare(post(home+"/roles", role("reader", "get core pods")))
	trial.prepare(post(home+"/roles", role("spy", "get core secrets")))
	trial.bind(namespace, "spy", "Role", "spy")
	for user, rules := range map[string][]string{
		"plain": {"get core pods"}, "named": {"get core pods,secrets a"}, "wide": {"* core *"},
		"escalator": {"escalate" + group + "roles"}, "binder": {"bind" + group + "roles,clusterroles"}, "narrow": {"bind" + group + "roles spy"},
	} {
		trial.grant(namespace, user, append(rules, writes)...)
		requests := []request{
			patch(home+"/roles/spy"+dryRun, mergePatch, `{"metadata":{"labels":{"a":"b"}}}`),
			patch(home+"/roles/spy"+dryRun, mergePatch, `{"metadata":{"finalizers":["example.com/a"]}}`),
			patch(home+"/rolebindings/spy"+dryRun, mergePatch, `{"subjects":[{"kind":"User","name":"other"}]}`),
		}
		for _, text := range []string{"get core pods", "get core pods a", "get core pods/log", "get,list core pods", "* core pods", "get * pods", "get core secrets", "get"} {
			requests = append(requests, post(home+"/roles"+dryRun, role("new", text)))
		}
		for _, ref := range [][2]string{{"Role", "reader"}, {"Role", "spy"}, {"Role", "absent"}, {"ClusterRole", "cluster-admin"}, {"ClusterRole", "absent"}} {
			requests = append(requests, post(home+"/rolebindings"+dryRun, binding("new", "other", ref[0], ref[1])))
		}
		for _, r := range requests {
			trial.ask(fmt.Sprint("escalate ", user, " ", r.text()), r.by(user))
		}
	}
}

func TestImpersonation(t *testing.T) {
	trial := newTrial(t, "authorization")
	namespace := trial.namespace(nil)
	account := "system:serviceaccount:" + namespace + ":"
	trial.grant(namespace, account+"robot", "impersonate core serviceaccounts default")
	tokens := trial.prepare(post("/api/v1/namespaces/"+namespace+"/serviceaccounts/robot/token", "{}"))
	whoAmI := post("/apis/authentication.k8s.io/v1/selfsubjectreviews", "{}")
	for _, headers := range [][]string{
		nil, {"User: a"}, {"User: a", "Group: b"}, {"User: a", "Group: system:authenticated"}, {"User: a", "Group: system:unauthenticated"},
		{"User: a", "Uid: b"}, {"User: a", "Extra-Example.com%2fkey: b"}, {"Group: b"}, {"Uid: b"}, {"User: system:anonymous"},
		{"User: " + account + "default"}, {"User: " + account + "other"}, {"User: " + account + "default", "Group: b"},
	} {
		r, step := whoAmI, strings.Replace(fmt.Sprint("impersonate ", headers), namespace, "N", 1)
		for _, header := range headers {
			r = r.with("Impersonate-" + header)
		}
		trial.ask(step, r)
		trial.askEach(step+" with a token", func(s side) request {
			return r.with("Authorization: Bearer " + dig[string](tokens[s].body, "status", "token"))
		})
	}
	for _, audiences := range []list{nil, {"other"}, {"other", "https://kubernetes.default.svc"}} {
		trial.askEach(fmt.Sprint("review a token for ", audiences), func(s side) request {
			return request{method: http.MethodPost, path: "/apis/authentication.k8s.io/v1/tokenreviews", body: object{
				"spec": object{"token": dig[string](tokens[s].body, "status", "token"), "audiences": audiences},
			}}
		})
	}
}
