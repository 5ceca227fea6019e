package rest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	internalscheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
)

// call is one request to a resource.
type call struct {
	*API
	w      http.ResponseWriter
	r      *http.Request
	query  url.Values
	user   auth.User
	place  auth.Place
	target pipeline.Target
	form   form
}

func (a *API) resolve(w http.ResponseWriter, r *http.Request, user auth.User, where auth.Place) (*call, error) {
	kind := a.kindAt(where.GroupVersionResource)
	target := pipeline.Target{Kind: kind, Namespace: where.Namespace, Name: where.Name, Subresource: where.Subresource}
	switch {
	case kind == nil, !target.Served(), len(where.Beyond) > 0 && where.Subresource != "proxy":
		return nil, errNoSuchPath
	case !kind.Namespaced && where.Namespace != "", kind.Namespaced && where.Namespace == "" && where.Name != "":
		return nil, errNoSuchPath
	case where.Watch && where.Subresource != "":
		return nil, errNoSuchPath
	case where.Watch && r.Method != http.MethodGet:
		return nil, wrongMethod(r)
	}
	if kind.Custom != nil && kind.Custom.Deprecation() != "" {
		addWarnings(w, []string{kind.Custom.Deprecation()})
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, apierrors.NewBadRequest("the query cannot be read: " + err.Error())
	}
	if faults := content.IsPathSegmentName(where.Name); len(faults) > 0 {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the name %q %s", where.Name, faults[0]))
	}
	if _, err := time.ParseDuration(cmp.Or(query.Get("timeout"), "0")); err != nil && where.Subresource != "proxy" {
		return nil, apierrors.NewBadRequest("the parameter timeout must be a duration with a unit, such as 30s")
	}
	return &call{API: a, w: w, r: r, query: query, user: user, place: where, target: target}, nil
}

func (c *call) serve() (err error) {
	if stream := c.stream(); stream != nil {
		return stream()
	}
	verb := c.verb()
	if verb == nil {
		return wrongMethod(c.r)
	}
	if c.form, err = negotiate(c.r, c.target.BodyKind()); err != nil {
		return err
	}
	return verb()
}

// verb returns what serves the request's method at its path, or nil.
func (c *call) verb() func() error {
	t, method := c.target, c.r.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	var verbs map[string]func() error
	switch {
	case t.Kind == kinds.ComponentStatus:
		verbs = map[string]func() error{http.MethodGet: c.components}
	case slices.Contains(kinds.Metrics, t.Kind):
		verbs = map[string]func() error{http.MethodGet: c.measure}
	case t.Kind.Transient != nil && (t.Name != "" || t.Kind.Namespaced && t.Namespace == ""):
	case t.Kind == kinds.Binding:
		verbs = map[string]func() error{http.MethodPost: c.bind}
	case t.Kind.Transient != nil, t.Subresource == "token":
		verbs = map[string]func() error{http.MethodPost: c.review}
	case c.place.Watch, t.Name == "" && t.Kind.Namespaced && t.Namespace == "":
		verbs = map[string]func() error{http.MethodGet: c.list}
	case t.Name == "" && t.Kind.Resource() == "namespaces":
		verbs = map[string]func() error{http.MethodGet: c.list, http.MethodPost: c.create}
	case t.Name == "":
		verbs = map[string]func() error{http.MethodGet: c.list, http.MethodPost: c.create, http.MethodDelete: c.deleteCollection}
	case t.Subresource == "":
		verbs = map[string]func() error{http.MethodGet: c.get, http.MethodPut: c.update, http.MethodPatch: c.patch, http.MethodDelete: c.delete}
	case t.Subresource == "binding":
		verbs = map[string]func() error{http.MethodPost: c.bind}
	case t.Subresource == "eviction":
		verbs = map[string]func() error{http.MethodPost: c.evict}
	case t.Subresource == "finalize":
		verbs = map[string]func() error{http.MethodPut: c.update}
	default:
		verbs = map[string]func() error{http.MethodGet: c.get, http.MethodPut: c.update, http.MethodPatch: c.patch}
	}
	return verbs[method]
}

func (c *call) authorize(verb string) error {
	return c.Authorizer.Authorize(c.r.Context(), c.user, c.target.Action(verb))
}

// admit is admission for a request that stores nothing.
func (c *call) admit(attempt pipeline.Attempt, dryRun bool) error {
	warnings, err := c.Admit(c.r.Context(), pipeline.Request{User: c.user, DryRun: dryRun}, attempt)
	addWarnings(c.w, warnings)
	return err
}

// options reads the query into one of the options types.
func (c *call) options(into runtime.Object) error {
	if err := internalscheme.ParameterCodec.DecodeParameters(c.query, metav1.SchemeGroupVersion, into); err != nil {
		return apierrors.NewBadRequest(fmt.Sprintf("the query cannot be read: %v", err))
	}
	return nil
}

func invalidOptions(kind string, faults field.ErrorList) error {
	if len(faults) == 0 {
		return nil
	}
	return apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: kind}, "", faults)
}
