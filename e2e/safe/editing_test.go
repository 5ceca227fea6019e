package safe

import (
	"strings"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func TestKubectlEditsAndReplaces(t *testing.T) {
	u := newUser(t)
	kubectlApply(t, u, cluster.File(cluster.Deployment("web", 0, "--greeting=hello"), cluster.Service("web")))
	u.Expect(kubectlEdit(t, u, "deployment/web", "=hello", "=ahoy").Output(), "deployment.apps/web edited")
	u.Expect(kubectlEdit(t, u, "deployment/web", "replicas: 0", "replicas: -1").Stderr, `"web" is invalid`)

	saved := u.Kubectl("get", "service", "web", "-o", "yaml")
	address := u.Kubectl("get", "service", "web", "-o", "jsonpath={.spec.clusterIP}")
	u.Expect(u.Kubectl("get", "deployment", "web", "-o", "jsonpath={.spec.replicas} {.spec.template.spec.containers[0].args}"), `0 ["serve","--greeting=ahoy"]`)
	file := save(t, u, t.TempDir(), "web.yaml", strings.Replace(cluster.Service("web"), "port: 80,", "port: 81,", 1))
	u.Expect(u.Kubectl("replace", "-f", file), "service/web replaced")
	u.Expect(u.Kubectl("get", "service", "web"), address, "81/TCP")
	u.Expect(u.Try("replace", "-f", save(t, u, t.TempDir(), "stale.yaml", saved)).Stderr, "Conflict")
	u.Expect(u.Kubectl("replace", "--force", "-f", file), `"web" deleted`, "service/web replaced")
}

func TestKubectlDiffShowsWhatApplyWouldChange(t *testing.T) {
	u := newUser(t)
	for _, flag := range []string{"--server-side=false", "--server-side=true"} {
		name := "web-" + strings.TrimPrefix(flag, "--server-side=")
		file := cluster.File(cluster.Deployment(name, 0), cluster.Service(name))
		u.Expect(kubectlDiff(t, u, file, flag).Output(), "+ kind: Deployment", "+ revisionHistoryLimit: 10")
		u.Expect(u.Try("get", "deployment", name).Stderr, "NotFound")

		kubectlApply(t, u, file, flag)
		// Until then the controller's own writes would show.
		u.Kubectl("rollout", "status", "deployment", name)
		if same := kubectlDiff(t, u, file, flag); same.Code != 0 || same.Output() != "" {
			t.Errorf("%s: want no difference, got %+v", flag, same)
		}
		u.Expect(kubectlDiff(t, u, cluster.Deployment(name, 7), flag).Output(), "- replicas: 0", "+ replicas: 7")
		u.Expect(u.Kubectl("get", "deployment", name), name+" 0/0")
	}
}

func TestKubectlPrunesWhatLeftTheFile(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{
		"by label": {"--prune", "--selector=shop=yes"},
		"by set":   {"--prune", "--applyset=shop"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.Env = []string{"KUBECTL_APPLYSET=true"}
			labelled := func(name string) string { return cluster.ConfigMap(name+`, labels: {shop: "yes"}`, "v") }
			kubectlApply(t, u, cluster.ConfigMap("other", "v"))
			u.Expect(kubectlApply(t, u, cluster.File(labelled("kept"), labelled("dropped")), flags...).Output(), "kept created", "dropped created")
			result := kubectlApply(t, u, labelled("kept"), flags...)
			if err := cluster.Has(result.Stdout, "configmap/kept unchanged configmap/dropped pruned"); err != nil || result.Code != 0 {
				t.Errorf("got %+v", result)
			}
			u.Kubectl("get", "configmaps", "kept", "other")
			u.Expect(u.Try("get", "configmap", "dropped").Stderr, "NotFound")
		})
	}
}

func TestKubectlAppliesAKustomization(t *testing.T) {
	u := newUser(t)
	dir := t.TempDir()
	save(t, u, dir, "web.yaml", cluster.File(cluster.Deployment("web", 0)+"\n          envFrom: [{configMapRef: {name: settings}}]", cluster.Service("web")))
	for _, mode := range []string{"slow", "fast"} {
		save(t, u, dir, "kustomization.yaml", `
namePrefix: dev-
resources: [web.yaml]
replicas: [{name: web, count: 1}]
configMapGenerator: [{name: settings, literals: [MODE=`+mode+`]}]`)
		u.Expect(u.Kubectl("apply", "-k", dir), "configmap/dev-settings-", "service/dev-web", "deployment.apps/dev-web")
		u.Kubectl("rollout", "status", "deployment/dev-web")
		u.Expect(u.Exec(u.AwaitReplicas("web", 1)[0].Name, "env"), "MODE="+mode)
	}
	u.Expect(u.Kubectl("delete", "-k", dir), `deployment.apps "dev-web" deleted`)
}

func TestKubectlExplainsAndListsTheAPI(t *testing.T) {
	u := newUser(t)
	u.Expect(u.Kubectl("explain", "deployment.spec.strategy.type"), "FIELD: type <string>", "RollingUpdate")
	u.Expect(u.Kubectl("explain", "pod.spec"), "containers <[]Container> -required-", "List of containers")
	u.Expect(u.Kubectl("explain", "service", "--recursive"), "targetPort <IntOrString>")
	u.Expect(u.Kubectl("explain", "pod.spec.nodeName", "--output=plaintext-openapiv2"), "FIELD: nodeName <string>")
	u.Expect(u.Kubectl("explain", "crd.spec.names"), "shortNames <[]string>")
	u.Expect(u.Kubectl("api-resources", "-o", "wide"),
		"deployments deploy apps/v1 true Deployment create,delete,deletecollection,get,list,patch,update,watch all",
		"customresourcedefinitions crd,crds apiextensions.k8s.io/v1 false", "tokenreviews authentication.k8s.io/v1 false TokenReview create")
	u.Expect(u.Kubectl("api-versions"), "apps/v1", "autoscaling/v2")
	// Scripts that clean a namespace up list everything that discovery says can be listed.
	listable := strings.Fields(u.Kubectl("api-resources", "--verbs=list", "--namespaced", "-o", "name"))
	u.Apply(cluster.Service("web"))
	u.Expect(u.Kubectl("get", strings.Join(listable, ","), "--ignore-not-found"), "service/web")
}
