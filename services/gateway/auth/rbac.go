package auth

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
)

// policy is every binding with its role's rules, as of one revision.
type policy struct {
	revision     int64
	clusterRoles []*rbacv1.ClusterRole
	// grants is by namespace, with the cluster's under "".
	grants map[string][]grant
}

type grant struct {
	subjects []rbacv1.Subject
	rules    []rbacv1.PolicyRule
	reason   string
}

func (a *Authorizer) current(ctx context.Context) (*policy, error) {
	revision := a.Replica.LastChange(kinds.Role.Resource(), kinds.ClusterRole.Resource(), kinds.RoleBinding.Resource(), kinds.ClusterRoleBinding.Resource())
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.policy != nil && a.policy.revision >= revision {
		return a.policy, nil
	}
	roles, rolesErr := replica.Select[*rbacv1.Role](ctx, a.Replica, replica.Selection{Kind: kinds.Role})
	clusterRoles, clusterRolesErr := replica.Select[*rbacv1.ClusterRole](ctx, a.Replica, replica.Selection{Kind: kinds.ClusterRole})
	bindings, bindingsErr := replica.Select[*rbacv1.RoleBinding](ctx, a.Replica, replica.Selection{Kind: kinds.RoleBinding})
	clusterBindings, err := replica.Select[*rbacv1.ClusterRoleBinding](ctx, a.Replica, replica.Selection{Kind: kinds.ClusterRoleBinding})
	if err := cmp.Or(rolesErr, clusterRolesErr, bindingsErr, err); err != nil {
		return nil, err
	}

	p := &policy{revision, clusterRoles, map[string][]grant{}}
	rules := map[[2]string][]rbacv1.PolicyRule{}
	for _, role := range roles {
		rules[[2]string{role.Namespace, role.Name}] = role.Rules
	}
	for _, role := range clusterRoles {
		rules[[2]string{"", role.Name}] = p.rulesOf(role, map[string]bool{})
	}
	bind := func(kind string, binding metav1.ObjectMeta, role rbacv1.RoleRef, subjects []rbacv1.Subject) {
		key := [2]string{"", role.Name}
		if role.Kind == kinds.Role.Kind {
			key[0] = binding.Namespace
		}
		reason := fmt.Sprintf("RBAC: allowed by %s %q of %s %q", kind, strings.TrimSuffix(binding.Name+"/"+binding.Namespace, "/"), role.Kind, role.Name)
		p.grants[binding.Namespace] = append(p.grants[binding.Namespace], grant{subjects, rules[key], reason})
	}
	for _, b := range bindings {
		bind(b.Kind, b.ObjectMeta, b.RoleRef, b.Subjects)
	}
	for _, b := range clusterBindings {
		bind(b.Kind, b.ObjectMeta, b.RoleRef, b.Subjects)
	}
	a.policy = p
	return p, nil
}

// rulesOf returns a role's own rules, and those of the roles that it aggregates.
func (p *policy) rulesOf(role *rbacv1.ClusterRole, seen map[string]bool) []rbacv1.PolicyRule {
	if seen[role.Name] = true; role.AggregationRule == nil {
		return role.Rules
	}
	rules := slices.Clone(role.Rules)
	for _, written := range role.AggregationRule.ClusterRoleSelectors {
		selector, err := metav1.LabelSelectorAsSelector(&written)
		for _, other := range p.clusterRoles {
			if err == nil && !seen[other.Name] && selector.Matches(labels.Set(other.Labels)) {
				rules = append(rules, p.rulesOf(other, seen)...)
			}
		}
	}
	return rules
}

// grantsTo returns what user has in a namespace, or at the cluster scope if that is empty.
func (p *policy) grantsTo(user User, namespace string) (held []grant) {
	for _, scope := range slices.Compact([]string{"", namespace}) {
		for _, g := range p.grants[scope] {
			if slices.ContainsFunc(g.subjects, func(s rbacv1.Subject) bool { return user.is(s, scope) }) {
				held = append(held, g)
			}
		}
	}
	return held
}

func (u User) is(subject rbacv1.Subject, bindingNamespace string) bool {
	switch subject.Kind {
	case rbacv1.GroupKind:
		return slices.Contains(u.Groups, subject.Name)
	case rbacv1.ServiceAccountKind:
		// Most subjects are somebody else, and their names need not be put together.
		return strings.HasSuffix(u.Name, subject.Name) && u.Name == AccountName(cmp.Or(subject.Namespace, bindingNamespace), subject.Name)
	}
	return u.Name == subject.Name
}

// allows returns why user may take an action, or "" if they may not.
func (p *policy) allows(user User, action Action) string {
	for _, g := range p.grantsTo(user, action.Namespace) {
		if slices.ContainsFunc(g.rules, action.within) {
			return g.reason
		}
	}
	return ""
}

func (a Action) within(rule rbacv1.PolicyRule) bool {
	has := func(list []string, value string) bool {
		return slices.Contains(list, "*") || slices.Contains(list, value)
	}
	if !has(rule.Verbs, a.Verb) {
		return false
	}
	if a.Path != "" {
		return slices.ContainsFunc(rule.NonResourceURLs, func(pattern string) bool {
			prefix, open := strings.CutSuffix(pattern, "*")
			return pattern == a.Path || open && strings.HasPrefix(a.Path, prefix)
		})
	}
	resource := has(rule.Resources, a.Resource)
	if a.Subresource != "" {
		resource = has(rule.Resources, a.Resource+"/"+a.Subresource) || slices.Contains(rule.Resources, "*/"+a.Subresource)
	}
	return resource && has(rule.APIGroups, a.Group) && (len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, a.Name))
}

// Rules returns all that the stored bindings give user in a namespace, or at the cluster scope.
func (a *Authorizer) Rules(ctx context.Context, user User, namespace string) (rules []rbacv1.PolicyRule, err error) {
	if err := a.Replica.Sync(ctx); err != nil {
		return nil, err
	}
	current, err := a.current(ctx)
	if err != nil {
		return nil, err
	}
	for _, g := range current.grantsTo(user, namespace) {
		rules = append(rules, g.rules...)
	}
	return rules, nil
}

// RulesOf returns what a ClusterRole gives, with the stored roles that it aggregates.
func (a *Authorizer) RulesOf(ctx context.Context, role *rbacv1.ClusterRole) ([]rbacv1.PolicyRule, error) {
	current, err := a.current(ctx)
	if err != nil {
		return nil, err
	}
	return current.rulesOf(role, map[string]bool{}), nil
}
