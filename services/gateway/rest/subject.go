package rest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/go-chi/chi/v5"
	"github.com/munnerz/goautoneg"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/spelling"
)

// subject is what a route such as /why/{kind}/{name}?namespace=NS asks about.
type subject struct {
	// kind is nil, and name is empty, where the route has none.
	kind *kinds.Kind
	// namespace is "default" unless the request names one, and empty for a kind that has none.
	namespace, name string
}

func (a *API) subjectOf(r *http.Request) (s subject, err error) {
	s.namespace = cmp.Or(r.URL.Query().Get("namespace"), metav1.NamespaceDefault)
	if faults := validation.IsDNS1123Label(s.namespace); len(faults) > 0 {
		return s, apierrors.NewBadRequest(fmt.Sprintf("%q cannot be a namespace: %s", s.namespace, faults[0]))
	}
	// The router matches the escaped path only if that is not the plain one's usual form.
	if s.name = chi.URLParam(r, "name"); r.URL.RawPath != "" {
		s.name, _ = url.PathUnescape(s.name)
	}
	if faults := content.IsPathSegmentName(s.name); len(faults) > 0 {
		return s, apierrors.NewBadRequest(fmt.Sprintf("%q cannot be a name: it %s", s.name, faults[0]))
	}
	typed := chi.URLParam(r, "kind")
	if typed == "" {
		return s, nil
	}
	if s.kind = a.Kinds.ByTyped(typed); s.kind == nil {
		return s, failure(http.StatusNotFound, metav1.StatusReasonNotFound, fmt.Sprintf("there is no kind %q%s", typed, spelling.Hint(typed, a.Kinds.Typable())))
	}
	if !s.kind.Namespaced {
		s.namespace = ""
	}
	return s, nil
}

// action is doing something to the subject, such as "get".
func (s subject) action(verb string) auth.Action {
	return auth.Action{Verb: verb, GroupResource: s.kind.GroupResource(), Namespace: s.namespace, Name: s.name}
}

// notFound is the 404 for a subject. It suggests the nearest name to a user who may list the others.
func (a *API) notFound(ctx context.Context, user auth.User, s subject) error {
	missing := apierrors.NewNotFound(s.kind.GroupResource(), s.name)
	if s.namespace != "" {
		missing.ErrStatus.Message += fmt.Sprintf(" in the namespace %q", s.namespace)
	}
	if allowed, _, err := a.Authorizer.Decide(ctx, user, subject{kind: s.kind, namespace: s.namespace}.action("list")); err != nil || !allowed {
		return cmp.Or[error](err, missing)
	}
	others, err := a.Replica.List(ctx, replica.Query{Selection: replica.Selection{Kind: s.kind, Namespace: s.namespace}})
	if err != nil {
		return err
	}
	names := make([]string, len(others.Objects))
	for i, other := range others.Objects {
		_, _, names[i] = replica.SplitKey(other.Key)
	}
	missing.ErrStatus.Message += spelling.Hint(s.name, names)
	return missing
}

// wantsJSON tells a program from curl, on the routes that answer in text by default.
func wantsJSON(r *http.Request) bool {
	return goautoneg.Negotiate(r.Header.Get("Accept"), []string{"text/plain", string(codec.JSON)}) == string(codec.JSON)
}
