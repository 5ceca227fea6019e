package undo

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/past"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
)

// contents is what goes with an object when that is deleted.
type contents struct {
	kinds     []*kinds.Kind
	namespace string
	// atStake leaves out the objects that stay, and those for which an owner answers.
	atStake func(*kinds.Kind, []metav1.OwnerReference) bool
}

func (u *undoing) contentsOf(s subject) (contents, error) {
	switch s.Kind {
	case kinds.Namespace:
		inside := slices.DeleteFunc(slices.Clone(u.pipeline.Kinds.Stored()), func(kind *kinds.Kind) bool {
			return !kind.Namespaced || kind == kinds.Event || kind == kinds.Lease
		})
		return contents{inside, s.Name, func(kind *kinds.Kind, owners []metav1.OwnerReference) bool {
			return len(owners) == 0 || kind == kinds.PersistentVolumeClaim && owners[0].Kind != kinds.Pod.Kind
		}}, nil
	case kinds.StatefulSet:
		// A set adopts the claims that have its names, however old they are.
		return contents{[]*kinds.Kind{kinds.PersistentVolumeClaim}, s.Namespace, func(_ *kinds.Kind, owners []metav1.OwnerReference) bool {
			return slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return owner.UID == s.current.GetUID() })
		}}, nil
	case kinds.CustomResourceDefinition:
		if kind := u.pipeline.Kinds.ByResource(s.Name); kind != nil {
			goes, err := u.going()
			return contents{[]*kinds.Kind{kind}, "", func(_ *kinds.Kind, owners []metav1.OwnerReference) bool { return !slices.ContainsFunc(owners, goes) }}, err
		}
	}
	return contents{}, nil
}

// going returns a test of whether an owner goes too, since the transaction made it or its definition.
func (u *undoing) going() (func(metav1.OwnerReference) bool, error) {
	uids, keys := sets.New[types.UID](), sets.New[string]()
	for _, change := range u.changes {
		if change.PrevRevision != 0 {
			continue
		}
		metadata, err := (&replica.Object{Record: change.Record}).Metadata()
		if err != nil {
			return nil, err
		}
		uids.Insert(metadata.UID)
		keys.Insert(change.Key)
	}
	return func(owner metav1.OwnerReference) bool {
		kind := u.pipeline.Kinds.ByType(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind))
		return uids.Has(owner.UID) || kind != nil && keys.Has(replica.Key(kinds.CustomResourceDefinition.Resource(), "", kind.Resource()))
	}, nil
}

// guardContents adds a conflict if deleting an object would take with it what is not the transaction's doing.
func (u *undoing) guardContents(s subject) error {
	inside, err := u.contentsOf(s)
	if err != nil {
		return err
	}
	for _, kind := range inside.kinds {
		objects, err := u.tx.Objects(kind, inside.namespace)
		if err != nil {
			return err
		}
		for _, object := range objects {
			metadata, err := object.Metadata()
			if err != nil {
				return err
			}
			if metadata.DeletionTimestamp != nil || !inside.atStake(kind, metadata.OwnerReferences) {
				continue
			}
			if maker, err := u.stranger(pipeline.Target{Kind: kind, Namespace: metadata.Namespace, Name: metadata.Name}, object.Key); err != nil {
				return err
			} else if maker != "" {
				u.conflicts = append(u.conflicts, fmt.Sprintf("%s, which would be lost with %s", maker, s))
				return nil
			}
			if kind == kinds.PersistentVolumeClaim {
				u.tx.Warn(fmt.Sprintf("deleting %s deletes its claims and their data too, unless their volumes are retained", s))
			}
		}
	}
	return nil
}

// stranger says who made an object, if that was a user in another transaction. A claim has data that
// no controller could make again, so it is a stranger unless this transaction led to it.
func (u *undoing) stranger(target pipeline.Target, key string) (string, error) {
	made, known, err := u.creation(key)
	if err != nil || known && made.Origin == u.changes[0].Transaction || target.Kind != kinds.PersistentVolumeClaim && (!known || !made.Original()) {
		return "", err
	}
	if readable, _, err := u.pipeline.Authorizer.Decide(u.ctx, u.User, target.Action("get")); !readable {
		return "somebody has made an object that you may not read", err
	}
	deed := "made " + past.Name(target.Kind, target.Name)
	if !known {
		return "before the log begins, somebody " + deed, nil
	}
	return accusation(made, deed), nil
}

// creation returns the change that made the present object of a key, if the log has it.
func (u *undoing) creation(key string) (store.Change, bool, error) {
	for change, err := range u.pipeline.Store.Lineage(u.ctx, key, true) {
		if err != nil || change.PrevRevision == 0 {
			return change, err == nil, err
		}
	}
	return store.Change{}, false, nil
}
