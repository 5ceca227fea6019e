package pipeline

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"wherry.dev/wherry/services/gateway/kinds"
)

// Apply is server-side apply: it makes the fields of intent, and no others, those of the target's
// manager. force takes them even from other managers.
func (tx *Tx) Apply(target Target, intent *unstructured.Unstructured, force bool) (Result, error) {
	return tx.apply(target, func(target Target, current kinds.Object) (kinds.Object, error) {
		return merge(target, current, intent, force)
	})
}

func (tx *Tx) apply(target Target, change edit) (Result, error) {
	if err := tx.authorize("patch", target); err != nil {
		return Result{}, err
	}
	return tx.modify(target, true, change)
}

func merge(target Target, current kinds.Object, intent *unstructured.Unstructured, force bool) (kinds.Object, error) {
	merged, err := trackerFor(target).Apply(current, intent.DeepCopy(), target.Manager, force)
	if err != nil {
		return nil, asStatus(err)
	}
	object, _ := merged.(kinds.Object)
	if custom := target.Kind.Custom; custom != nil {
		// The merge keeps nulls, and whatever an open part of the schema has in its metadata.
		if _, err := custom.Prune(object); err != nil {
			return nil, asStatus(err)
		}
	}
	return object, nil
}
