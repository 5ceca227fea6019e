package discovery

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"reflect"
	"slices"
	"strings"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"wherry.dev/wherry/services/gateway/kinds"
)

// subresource is something below an object's path.
type subresource struct {
	name  string
	verbs []string
	kind  schema.GroupVersionKind
	// body is what is sent and received. A stream of bytes has none, and options for its query.
	body, options runtime.Object
}

var (
	sessionOptions = map[string]runtime.Object{
		"attach": &corev1.PodAttachOptions{}, "exec": &corev1.PodExecOptions{}, "portforward": &corev1.PodPortForwardOptions{},
	}
	proxyOptions = map[string]runtime.Object{
		"Node": &corev1.NodeProxyOptions{}, "Pod": &corev1.PodProxyOptions{}, "Service": &corev1.ServiceProxyOptions{},
	}
)

func subresourcesOf(kind *kinds.Kind) []subresource {
	var all []subresource
	for _, name := range slices.Sorted(slices.Values(kind.Subresources)) {
		s := subresource{name: name, verbs: []string{"get", "patch", "update"}, kind: kind.GroupVersionKind, body: kind.New()}
		switch name {
		case "scale":
			s.kind, s.body = autoscalingv1.SchemeGroupVersion.WithKind("Scale"), &autoscalingv1.Scale{}
		case "binding":
			s.verbs, s.kind, s.body = []string{"create"}, corev1.SchemeGroupVersion.WithKind("Binding"), &corev1.Binding{}
		case "eviction":
			s.verbs, s.kind, s.body = []string{"create"}, policyv1.SchemeGroupVersion.WithKind("Eviction"), &policyv1.Eviction{}
		case "token":
			s.verbs, s.kind, s.body = []string{"create"}, authenticationv1.SchemeGroupVersion.WithKind("TokenRequest"), &authenticationv1.TokenRequest{}
		case "finalize":
			s.verbs = []string{"update"}
		case "log":
			s.verbs, s.body, s.options = []string{"get"}, nil, &corev1.PodLogOptions{}
		case "attach", "exec", "portforward":
			s = connection(name, sessionOptions[name], "create", "get")
		case "proxy":
			s = connection(name, proxyOptions[kind.Kind], "create", "delete", "get", "patch", "update")
		}
		all = append(all, s)
	}
	return all
}

func connection(name string, options runtime.Object, verbs ...string) subresource {
	return subresource{name: name, verbs: verbs, kind: corev1.SchemeGroupVersion.WithKind(reflect.TypeOf(options).Elem().Name()), options: options}
}

func verbsOf(kind *kinds.Kind) []string {
	if kind.Transient != nil {
		return kind.Transient
	}
	if kind.Resource() == "namespaces" {
		return []string{"create", "delete", "get", "list", "patch", "update", "watch"}
	}
	return []string{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"}
}

func typeMeta(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: kind} }

func coreVersions(core []group) metav1.APIVersions {
	list := metav1.APIVersions{TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, ServerAddressByClientCIDRs: []metav1.ServerAddressByClientCIDR{}}
	for _, g := range core {
		for _, gv := range g.versions {
			list.Versions = append(list.Versions, gv.Version)
		}
	}
	return list
}

func groupList(groups []group) metav1.APIGroupList {
	list := metav1.APIGroupList{TypeMeta: typeMeta("APIGroupList"), Groups: []metav1.APIGroup{}}
	for _, g := range groups {
		item := g.legacy()
		item.TypeMeta = metav1.TypeMeta{}
		list.Groups = append(list.Groups, item)
	}
	return list
}

func (g group) legacy() metav1.APIGroup {
	item := metav1.APIGroup{TypeMeta: typeMeta("APIGroup"), Name: g.name}
	for _, gv := range g.versions {
		item.Versions = append(item.Versions, metav1.GroupVersionForDiscovery{GroupVersion: gv.String(), Version: gv.Version})
	}
	item.PreferredVersion = item.Versions[0]
	return item
}

