// Package tracing follows the causes in the log from a user's change to all that came of it.
//
// It gathers the changes that serve one transaction, makes an entry of each, and arranges those that
// the caller may read as a tree of steps. docs/trace.md has the rules.
package tracing

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/past"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/readiness"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/internal/trace"
)

// Tracer is safe for concurrent use.
type Tracer struct {
	pipeline  *pipeline.Pipeline
	readiness *readiness.Monitor
	arrivals  *arrivals
}

// New returns a tracer that hears the monitor's reports, which must not have begun.
func New(p *pipeline.Pipeline, monitor *readiness.Monitor) *Tracer {
	t := &Tracer{pipeline: p, readiness: monitor, arrivals: newArrivals(p.Store, p.Replica)}
	monitor.Heard = t.arrivals.hear
	return t
}

// Run stores the times of the proxies' reports until ctx ends.
func (t *Tracer) Run(ctx context.Context) { t.arrivals.run(ctx) }

// Object names an object.
type Object = readiness.Subject

// Query says what to trace. It has an object, a revision or both.
type Query struct {
	// Object, if it has a kind, narrows the trace to what concerns it.
	Object
	// Revision is any change of the trace, or 0 for the object's latest by a user.
	Revision int64
}

// Trace returns what has happened so far, as far as the user may read it. If neither the log nor the
// store knows the query's object, the error is ErrUnknown.
func (t *Tracer) Trace(ctx context.Context, user auth.User, query Query) (trace.Trace, error) {
	g, err := t.begin(ctx, user, query)
	if err != nil {
		return trace.Trace{}, err
	}
	return g.trace(ctx)
}

// ErrUnknown means that there is no such object, and the log remembers none.
var ErrUnknown = past.Missing("there is no such object")

func (t *Tracer) begin(ctx context.Context, user auth.User, query Query) (*gathering, error) {
	if err := t.pipeline.Definitions.Refresh(ctx); err != nil {
		return nil, err
	}
	change, err := t.start(ctx, query)
	if err != nil {
		return nil, err
	}
	g := &gathering{Tracer: t, query: query, origin: change.Origin, sight: newSight(t.pipeline.Authorizer, user), suspects: suspects{}}
	if change.Origin == 0 {
		if err := g.add(ctx, change, 0); err != nil {
			return nil, err
		}
		if len(g.entries) > 0 && g.entries[0].hidden {
			return nil, g.forbidden()
		}
		return nil, past.Missing("revision %d is the cluster's own doing, and no user's change led to it", change.Revision)
	}
	if !change.Original() {
		if _, err := past.Change(ctx, t.pipeline.Store, change.Origin); apierrors.IsResourceExpired(err) {
			return nil, past.Expired(ctx, t.pipeline.Store, fmt.Sprintf("revision %d, which led to revision %d,", change.Origin, change.Revision))
		}
	}
	return g, nil
}

// start returns a change of the trace that a query means. An object that no user has changed, such as
// a Deployment's pod, is traced from whatever its latest change served.
func (t *Tracer) start(ctx context.Context, query Query) (latest store.Change, err error) {
	log := t.pipeline.Store
	if query.Revision != 0 {
		return past.Change(ctx, log, query.Revision)
	}
	key := replica.Key(query.Kind.Resource(), query.Namespace, query.Name)
	for change, err := range log.Lineage(ctx, key, true) {
		if err != nil {
			return change, err
		}
		versions, err := past.VersionsOf(query.Kind, change)
		if err != nil || change.Original() && !upkeep(versions) {
			return change, err
		}
		if change.PrevRevision == 0 {
			break
		}
	}
	for change, err := range log.Lineage(ctx, key, false) {
		if err != nil || !change.Original() {
			return change, err
		}
	}
	if _, exists, err := log.Get(ctx, key); err != nil {
		return latest, err
	} else if !exists {
		return latest, ErrUnknown
	}
	return latest, past.Expired(ctx, log, "the latest change to "+past.Name(query.Kind, query.Name))
}

// upkeep reports whether a change is of the sort that an object's controller makes, and no user: one to
// its status or its finalizers alone, which may be what lets it go.
func upkeep(v past.Versions) bool {
	if v.Before == nil || v.After == nil {
		return v.Before != nil && v.Before.GetDeletionTimestamp() != nil && len(v.Before.GetFinalizers()) > 0
	}
	return len(v.Edits()) == 0
}

// empty explains a trace that has no step to show.
func (g *gathering) empty() error {
	if g.query.Kind != nil {
		return past.Missing("revision %d did nothing to %s", g.origin, past.Name(g.query.Kind, g.query.Name))
	}
	if slices.ContainsFunc(g.entries, func(e *entry) bool { return e.hidden }) {
		return g.forbidden()
	}
	return past.Missing("revision %d changed only Events, or objects of a kind that is gone", g.query.Revision)
}

func (g *gathering) forbidden() error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden,
		Message: fmt.Sprintf("User %q cannot read any of the objects that revision %d concerns", g.sight.user.Name, g.query.Revision),
	}}
}

func nameOf(kind *kinds.Kind, object metav1.Object) Object {
	return Object{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}
}
