package tests

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/testbed"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/pki"
)

type report struct {
	Revision int64
	Ready    bool
	Objects  []struct{ Kind, Namespace, Name, Action string }
	Problems []struct{ Object, Reason, Message string }
}

func wantLines(t *testing.T, answer testbed.Answer, lines ...string) {
	t.Helper()
	if got := answer.Want(200).Body; got != strings.Join(lines, "\n")+"\n" {
		t.Fatalf("got\n%swant\n%s", got, strings.Join(lines, "\n"))
	}
}

func TestAFileIsAppliedWholeOrNotAtAll(t *testing.T) {
	g, _ := start(t)
	file := configMapYAML("a", "  namespace: shop") + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n---\n" + web
	before := headOf(g)
	wantLines(t, g.Post("/apply?dryRun=All&namespace=shop", file), "configmap/a created (dry run)", "namespace/shop created (dry run)", "deployment.apps/web created (dry run)")
	bad := strings.Replace(file, "replicas: 2", "replicas: -2", 1) + "---\n" + configMapYAML("B", "")
	g.Post("/apply", bad).Want(422, "2 objects are invalid", "document 3, line 14", `"field":"spec.replicas"`, "document 4", `"field":"metadata.name"`)
	g.Post("/apply", file+"---\n{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}").Want(400, "document 4", `kind "Widget"`)
	g.Post("/apply?dryrun=All", file).Want(400, `no parameter "dryrun"`)
	g.Post("/apply?wait=60", file).Want(400, "60s")
	if after := headOf(g); after != before {
		t.Fatalf("the revision went from %s to %s", before, after)
	}

	wantLines(t, g.Do("POST", "/apply?namespace=shop", file, "Content-Type: application/x-www-form-urlencoded"), "configmap/a created", "namespace/shop created", "deployment.apps/web created")
	file = strings.Replace(file, "web:1", "web:2", 1)
	wantLines(t, g.Post("/apply?namespace=shop", file), "configmap/a unchanged", "namespace/shop unchanged", "deployment.apps/web configured")
	got := testbed.Decode[report](g.Post("/apply?namespace=shop", file, asJSON).Want(200, `"problems":[]`))
	if fmt.Sprint(got.Revision) != headOf(g) || got.Ready || fmt.Sprint(got.Objects[2]) != "{Deployment shop web unchanged}" {
		t.Errorf("the report is %+v", got)
	}
	wantLines(t, g.Do("DELETE", "/apply?namespace=shop", web+"---\n"+configMapYAML("never", "")), "deployment.apps/web deleted", "configmap/never absent")
}

func TestFilesAsPeopleSaveThemApplyAsTheCleanOneDoes(t *testing.T) {
	g, _ := start(t)
	g.Post("/apply", web).Want(200)
	utf16 := "\xff\xfe"
	for _, character := range strings.ReplaceAll(web, "\n", "\r\n") {
		utf16 += string(character) + "\x00"
	}
	for name, file := range map[string]string{
		"CRLF":            strings.ReplaceAll(web, "\n", "\r\n"),
		"byte-order mark": "\ufeff" + web,
		"UTF-16":          utf16,
		"empty documents": "---\n# nothing\n---\n\n--- # web\n" + web + "...\n---\n",
		"anchors":         strings.NewReplacer("matchLabels: {", "matchLabels: &l {", "labels: {app: web}", "labels: {<<: *l}").Replace(web),
		"a List":          "apiVersion: v1\nkind: List\nitems:\n- " + strings.ReplaceAll(web, "\n", "\n  "),
	} {
		t.Run(name, func(t *testing.T) { wantLines(t, g.For(t).Post("/apply", file), "deployment.apps/web unchanged") })
	}

	exported := g.Get(deployments+"/web", "Accept: application/yaml").Want(200, "uid:", "resourceVersion:", "status:").Body
	was := testbed.Decode[appsv1.Deployment](g.Get(deployments + "/web"))
	g.Do("DELETE", "/apply", web).Want(200)
	wantLines(t, g.Post("/apply", exported), "deployment.apps/web created")
	if is := testbed.Decode[appsv1.Deployment](g.Get(deployments + "/web")); !reflect.DeepEqual(is.Spec, was.Spec) || is.UID == was.UID {
		t.Errorf("the export came back as %v", is)
	}
}

