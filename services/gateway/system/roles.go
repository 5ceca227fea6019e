package system

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
)

const (
	read      = "get list watch"
	write     = "create delete deletecollection patch update"
	aggregate = "rbac.authorization.k8s.io/aggregate-to-"
)

// allow takes its verbs and resources as words.
func allow(verbs, group, resources string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: strings.Fields(verbs), APIGroups: []string{group}, Resources: strings.Fields(resources)}
}

func allowPaths(verbs, paths string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: strings.Fields(verbs), NonResourceURLs: strings.Fields(paths)}
}

// workloadRules are for the objects that make up an application.
func workloadRules(verbs string) []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		allow(verbs, "", "configmaps events persistentvolumeclaims pods replicationcontrollers replicationcontrollers/scale serviceaccounts services"),
		allow(verbs, "apps", "daemonsets deployments deployments/scale replicasets replicasets/scale statefulsets statefulsets/scale"),
		allow(verbs, "autoscaling", "horizontalpodautoscalers"),
		allow(verbs, "batch", "cronjobs jobs"),
		allow(verbs, "events.k8s.io", "events"),
		allow(verbs, "networking.k8s.io", "ingresses networkpolicies"),
		allow(verbs, "policy", "poddisruptionbudgets"),
		allow(verbs, "resource.k8s.io", "resourceclaims resourceclaimtemplates"),
	}
}

// userRoles returns view, edit and admin. Each has the rights of the one before.
func userRoles() (all []fixture) {
	view := append(workloadRules(read),
		allow(read, "", "bindings endpoints limitranges namespaces namespaces/status persistentvolumeclaims/status pods/log pods/status "+
			"replicationcontrollers/status resourcequotas resourcequotas/status services/status"),
		allow(read, "apps", "controllerrevisions daemonsets/status deployments/status replicasets/status statefulsets/status"),
		allow(read, "autoscaling", "horizontalpodautoscalers/status"),
		allow(read, "batch", "cronjobs/status jobs/status"),
		allow(read, "discovery.k8s.io", "endpointslices"),
		allow(read, "metrics.k8s.io", "nodes pods"),
		allow(read, "networking.k8s.io", "ingresses/status"),
		allow(read, "policy", "poddisruptionbudgets/status"),
		allow(read, "resource.k8s.io", "resourceclaims/status"))
	edit := append(slices.Concat(view, workloadRules(write)),
		allow(read+" "+write, "", "pods/attach pods/exec pods/portforward pods/proxy secrets services/proxy"),
		allow(read+" "+write, "coordination.k8s.io", "leases"),
		allow("create", "", "pods/eviction serviceaccounts/token"),
		allow("impersonate", "", "serviceaccounts"))
	admin := append(slices.Clone(edit),
		allow(read+" "+write, rbacv1.GroupName, "rolebindings roles"),
		allow("create", "authorization.k8s.io", "localsubjectaccessreviews"))
	for _, role := range []struct {
		name, above string
		rules       []rbacv1.PolicyRule
	}{{"view", "edit", view}, {"edit", "admin", edit}, {"admin", "", admin}} {
		made := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: role.name}, AggregationRule: &rbacv1.AggregationRule{
			ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: map[string]string{aggregate + role.name: "true"}}},
		}}
		if role.above != "" {
			made.Labels = map[string]string{aggregate + role.above: "true"}
		}
		// The controller replaces an aggregating role's rules, so its own must come from another.
		all = append(all, fixture{kinds.ClusterRole, made}, fixture{kinds.ClusterRole, &rbacv1.ClusterRole{Rules: role.rules, ObjectMeta: metav1.ObjectMeta{
			Name: "system:aggregate-to-" + role.name, Labels: map[string]string{aggregate + role.name: "true"},
		}}})
	}
	return all
}

// roles returns the roles that charts and operators expect to find, and their bindings.
func roles() []fixture {
	all := userRoles()
	add := func(name, group string, rules ...rbacv1.PolicyRule) {
		all = append(all, fixture{kinds.ClusterRole, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: rules}})
		if group != "" {
			all = append(all, fixture{kinds.ClusterRoleBinding, &rbacv1.ClusterRoleBinding{
				ObjectMeta: metav1.ObjectMeta{Name: name},
				RoleRef:    rbacv1.RoleRef{Kind: kinds.ClusterRole.Kind, Name: name},
				Subjects:   []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: group}},
			}})
		}
	}
	add("cluster-admin", auth.Masters, allow("*", "*", "*"), allowPaths("*", "*"))
	add("system:discovery", auth.Authenticated, allowPaths("get", "/api /api/* /apis /apis/* /healthz /livez /openapi /openapi/* /readyz /version /version/"))
	add("system:basic-user", auth.Authenticated,
		allow("create", "authorization.k8s.io", "selfsubjectaccessreviews selfsubjectrulesreviews"), allow("create", "authentication.k8s.io", "selfsubjectreviews"))
	add("system:service-account-issuer-discovery", "system:serviceaccounts", allowPaths("get", auth.ConfigurationPath+" "+auth.KeysPath))
	add("system:monitoring", "system:monitoring", allowPaths("get", "/healthz /healthz/* /livez /livez/* /metrics /readyz /readyz/* /status"))
	// These two are for a scheduler of the user's own.
	add("system:kube-scheduler", "",
		allow(read, "", "namespaces nodes persistentvolumeclaims persistentvolumes pods replicationcontrollers services"),
		allow("create", "", "bindings pods/binding"), allow("delete", "", "pods"), allow("patch update", "", "pods/finalizers pods/status"),
		allow("create patch update", "", "events"), allow("create patch update", "events.k8s.io", "events"),
		allow(read, "apps", "replicasets statefulsets"), allow(read, "policy", "poddisruptionbudgets"),
		allow(read, "storage.k8s.io", "csidrivers csinodes csistoragecapacities volumeattachments"),
		allow(read, "resource.k8s.io", "deviceclasses devicetaintrules resourceclaims resourceslices"),
		allow("create", "coordination.k8s.io", "leases"),
		allow("create", "authentication.k8s.io", "tokenreviews"), allow("create", "authorization.k8s.io", "subjectaccessreviews"))
	add("system:volume-scheduler", "",
		allow(read+" patch update", "", "persistentvolumeclaims persistentvolumes"), allow(read, "storage.k8s.io", "storageclasses"))
	add("system:auth-delegator", "", allow("create", "authentication.k8s.io", "tokenreviews"), allow("create", "authorization.k8s.io", "subjectaccessreviews"))

	reader := allow(read, "", "configmaps")
	reader.ResourceNames = []string{"extension-apiserver-authentication"}
	return append(all, fixture{kinds.Role, &rbacv1.Role{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "extension-apiserver-authentication-reader"}, Rules: []rbacv1.PolicyRule{reader},
	}})
}
