package extension

import (
	"cmp"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/replica"
)

// configuration is the stored extensions, in the order of their names. One that a transaction has
// only just written does not count: a file may hold both a webhook and the pods that will serve it.
type configuration struct {
	revision   int64
	mutators   []mutator
	checks     []*boundCheck
	validators []*hook
}

var nothing configuration

var configuredBy = []string{
	kinds.MutatingAdmissionPolicy.Resource(), kinds.MutatingAdmissionPolicyBinding.Resource(), kinds.MutatingWebhookConfiguration.Resource(),
	kinds.ValidatingAdmissionPolicy.Resource(), kinds.ValidatingAdmissionPolicyBinding.Resource(), kinds.ValidatingWebhookConfiguration.Resource(),
}

func (e *Extensions) current(tx *pipeline.Tx) (*configuration, error) {
	revision := tx.LastChange(configuredBy...)
	if c := e.loaded.Load(); c != nil && c.revision >= revision {
		return c, nil
	}
	e.loading.Lock()
	defer e.loading.Unlock()
	if c := e.loaded.Load(); c != nil && c.revision >= revision {
		return c, nil
	}
	c := &configuration{revision: revision}
	if err := cmp.Or(c.loadPolicies(tx), c.loadWebhooks(tx)); err != nil {
		return nil, err
	}
	e.loaded.Store(c)
	return c, nil
}

func (c *configuration) loadPolicies(tx *pipeline.Tx) error {
	mutating, err1 := prepared(tx, kinds.MutatingAdmissionPolicy, newMutatingPolicy)
	mutatingBindings, err2 := prepared(tx, kinds.MutatingAdmissionPolicyBinding, func(b *registrationv1.MutatingAdmissionPolicyBinding) *binding {
		return newBinding(b.Name, b.Spec.PolicyName, b.Spec.MatchResources, b.Spec.ParamRef, nil)
	})
	validating, err3 := prepared(tx, kinds.ValidatingAdmissionPolicy, newValidatingPolicy)
	validatingBindings, err4 := prepared(tx, kinds.ValidatingAdmissionPolicyBinding, func(b *registrationv1.ValidatingAdmissionPolicyBinding) *binding {
		return newBinding(b.Name, b.Spec.PolicyName, b.Spec.MatchResources, b.Spec.ParamRef, b.Spec.ValidationActions)
	})
	for _, p := range mutating {
		for _, b := range mutatingBindings {
			if b.policy == p.name {
				c.mutators = append(c.mutators, &boundMutation{p, b})
			}
		}
	}
	for _, p := range validating {
		for _, b := range validatingBindings {
			if b.policy == p.name {
				c.checks = append(c.checks, &boundCheck{p, b})
			}
		}
	}
	return cmp.Or(err1, err2, err3, err4)
}

func (c *configuration) loadWebhooks(tx *pipeline.Tx) error {
	mutating, err1 := prepared(tx, kinds.MutatingWebhookConfiguration, newMutatingHooks)
	validating, err2 := prepared(tx, kinds.ValidatingWebhookConfiguration, newValidatingHooks)
	index := 0
	for _, hooks := range mutating {
		for _, h := range hooks {
			c.mutators, index = append(c.mutators, mutatingHook{h, index}), index+1
		}
	}
	for _, hooks := range validating {
		c.validators = append(c.validators, hooks...)
	}
	return cmp.Or(err1, err2)
}

// prepared returns what prepare makes of each stored object of a kind. It is made once for each
// version of an object, so that a change to one policy does not compile the others again.
func prepared[O kinds.Object, T any](tx *pipeline.Tx, kind *kinds.Kind, prepare func(O) T) ([]T, error) {
	stored, err := tx.Scan(replica.Selection{Kind: kind})
	all := make([]T, len(stored))
	for i, object := range stored {
		all[i], err = replica.Derive(object, func() (none T, _ error) {
			decoded, err := object.Decode(kind)
			if typed, ok := decoded.(O); ok && err == nil {
				return prepare(typed), nil
			}
			return none, err
		})
		if err != nil {
			return nil, err
		}
	}
	return all, err
}