func TestMistakesGetThePlaceAndTheFix(t *testing.T) {
	g, _ := start(t)
	bomb := "a: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("k%d: &a%d [%s]\n", i, i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	for name, c := range map[string]struct{ from, to, place, fix string }{
		"a tab":           {"  replicas", "\treplicas", "line 12", "only spaces"},
		"a bare yes":      {"image: web:1", "image: web:1\n          env: [{name: A, value: yes}]", "line 22: spec.template.spec.containers[0].env[0].value", "quotes"},
		"a bare number":   {"      labels: {app: web}", "      labels: {app: web, port: 8080}", "line 17: spec.template.metadata.labels[port]", "quotes"},
		"a quoted number": {"replicas: 2", `replicas: "2"`, "line 12: spec.replicas", "take them away"},
		"a template":      {"web:1", "{{ .Values.image }}", "line 21", "helm template"},
		"letter case":     {"kind: Deployment", "kind: deployment", "line 8", "kind: Deployment"},
		"an old version":  {"apps/v1", "extensions/v1beta1", "line 7", "use apiVersion apps/v1"},
		"no kind":         {"kind: Deployment\n", "", "line 7", "needs an apiVersion and a kind"},
		"a misspelling":   {"replicas", "replica", "line 12", `unknown field "spec.replica"`},
		"an alias bomb":   {"spec:\n  replicas", bomb + "spec:\n  replicas", "line", "aliases"},
		"deep nesting":    {"web:1", strings.Repeat("[", 300) + strings.Repeat("]", 300), "line 21", "200 levels"},
	} {
		t.Run(name, func(t *testing.T) {
			g.For(t).Post("/apply", configMapYAML("a", "")+"---\n"+strings.Replace(web, c.from, c.to, 1)).Want(400, "document 2, "+c.place, c.fix)
		})
	}
	g.Post("/apply", "@web.yaml").Want(400)
	g.Post("/apply", "web.yaml").Want(400, "--data-binary @FILE")
	g.Get(configMaps + "/a").Want(404)
}

func TestTheFileWinsOverKubectlAndNobodyElse(t *testing.T) {
	g, _ := start(t)
	const path = deployments + "/web"
	g.Post("/apply", web+"          args: [a]\n").Want(200)
	g.Do("PATCH", path+"/scale", `{"spec":{"replicas":5}}`, mergePatch, "User-Agent: kubectl/v1.37").Want(200)
	g.Do("PATCH", path+"?fieldManager=kubectl-client-side-apply", `{"spec":{"minReadySeconds":3}}`, mergePatch).Want(200)
	g.Do("PATCH", path+"?fieldManager=kubectl-label", `{"metadata":{"labels":{"by":"hand"}}}`, mergePatch).Want(200)
	g.Do("PATCH", path+"?fieldManager=kubectl-rollout", `{"spec":{"paused":true}}`, mergePatch).Want(200)
	const undo = `{"spec":{"template":{"spec":{"hostname":"earlier"}}}}`
	g.Do("PATCH", path, undo, mergePatch, "User-Agent: kubectl/v1.37").Want(200)
	g.Post("/apply", web).Want(200)
	got := testbed.Decode[appsv1.Deployment](g.Get(path))
	if *got.Spec.Replicas != 2 || got.Spec.MinReadySeconds != 0 || got.Spec.Template.Spec.Containers[0].Args != nil || got.Labels["by"] != "hand" {
		t.Errorf("the Deployment is %v", got)
	}
	if !got.Spec.Paused || got.Spec.Template.Spec.Hostname != "" {
		t.Errorf("want a pause kept and what an undo brought back gone, got %v", got.Spec)
	}
	if record := got.Annotations[lastApplied]; !strings.Contains(record, `"image":"web:1"`) || strings.Contains(record, "args") {
		t.Errorf("the last applied configuration is %s", record)
	}

	g.Do("PATCH", path+"/scale?fieldManager=autoscaler", `{"spec":{"replicas":5}}`, mergePatch).Want(200)
	g.Post("/apply", web).Want(409, "autoscaler", "force=true")
	g.Post("/apply?force=true&fieldManager=ci", web).Want(200)
	g.Get(path).Want(200, `"replicas":2`, `"manager":"ci"`)
}

