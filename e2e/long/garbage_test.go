package long

import (
	"fmt"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func TestTheThreePropagationPolicies(t *testing.T) {
	u := newParallelUser(t)
	deploy := func() string {
		u.Deploy(cluster.Deployment("web", 1))
		return u.AwaitReplicas("web", 1)[0].Name
	}
	// deleteAround deletes the Deployment while a finalizer holds its pod, and awaits what is left.
	deleteAround := func(pod, policy, left string) {
		mergePatch(u, "pod/"+pod, `{"metadata": {"finalizers": ["example.com/hold"]}}`)
		defer mergePatch(u, "pod/"+pod, `{"metadata": {"finalizers": null}}`)
		u.Kubectl("delete", "deployment", "web", "--cascade="+policy, "--wait=false")
		u.AwaitPod(pod, "has stopped", cluster.HasEnded)
		awaitField(u, "deployments,replicasets,pods", "{.items[*].kind}", left)
	}

	pod := deploy()
	u.Kubectl("delete", "deployment", "web", "--cascade=orphan")
	awaitField(u, "replicasets", "{.items[*].kind} {.items[*].metadata.ownerReferences}", "ReplicaSet")
	if adopted := deploy(); adopted != pod {
		t.Fatalf("the orphan %s was replaced by %s", pod, adopted)
	}

	deleteAround(pod, "foreground", "Deployment ReplicaSet Pod")
	u.AwaitOutput("get deployments,replicasets,pods", "No resources found")
	deleteAround(deploy(), "background", "Pod")
	u.AwaitOutput("get pods", "No resources found")
}

func TestCustomResourcesOwnInTheirNamespaceAndGoWithIt(t *testing.T) {
	u := newParallelUser(t)
	neighbour, group := newUser(t), u.Namespace+".example.com"
	widgets := "widgets." + group
	u.Deploy(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s}, spec: {group: %s, scope: Namespaced,
  names: {plural: widgets, kind: Widget}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, widgets, group))
	defer u.Try("delete", "customresourcedefinition", widgets)
	widget := func(name, owner string) string {
		return fmt.Sprintf("{apiVersion: %s/v1, kind: Widget, metadata: {name: %s, ownerReferences: [%s]}}", group, name, owner)
	}
	neighbour.Apply(widget("owner", ""), widget("other", ""))
	owner := fmt.Sprintf("{apiVersion: %s/v1, kind: Widget, name: owner, uid: %q}", group, neighbour.Kubectl("get", widgets, "owner", "-o", "jsonpath={.metadata.uid}"))
	neighbour.Apply(widget("part", owner))
	u.Apply(widget("stranger", owner))
	u.AwaitEvents("OwnerRefInvalidNamespace: ")

	awaitWidgets := func(want string) { awaitField(u, widgets+" --all-namespaces", "{.items[*].metadata.name}", want) }
	awaitWidgets("other owner part")
	neighbour.Kubectl("delete", widgets, "owner")
	awaitWidgets("other")
	u.Kubectl("delete", "namespace", neighbour.Namespace)
	awaitWidgets("")
}

func TestANamespacesFixturesComeBackAndRolesAreAggregated(t *testing.T) {
	u := newParallelUser(t)
	awaitField(u, "configmaps,serviceaccounts", "{.items[*].metadata.name}", "kube-root-ca.crt default")
	u.Kubectl("delete", "configmap/kube-root-ca.crt", "serviceaccount/default", "--wait=false")
	u.AwaitOutput("get configmap kube-root-ca.crt -o yaml", "BEGIN CERTIFICATE")
	awaitField(u, "serviceaccount/default", "{.metadata.name}", "default")

	const role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, "
	u.Apply(role+"metadata: {name: $NAMESPACE}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {part-of: $NAMESPACE}}]}}",
		role+`metadata: {name: $NAMESPACE-part, labels: {part-of: $NAMESPACE}}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}`)
	defer u.Try("delete", "clusterrole", u.Namespace, u.Namespace+"-part")
	awaitField(u, "clusterrole/"+u.Namespace, "{.rules[*].resources[*]}", "pods")
	u.Kubectl("delete", "clusterrole", u.Namespace+"-part")
	awaitField(u, "clusterrole/"+u.Namespace, "{.rules[*].resources[*]}", "")
}
