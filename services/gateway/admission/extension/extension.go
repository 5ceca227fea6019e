// Package extension runs the admission that users configure: webhooks, and policies in CEL.
package extension

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/webhook"
)

// Extensions is safe for concurrent use.
type Extensions struct {
	Authorizer *auth.Authorizer
	Webhooks   *webhook.Caller

	loading sync.Mutex
	loaded  atomic.Pointer[configuration]
}

// request is an attempt, and what an extension may consult about it.
type request struct {
	pipeline.Attempt
	*Extensions
	tx   *pipeline.Tx
	ctx  context.Context
	user auth.User
	// round is 1 while mutators are being invoked again.
	round int
	// views are the forms in which extensions have seen the object since it last changed.
	views []*view
}

// mutator is a mutating webhook, or a binding of a mutating policy.
type mutator interface {
	// mutate reports whether it was for this request. It changes the object through r.adopt.
	mutate(r *request) (invoked, changed bool, err error)
	reinvocable() bool
}

// configured returns the extensions that an attempt is subject to.
func (e *Extensions) configured(tx *pipeline.Tx, attempt pipeline.Attempt) (*configuration, error) {
	// A broken extension must not keep itself from being mended, nor a gateway from starting.
	if caller := tx.Request(); attempt.Kind.Group == registrationv1.GroupName || caller.Reaction && caller.User.Name == auth.Gateway.Name {
		return &nothing, nil
	}
	return e.current(tx)
}

func (e *Extensions) begin(tx *pipeline.Tx, attempt pipeline.Attempt) *request {
	ctx, user := tx.Caller()
	return &request{Attempt: attempt, Extensions: e, tx: tx, ctx: ctx, user: user}
}

// Mutate runs builtIn, then the policies, then the webhooks. If those changed the object, builtIn
// runs again, and so does each of them that asks to and has not seen the object's latest state.
func (e *Extensions) Mutate(tx *pipeline.Tx, attempt pipeline.Attempt, builtIn func() error) error {
	if err := builtIn(); err != nil {
		return err
	}
	c, err := e.configured(tx, attempt)
	if err != nil || len(c.mutators) == 0 {
		return err
	}
	r := e.begin(tx, attempt)
	// seen has, for each mutator that was invoked, how many changes there had been when it finished.
	changes, seen := 0, map[mutator]int{}
	invoke := func(m mutator) error {
		invoked, changed, err := m.mutate(r)
		if changed {
			changes++
		}
		if invoked {
			seen[m] = changes
		}
		// A caller who hangs up must not get past an extension whose failures are ignored.
		return cmp.Or(r.ctx.Err(), err)
	}
	for _, m := range c.mutators {
		if err := invoke(m); err != nil {
			return err
		}
	}
	if changes == 0 {
		return nil
	}

	r.round++
	before := r.Object.DeepCopyObject()
	if err := builtIn(); err != nil {
		return err
	}
	if !equality.Semantic.DeepEqual(before, r.Object) {
		changes, r.views = changes+1, nil
	}
	for _, m := range c.mutators {
		if at, invoked := seen[m]; invoked && at < changes && m.reinvocable() {
			if err := invoke(m); err != nil {
				return err
			}
		}
	}
	return nil
}

// Validate runs the policies and, if they pass, all the webhooks at once.
func (e *Extensions) Validate(tx *pipeline.Tx, attempt pipeline.Attempt) error {
	c, err := e.configured(tx, attempt)
	if err != nil || len(c.checks)+len(c.validators) == 0 {
		return err
	}
	r := e.begin(tx, attempt)
	if err = r.applyChecks(c.checks); err == nil {
		err = r.askValidators(c.validators)
	}
	return cmp.Or(r.ctx.Err(), err)
}

// faultError is an extension's own failure, to which its failure policy applies.
type faultError struct{ error }

func isFault(err error) bool {
	_, is := errors.AsType[faultError](err)
	return is
}

func failsOpen(policy *registrationv1.FailurePolicyType) bool {
	return policy != nil && *policy == registrationv1.Ignore
}
