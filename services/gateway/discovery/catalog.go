// Package discovery tells clients what the API serves: its version, its resources, and their
// schemas as OpenAPI. All of it derives from the list of kinds, and what extension servers say.
package discovery

import (
	"cmp"
	"encoding/json"
	"net/http"
	"path"
	"runtime"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"wherry.dev/wherry/services/gateway/kinds"
)

// The version of Kubernetes that Wherry answers as.
const (
	major = "1"
	minor = "37"
	// Version is the gitVersion that clients see.
	Version = "v" + major + "." + minor + ".2+wherry"
)

// Catalog serves /version, /api, /apis and /openapi for one list of kinds. It never changes, and
// builds each document when it is first asked for.
type Catalog struct {
	documents map[string]document
}

// Extension is a version of a group that another server serves, as that last described it.
type Extension struct {
	schema.GroupVersion
	Priority  Priority
	Resources []metav1.APIResource
	// Stale says that the server has not answered the latest request for Resources.
	Stale bool
	// OpenAPI says that it has a document for this version, in OpenAPI v3.
	OpenAPI bool
}

// group is an API group, with its most preferred version first.
type group struct {
	name     string
	priority int32
	versions []groupVersion
}

// groupVersion has either kinds or an extension.
type groupVersion struct {
	schema.GroupVersion
	priority  Priority
	kinds     []*kinds.Kind
	extension *Extension
}

// New returns the catalog of some kinds and extensions. An extension hides the kinds of its version,
// and its own documents are for its server to serve.
func New(all []*kinds.Kind, extensions ...Extension) *Catalog {
	var core, named []group
	var versions []groupVersion
	documents := map[string]document{"/version": {asJSON(versionInfo)}}
	for _, g := range groupsOf(all, extensions) {
		if g.name == "" {
			core = append(core, g)
		} else {
			named = append(named, g)
			documents["/apis/"+g.name] = document{asJSON(g.legacy)}
		}
		for _, gv := range g.versions {
			if gv.extension == nil {
				documents[gv.path()] = document{asJSON(gv.legacy)}
				documents[openAPIV3Path+gv.path()] = openAPIV3(gv)
			}
			if gv.extension == nil || gv.extension.OpenAPI {
				versions = append(versions, gv)
			}
		}
	}
	documents["/api"] = document{asJSON(func() metav1.APIVersions { return coreVersions(core) }), aggregated(core)}
	documents["/apis"] = document{asJSON(func() metav1.APIGroupList { return groupList(named) }), aggregated(named)}
	documents["/openapi/v2"] = openAPIV2(all)
	documents[openAPIV3Path] = openAPIV3Index(versions)
	return &Catalog{documents}
}

func (c *Catalog) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d, ok := c.documents[strings.TrimSuffix(r.URL.Path, "/")]
	switch {
	case !ok:
		refuse(w, http.StatusNotFound, metav1.StatusReasonNotFound, "the server could not find the requested resource")
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		refuse(w, http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed, "the server does not allow this method on the requested resource")
	default:
		d.serve(w, r)
	}
}

func refuse(w http.ResponseWriter, code int32, reason metav1.StatusReason, message string) {
	w.Header().Set("Content-Type", jsonType)
	w.WriteHeader(int(code))
	_ = json.NewEncoder(w).Encode(metav1.Status{
		TypeMeta: typeMeta("Status"), Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message, Details: &metav1.StatusDetails{},
	})
}

func versionInfo() version.Info {
	return version.Info{
		Major: major, Minor: minor, EmulationMajor: major, EmulationMinor: minor, GitVersion: Version,
		GoVersion: runtime.Version(), Compiler: runtime.Compiler, Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}
}

func groupsOf(all []*kinds.Kind, extensions []Extension) (groups []group) {
	versions := map[schema.GroupVersion]groupVersion{}
	for _, kind := range all {
		name := kind.GroupVersion()
		versions[name] = groupVersion{GroupVersion: name, priority: PriorityOf(name), kinds: append(versions[name].kinds, kind)}
	}
	for _, e := range extensions {
		versions[e.GroupVersion] = groupVersion{GroupVersion: e.GroupVersion, priority: e.Priority, extension: &e}
	}
	byGroup := map[string][]groupVersion{}
	for _, gv := range versions {
		slices.SortFunc(gv.kinds, func(a, b *kinds.Kind) int { return strings.Compare(a.Plural, b.Plural) })
		byGroup[gv.Group] = append(byGroup[gv.Group], gv)
	}
	for name, members := range byGroup {
		slices.SortFunc(members, func(a, b groupVersion) int {
			return cmp.Or(cmp.Compare(b.priority.Version, a.priority.Version), version.CompareKubeAwareVersionStrings(b.Version, a.Version))
		})
		highest := slices.MaxFunc(members, func(a, b groupVersion) int { return cmp.Compare(a.priority.Group, b.priority.Group) })
		groups = append(groups, group{name, highest.priority.Group, members})
	}
	slices.SortFunc(groups, func(a, b group) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), strings.Compare(a.name, b.name))
	})
	return groups
}

func (gv groupVersion) path() string { return pathOf(gv.GroupVersion) }

func pathOf(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return path.Join("/api", gv.Version)
	}
	return path.Join("/apis", gv.Group, gv.Version)
}