func (gv groupVersion) legacy() metav1.APIResourceList {
	list := metav1.APIResourceList{TypeMeta: typeMeta("APIResourceList"), GroupVersion: gv.String()}
	if gv.extension != nil {
		list.APIResources = gv.extension.Resources
	}
	for _, kind := range gv.kinds {
		list.APIResources = append(list.APIResources, metav1.APIResource{
			Name: kind.Plural, SingularName: kind.SingularName(), Namespaced: kind.Namespaced, Kind: kind.Kind,
			Verbs: verbsOf(kind), ShortNames: kind.ShortNames, Categories: kind.Categories, StorageVersionHash: storageHash(kind),
		})
		for _, s := range subresourcesOf(kind) {
			resource := metav1.APIResource{Name: kind.Plural + "/" + s.name, Namespaced: kind.Namespaced, Kind: s.kind.Kind, Verbs: s.verbs}
			if s.kind.GroupVersion() != gv.GroupVersion {
				resource.Group, resource.Version = s.kind.Group, s.kind.Version
			}
			list.APIResources = append(list.APIResources, resource)
		}
	}
	return list
}

// storageHash changes when the version in which a kind is stored does.
func storageHash(kind *kinds.Kind) string {
	if kind.Transient != nil {
		return ""
	}
	stored := cmp.Or(kind.Stored, kind)
	if kind.Custom != nil {
		stored = kind.Custom.Versions()[0]
	}
	sum := sha256.Sum256([]byte(stored.Group + "/" + stored.Version + "/" + stored.Kind))
	return base64.StdEncoding.EncodeToString(sum[:8])
}

// aggregated is the form of discovery that lists every resource of some groups in one answer.
func aggregated(groups []group) form {
	f := asJSON(func() apidiscoveryv2.APIGroupDiscoveryList {
		list := apidiscoveryv2.APIGroupDiscoveryList{
			TypeMeta: metav1.TypeMeta{APIVersion: apidiscoveryv2.SchemeGroupVersion.String(), Kind: "APIGroupDiscoveryList"},
			Items:    []apidiscoveryv2.APIGroupDiscovery{},
		}
		for _, g := range groups {
			item := apidiscoveryv2.APIGroupDiscovery{ObjectMeta: metav1.ObjectMeta{Name: g.name}}
			for _, gv := range g.versions {
				item.Versions = append(item.Versions, gv.aggregated())
			}
			list.Items = append(list.Items, item)
		}
		return list
	})
	f.contentType += ";g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
	return f
}

func (gv groupVersion) aggregated() apidiscoveryv2.APIVersionDiscovery {
	version := apidiscoveryv2.APIVersionDiscovery{Version: gv.Version, Freshness: apidiscoveryv2.DiscoveryFreshnessCurrent}
	if gv.extension != nil && gv.extension.Stale {
		version.Freshness = apidiscoveryv2.DiscoveryFreshnessStale
	}
	places := map[string]int{}
	for _, listed := range gv.legacy().APIResources {
		name, sub, isSubresource := strings.Cut(listed.Name, "/")
		// An extension may list a subresource before its resource, or without it.
		if _, known := places[name]; !known {
			places[name] = len(version.Resources)
			version.Resources = append(version.Resources, apidiscoveryv2.APIResourceDiscovery{
				Resource: name, Scope: scopeOf(listed), ResponseKind: &metav1.GroupVersionKind{}, Verbs: []string{},
			})
		}
		resource := &version.Resources[places[name]]
		kind := &metav1.GroupVersionKind{Group: cmp.Or(listed.Group, gv.Group), Version: cmp.Or(listed.Version, gv.Version), Kind: listed.Kind}
		if isSubresource {
			resource.Subresources = append(resource.Subresources, apidiscoveryv2.APISubresourceDiscovery{Subresource: sub, ResponseKind: kind, Verbs: listed.Verbs})
			continue
		}
		resource.SingularResource, resource.Scope, resource.ResponseKind = listed.SingularName, scopeOf(listed), kind
		resource.Verbs, resource.ShortNames, resource.Categories = listed.Verbs, listed.ShortNames, listed.Categories
	}
	return version
}

func scopeOf(resource metav1.APIResource) apidiscoveryv2.ResourceScope {
	if resource.Namespaced {
		return apidiscoveryv2.ScopeNamespace
	}
	return apidiscoveryv2.ScopeCluster
}
