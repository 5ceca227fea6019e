package past

import (
	"context"
	"reflect"
	"slices"

	"github.com/aymanbagabas/go-udiff"

	"wherry.dev/wherry/services/gateway/delta"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/internal/history"
)

const (
	// A history ends once its diffs are this large, or this many changes have been looked at.
	historyBytes = 16 << 20
	historyDepth = 20_000
)

// Query asks for one object's history.
type Query struct {
	Kind            *kinds.Kind
	Namespace, Name string
	// Limit is how many of the latest changes are wanted.
	Limit int
	// Status includes the status, and so the changes to nothing else.
	Status bool
}

// History returns an object's changes, those of earlier objects of its name included.
func History(ctx context.Context, log *store.Store, query Query) (history.History, error) {
	result := history.History{Changes: []history.Change{}}
	var size, depth int
	reachesCreation := false
	for change, err := range log.Lineage(ctx, replica.Key(query.Kind.Resource(), query.Namespace, query.Name), false) {
		if err != nil {
			return result, err
		}
		versions, err := VersionsOf(query.Kind, change)
		if err != nil {
			return result, err
		}
		diff, err := versions.diff(query.Kind, query.Status)
		if err != nil {
			return result, err
		}
		if depth++; depth > historyDepth || diff != "" && (len(result.Changes) == query.Limit || size > historyBytes) {
			result.Truncated = true
			break
		}
		reachesCreation = change.PrevRevision == 0
		if diff != "" {
			size += len(diff)
			result.Changes = append(result.Changes, history.Change{
				Revision: change.Revision, Transaction: change.Transaction, Time: change.Time.UTC(), Actor: change.Actor,
				Verb: change.Verb(), Object: Name(query.Kind, query.Name), Diff: diff, Origin: change.Origin,
			})
		}
	}
	slices.Reverse(result.Changes)
	if reachesCreation || result.Truncated {
		return result, nil
	}
	extent, err := log.Extent(ctx)
	if result.Floor = extent.Floor; replica.Brief(query.Kind) {
		result.Floor = extent.BriefFloor
	}
	return result, err
}

// diff returns the change as a unified diff of YAML, or "" if it changes nothing that is shown.
func (v Versions) diff(kind *kinds.Kind, status bool) (string, error) {
	shown := func(object kinds.Object) delta.Document {
		document := Intent(object)
		if status && object != nil {
			if value := Whole(object)["status"]; value != nil {
				document["status"] = value
			}
		}
		return document
	}
	sides := []delta.Document{shown(v.Before), shown(v.After)}
	if reflect.DeepEqual(sides[0], sides[1]) {
		return "", nil
	}
	if kind == kinds.Secret {
		Conceal(sides[1], sides[0])
		Conceal(sides[0], nil)
	}
	labels, texts := []string{"/dev/null", "/dev/null"}, []string{"", ""}
	for i, object := range []kinds.Object{v.Before, v.After} {
		if object == nil {
			continue
		}
		text, err := YAML(sides[i])
		if err != nil {
			return "", err
		}
		labels[i], texts[i] = Name(kind, object.GetName())+"@"+object.GetResourceVersion(), string(text)
	}
	return udiff.Unified(labels[0], labels[1], texts[0], texts[1]), nil
}
