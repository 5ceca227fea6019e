package pipeline

import "wherry.dev/wherry/services/gateway/kinds"

// Restore is Update, or Create if there is no such object, for an object that says itself who manages
// its fields. The caller does not become their manager, so the next apply meets no new conflict.
func (tx *Tx) Restore(target Target, object kinds.Object) (Result, error) {
	verb, asked := "update", target
	if object.GetUID() == "" {
		// As in Create, a role cannot allow some names only.
		verb, asked.Name = "create", ""
	} else if mayPatch, _, _ := tx.pipeline.Authorizer.Decide(tx.ctx, tx.request.User, target.Action("patch")); mayPatch {
		// That is all that an apply needed, and it can change as much.
		verb = "patch"
	}
	if err := tx.authorize(verb, asked); err != nil {
		return Result{}, err
	}
	object = clone(object)
	if target.Kind.Default(object); verb == "create" {
		return tx.create(target, object)
	}
	return tx.modify(target, false, func(Target, kinds.Object) (kinds.Object, error) { return object, nil })
}
