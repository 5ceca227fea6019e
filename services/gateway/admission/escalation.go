package admission

import (
	"cmp"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/component-helpers/auth/rbac/validation"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
)

// everything is what it takes to aggregate roles, since the selected ones can come to hold anything.
var everything = []rbacv1.PolicyRule{
	{Verbs: []string{"*"}, APIGroups: []string{"*"}, Resources: []string{"*"}},
	{Verbs: []string{"*"}, NonResourceURLs: []string{"*"}},
}

// preventEscalation keeps anyone from giving a right that they do not have.
func preventEscalation(r request) error {
	if r.Kind.Group != rbacv1.GroupName || r.Object == nil || r.onlyOwnersOrFinalizers() {
		return nil
	}
	switch object := r.Object.(type) {
	case *rbacv1.Role:
		return r.mayGive(r.Action("escalate"), func() ([]rbacv1.PolicyRule, error) { return object.Rules, nil })
	case *rbacv1.ClusterRole:
		return r.mayGive(r.Action("escalate"), func() ([]rbacv1.PolicyRule, error) {
			if old, _ := r.Old.(*rbacv1.ClusterRole); object.AggregationRule != nil || old != nil && old.AggregationRule != nil {
				return everything, nil
			}
			return object.Rules, nil
		})
	case *rbacv1.RoleBinding:
		return r.mayBind(object.RoleRef)
	case *rbacv1.ClusterRoleBinding:
		return r.mayBind(object.RoleRef)
	}
	return nil
}

// onlyOwnersOrFinalizers recognises the garbage collector's kind of update, which gives nothing.
func (r request) onlyOwnersOrFinalizers() bool {
	if r.Old == nil {
		return false
	}
	rest, _ := r.Object.DeepCopyObject().(kinds.Object)
	rest.SetOwnerReferences(r.Old.GetOwnerReferences())
	rest.SetFinalizers(r.Old.GetFinalizers())
	rest.SetManagedFields(r.Old.GetManagedFields())
	return equality.Semantic.DeepEqual(rest, r.Old)
}

func (r request) mayBind(ref rbacv1.RoleRef) error {
	role := pipeline.Target{Kind: kinds.Role, Namespace: r.Namespace, Name: ref.Name}
	if ref.Kind == kinds.ClusterRole.Kind {
		role = pipeline.Target{Kind: kinds.ClusterRole, Name: ref.Name}
	}
	bind := role.Action("bind")
	bind.Namespace = r.Namespace
	return r.mayGive(bind, func() ([]rbacv1.PolicyRule, error) {
		ctx, _ := r.tx.Caller()
		found, err := r.tx.Get(role)
		switch found := found.(type) {
		case *rbacv1.Role:
			return found.Rules, nil
		case *rbacv1.ClusterRole:
			return r.authorizer.RulesOf(ctx, found)
		}
		return nil, cmp.Or(err, error(apierrors.NewNotFound(role.Kind.GroupResource(), role.Name)))
	})
}

// mayGive passes a caller who has the waiver, or holds all the rules by what is really stored.
func (r request) mayGive(waiver auth.Action, rules func() ([]rbacv1.PolicyRule, error)) error {
	ctx, user := r.tx.Caller()
	if waived, _, err := r.authorizer.Decide(ctx, user, waiver); waived || err != nil {
		return err
	}
	given, err := rules()
	if err != nil {
		return err
	}
	held, err := r.authorizer.Rules(ctx, user, r.Namespace)
	if covered, missing := validation.Covers(held, given); err == nil && !covered {
		first := missing[0]
		return r.forbid("user %q is attempting to grant RBAC permissions not currently held: %s on %q, and %d more",
			user.Name, first.Verbs[0], slices.Concat(first.Resources, first.NonResourceURLs), len(missing)-1)
	}
	return err
}
