package system

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/auth/rbac/validation"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
)

// UpdateRoles gives the stored system roles and bindings what this release's have and they lack.
// As in Kubernetes it takes nothing away, and leaves alone any that has opted out.
func (k *Keeper) UpdateRoles(ctx context.Context) error {
	_, err := k.Pipeline.Run(ctx, pipeline.Request{User: auth.Gateway, Reaction: true}, func(tx *pipeline.Tx) error {
		for _, f := range roles() {
			target := pipeline.Target{Kind: f.kind, Namespace: f.object.GetNamespace(), Name: f.object.GetName(), Manager: auth.GatewayManager}
			stored, err := tx.Get(target)
			if err == nil && stored != nil {
				if updated := supplemented(stored, f.object); !reflect.DeepEqual(updated, stored) {
					_, err = tx.Update(target, updated)
				}
			}
			if err != nil {
				return fmt.Errorf("updating %s: %w", f.kind.Ref(target.Name), err)
			}
		}
		return nil
	})
	return err
}

// supplemented returns a copy of a stored role or binding, with all that wanted has.
func supplemented(stored, wanted kinds.Object) kinds.Object {
	updated, _ := stored.DeepCopyObject().(kinds.Object)
	if stored.GetAnnotations()[rbacv1.AutoUpdateAnnotationKey] == "false" {
		return updated
	}
	if len(wanted.GetLabels()) > 0 {
		labels := maps.Clone(wanted.GetLabels())
		maps.Copy(labels, stored.GetLabels())
		updated.SetLabels(labels)
	}
	switch own := updated.(type) {
	case *rbacv1.Role:
		own.Rules = covering(own.Rules, wanted.(*rbacv1.Role).Rules)
	case *rbacv1.ClusterRole:
		role := wanted.(*rbacv1.ClusterRole)
		own.Rules = covering(own.Rules, role.Rules)
		if role.AggregationRule != nil {
			if own.AggregationRule == nil {
				own.AggregationRule = &rbacv1.AggregationRule{}
			}
			selectors := &own.AggregationRule.ClusterRoleSelectors
			for _, selector := range role.AggregationRule.ClusterRoleSelectors {
				if !slices.ContainsFunc(*selectors, func(held metav1.LabelSelector) bool { return reflect.DeepEqual(held, selector) }) {
					*selectors = append(*selectors, selector)
				}
			}
		}
	case *rbacv1.ClusterRoleBinding:
		binding := wanted.(*rbacv1.ClusterRoleBinding)
		// One that somebody has made for another role must not give that role to more people.
		if own.RoleRef.Name != binding.RoleRef.Name {
			break
		}
		for _, subject := range binding.Subjects {
			if !slices.ContainsFunc(own.Subjects, func(held rbacv1.Subject) bool { return held.Kind == subject.Kind && held.Name == subject.Name }) {
				own.Subjects = append(own.Subjects, subject)
			}
		}
	}
	return updated
}

func covering(held, wanted []rbacv1.PolicyRule) []rbacv1.PolicyRule {
	for _, rule := range wanted {
		if covered, _ := validation.Covers(held, []rbacv1.PolicyRule{rule}); !covered {
			held = append(held, rule)
		}
	}
	return held
}
