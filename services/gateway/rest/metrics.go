package rest

import (
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"wherry.dev/wherry/services/gateway/discovery"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/metrics"
)

// ownMetrics returns the kinds of metrics that the gateway serves. An extension server with any
// version of their group replaces them all, or clients that prefer another would pass it by.
func ownMetrics(extensions []discovery.Extension) []*kinds.Kind {
	if slices.ContainsFunc(extensions, func(e discovery.Extension) bool { return e.Group == metrics.Group }) {
		return nil
	}
	return kinds.Metrics
}

// kindAt returns the kind that the gateway serves at a path, or nil.
func (a *API) kindAt(path schema.GroupVersionResource) *kinds.Kind {
	if path.Group == metrics.Group {
		for _, kind := range ownMetrics(a.Aggregator.Extensions()) {
			if kind.Version == path.Version && kind.Plural == path.Resource {
				return kind
			}
		}
	}
	return a.Kinds.ByPath(path)
}

// measure gets or lists one of kinds.Metrics.
func (c *call) measure() error {
	options, selection, err := c.selection()
	if err != nil {
		return err
	}
	if options.Watch {
		return apierrors.NewMethodNotSupported(c.target.Kind.GroupResource(), "watch")
	}
	found, warnings, err := metrics.Survey{Replica: c.Replica, Agents: c.Streams, Selection: selection}.Take(c.r.Context())
	addWarnings(c.w, warnings)
	switch {
	case err != nil:
		return err
	case c.target.Name == "":
		return c.answerList(found, metav1.ListMeta{})
	case len(found) == 0:
		return apierrors.NewNotFound(c.target.Kind.GroupResource(), c.target.Name)
	}
	return c.answer(http.StatusOK, found[0])
}
