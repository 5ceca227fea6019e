// Package discovery tells clients what the API serves: its version, its resources, and their
// schemas as OpenAPI. All of it derives from the list of kinds.
package discovery

import (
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

// group is an API group, with its most preferred version first.
type group struct {
	name     string
	versions []groupVersion
}

type groupVersion struct {
	schema.GroupVersion
	kinds []*kinds.Kind
}

// New returns the catalog of some kinds. Clients prefer groups in the order of their first kind.
func New(all []*kinds.Kind) *Catalog {
	var core, named []group
	var versions []groupVersion
	documents := map[string]document{"/version": {asJSON(versionInfo)}}
	for _, g := range groupsOf(all) {
		if g.name == "" {
			core = append(core, g)
		} else {
			named = append(named, g)
			documents["/apis/"+g.name] = document{asJSON(g.legacy)}
		}
		for _, gv := range g.versions {
			versions = append(versions, gv)
			documents[gv.path()] = document{asJSON(gv.legacy)}
			documents[openAPIV3Path+gv.path()] = openAPIV3(gv)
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

func groupsOf(all []*kinds.Kind) []group {
	byVersion := map[schema.GroupVersion][]*kinds.Kind{}
	var groups []group
	for _, kind := range all {
		byVersion[kind.GroupVersion()] = append(byVersion[kind.GroupVersion()], kind)
		if !slices.ContainsFunc(groups, func(g group) bool { return g.name == kind.Group }) {
			groups = append(groups, group{name: kind.Group})
		}
	}
	for gv, members := range byVersion {
		slices.SortFunc(members, func(a, b *kinds.Kind) int { return strings.Compare(a.Plural, b.Plural) })
		g := &groups[slices.IndexFunc(groups, func(g group) bool { return g.name == gv.Group })]
		g.versions = append(g.versions, groupVersion{gv, members})
		slices.SortFunc(g.versions, func(a, b groupVersion) int { return version.CompareKubeAwareVersionStrings(b.Version, a.Version) })
	}
	return groups
}

func (gv groupVersion) path() string { return pathOf(gv.GroupVersion) }

func pathOf(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return path.Join("/api", gv.Version)
	}
	return path.Join("/apis", gv.Group, gv.Version)
}