func TestTurnsOnAnObjectThatStartsEmpty(t *testing.T) {
	g, _ := start(t)
	empty := configMapYAML("a", "")
	g.Post("/apply", empty).Want(200)
	g.Do("PATCH", configMaps+"/a?fieldManager=kubectl-client-side-apply",
		fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}},"data":{"k":"v"}}`, lastApplied, `{"apiVersion":"v1","kind":"ConfigMap","data":{"k":"v"}}`), mergePatch).Want(200)
	wantLines(t, g.Post("/apply", empty), "configmap/a configured")
	wantLines(t, g.Post("/apply", empty), "configmap/a unchanged")
	if data := testbed.Decode[corev1.ConfigMap](g.Get(configMaps + "/a")).Data; len(data) > 0 {
		t.Errorf("the data is still %v", data)
	}
}

func TestAKeyThatLeavesStringDataLeavesTheSecret(t *testing.T) {
	g, _ := start(t)
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {%s}}"
	g.Post("/apply", fmt.Sprintf(secret, "a: x, b: swordfish")).Want(200)
	g.Post("/apply", fmt.Sprintf(secret, "b: swordfish")).Want(200)
	if data := testbed.Decode[corev1.Secret](g.Get("/api/v1/namespaces/default/secrets/s")).Data; len(data) != 1 || string(data["b"]) != "swordfish" {
		t.Errorf("the data is %q", data)
	}
	if log := g.Get("/changes").Want(200, `"resource":"secrets"`).Body; strings.Contains(log, "swordfish") || strings.Contains(log, "c3dvcmRmaXNo") {
		t.Errorf("the log shows the Secret: %s", log)
	}
}

func TestPruningDeletesOnlyWhatLeftTheSet(t *testing.T) {
	g, _ := start(t)
	a, b := configMapYAML("a", ""), configMapYAML("b", "")
	g.Post("/apply?set=app", a+"---\n"+b).Want(200)
	g.Post("/apply?set=app&namespace=kube-public", b).Want(200)
	g.Post("/apply?set=other", configMapYAML("c", "")).Want(200)
	g.Post(configMaps, configMapYAML("copy", "  labels: {wherry.dev/set: app, wherry.dev/set-namespace: default}")).Want(201)
	wantLines(t, g.Post("/apply", b), "configmap/b unchanged")

	g.Post("/apply?prune=true", a).Want(400, "set=NAME")
	g.Post("/apply?set=app&prune=true", "# the template rendered nothing").Want(400, "no object")
	wantLines(t, g.Post("/apply?set=app&prune=true&dryRun", a), "configmap/a unchanged (dry run)", "configmap/b pruned (dry run)")
	wantLines(t, g.Post("/apply?set=app&prune=true", a), "configmap/a unchanged", "configmap/b pruned")
	if left := testbed.Decode[corev1.ConfigMapList](g.Get("/api/v1/configmaps?fieldSelector=metadata.namespace!=kube-system")).Items; len(left) != 4 {
		t.Errorf("%d ConfigMaps are left, want 4", len(left))
	}

	inside := configMapYAML("a", "  namespace: shop")
	g.Post("/apply?set=shop", inside+"---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop}}").Want(200)
	g.Post("/apply?set=shop&prune=true", inside).Want(200, "Warning: namespace/shop has left the file")
	g.Get("/api/v1/namespaces/shop").Want(200, "Active")
}

func TestAWaitNamesEachThingThatIsMissing(t *testing.T) {
	g, ctx := start(t)
	const file = "{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {a: b}}, spec: {nodeName: one, containers: [{name: c, image: i}]}}\n---\n" +
		"{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {selector: {a: b}, ports: [{port: 80}]}}"
	missing := func(want ...string) {
		t.Helper()
		var got []string
		for _, problem := range testbed.Decode[report](g.Post("/apply?wait=1ms", file, asJSON).Want(504)).Problems {
			got = append(got, problem.Object+" "+problem.Reason)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("the problems are %q, want %q", got, want)
		}
	}
	const ready = `"conditions":[{"type":"Ready","status":"True"}]`
	g.Post("/api/v1/nodes", `{"metadata":{"name":"one"},"status":{`+ready+`}}`).Want(201)
	missing("pod/p Starting")
	g.Do("PATCH", pods+"/p/status", `{"status":{"phase":"Running","podIP":"10.244.0.2",`+ready+`}}`, mergePatch).Want(200)
	missing("service/s EndpointsBehind")
	podsOnly := grantTo(g, "kim", "pods", `apiGroups: [""], verbs: ["*"], resources: [pods]`)
	pod, _, _ := strings.Cut(file, "---")
	if told := g.Post("/apply?wait=1ms", pod, podsOnly).Want(504, "you may not read").Body; strings.Contains(told, "service/s") {
		t.Errorf("somebody who may not read Services was told:\n%s", told)
	}
	uid := testbed.Decode[corev1.Service](g.Get(services + "/s")).UID
	slice := g.Post("/apis/discovery.k8s.io/v1/namespaces/default/endpointslices", `{metadata: {name: s, labels: {kubernetes.io/service-name: s},
		ownerReferences: [{apiVersion: v1, kind: Service, name: s, controller: true, uid: `+string(uid)+`}]},
		addressType: IPv4, ports: [{port: 80}], endpoints: [{addresses: [10.244.0.2]}]}`).Want(201)
	revision := revisionOf(t, new(testbed.Decode[metav1.PartialObjectMetadata](slice)))
	proxy := g.Dial(pki.Proxy("one"))
	must(t, proxy.Report(ctx, revision-1))
	missing("node/one ProxyBehind")
	must(t, proxy.Report(ctx, revision))
	g.Post("/apply?wait=1m", file, asJSON).Want(200, `"ready":true`)
}

func TestTheLogRecordsCauses(t *testing.T) {
	g, ctx := start(t)
	last := testbed.Decode[report](g.Post("/apply", configMapYAML("a", "")+"---\n"+configMapYAML("b", ""), asJSON).Want(200)).Revision
	_, err := g.Dial(pki.Controller).Do(ctx, client.Create(configMap("c", nil)).Because(cache.Stamp{Revision: last, Origin: last - 1}))
	must(t, err)
	type change struct {
		Revision, Transaction, Cause, Origin int64
		Actor, Verb, Name                    string
	}
	got := testbed.Decode[struct{ Changes []change }](g.Get(fmt.Sprint("/changes?after=", last-2)).Want(200)).Changes
	want := []change{
		{last - 1, last - 1, 0, last - 1, "admin", "create", "a"},
		{last, last - 1, 0, last - 1, "admin", "create", "b"},
		{last + 1, last + 1, last, last - 1, pki.Controller.Name, "create", "c"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	g.Get("/changes?after=0").Want(200, `"name":"kube-system"`)
	g.Get("/changes?after=yesterday").Want(400, "whole number")
}
