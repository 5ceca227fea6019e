package tracing

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"wherry.dev/wherry/services/gateway/past"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/internal/trace"
)

const (
	// maxChanges is the most changes that one trace holds.
	maxChanges = 20_000
	// inferenceWindow is how many revisions after a change are searched for an operator's answers to it.
	inferenceWindow = 20_000
)

// gathering is one trace as far as the log has been read for it.
type gathering struct {
	*Tracer
	query  Query
	origin int64
	sight  *sight

	// entries are in the order of their revisions, and cover the log up to through.
	entries   []*entry
	through   int64
	truncated bool
	// origins has the trace's own, and those of the changes that were inferred.
	origins  []int64
	suspects suspects
}

// trace reads what the log has gained, and returns the whole trace.
func (g *gathering) trace(ctx context.Context) (trace.Trace, error) {
	if err := g.catchUp(ctx); err != nil {
		return trace.Trace{}, err
	}
	entries := narrow(g.entries, g.query.Object)
	var routed []int64
	for _, e := range entries {
		if e.routed && !e.hidden {
			routed = append(routed, e.revision)
		}
	}
	arrivals, err := g.arrivals.of(ctx, routed)
	if err != nil {
		return trace.Trace{}, err
	}
	steps := arrange(g.origin, g.query.Object, entries, arrivals)
	if len(steps) == 0 {
		return trace.Trace{}, g.empty()
	}
	return trace.Trace{Steps: steps, Truncated: g.truncated}, nil
}

func (g *gathering) catchUp(ctx context.Context) error {
	log := g.pipeline.Store
	head, err := log.Head(ctx)
	if err != nil || head.Revision == g.through || g.truncated {
		return err
	}
	if g.origins == nil {
		g.origins, g.through = []int64{g.origin}, g.origin
		if err := g.take(ctx, log.Transaction(ctx, g.origin)); err != nil {
			return err
		}
	}
	if err := g.take(ctx, log.Reactions(ctx, g.origins, g.through, head.Revision)); err != nil {
		return err
	}
	known := len(g.origins)
	if err := g.infer(ctx, min(head.Revision, g.origin+inferenceWindow)); err != nil {
		return err
	}
	if len(g.origins) > known {
		err = g.take(ctx, log.Reactions(ctx, g.origins[known:], g.through, head.Revision))
	}
	slices.SortFunc(g.entries, func(a, b *entry) int { return cmp.Compare(a.revision, b.revision) })
	g.through = head.Revision
	return err
}

func (g *gathering) take(ctx context.Context, changes iter.Seq2[store.Change, error]) error {
	for change, err := range changes {
		if err == nil {
			err = g.add(ctx, change, 0)
		}
		if err != nil || g.truncated {
			return err
		}
	}
	return nil
}

// add makes an entry of a change. inferredCause is 0 unless the log has no cause for it.
func (g *gathering) add(ctx context.Context, change store.Change, inferredCause int64) error {
	if g.truncated = g.truncated || len(g.entries) == maxChanges; g.truncated {
		return nil
	}
	resource, _, _ := replica.SplitKey(change.Key)
	kind := g.pipeline.Kinds.ByResource(resource)
	if kind == nil {
		// Its definition has been deleted, and with that the way to decode it.
		return nil
	}
	versions, err := past.VersionsOf(kind, change)
	if err != nil {
		return err
	}
	e := newEntry(g.pipeline.Kinds, kind, change, versions, inferredCause)
	// What an Event tells is for those who may read both it and its subject.
	for _, object := range []Object{e.Object, nameOf(kind, versions.Latest())} {
		if len(e.news) > 0 && !e.hidden {
			readable, err := g.sight.reaches(ctx, object)
			if err != nil {
				return err
			}
			e.hidden = !readable
		}
	}
	g.entries = append(g.entries, e)
	g.suspects.note(e)
	return nil
}

// infer adds the changes that operators have made, up to a revision, because of those in the trace.
func (g *gathering) infer(ctx context.Context, through int64) error {
	namespaces, anywhere := g.reachOfOwners()
	if through <= g.through || len(namespaces) == 0 && !anywhere {
		return nil
	}
	for change, err := range g.pipeline.Store.Originals(ctx, namespaces, g.through, through) {
		if err != nil || g.truncated {
			return err
		}
		resource, _, _ := replica.SplitKey(change.Key)
		kind := g.pipeline.Kinds.ByResource(resource)
		metadata, err := (&replica.Object{Record: change.Record}).Metadata()
		if err != nil {
			return err
		}
		if kind == nil || change.Transaction == g.origin || !g.suspects.involved(metadata) {
			continue
		}
		versions, err := past.VersionsOf(kind, change)
		if err != nil {
			return err
		}
		if cause := g.suspects.causeOf(change, versions); cause != 0 {
			if err := g.add(ctx, change, cause); err != nil {
				return err
			}
			g.origins = slices.Compact(append(g.origins, change.Origin))
		}
	}
	return nil
}

// reachOfOwners returns where the objects that the user wrote can have dependents.
func (g *gathering) reachOfOwners() (namespaces []string, anywhere bool) {
	for _, e := range g.entries {
		switch {
		case e.transaction != g.origin || slices.Contains(namespaces, e.Namespace):
		case e.Namespace != "":
			namespaces = append(namespaces, e.Namespace)
		case e.Kind.Custom != nil:
			return nil, true
		}
	}
	return namespaces, false
}
