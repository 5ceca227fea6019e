// Package admission holds the rules for an object that depend on other objects, or on who sends it:
// a file for each subject, and a line in one of two lists.
package admission

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"wherry.dev/wherry/services/gateway/admission/extension"
	"wherry.dev/wherry/services/gateway/auth"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
)

// Chain runs every rule, and stops at the first refusal.
type Chain struct {
	Authorizer *auth.Authorizer
	// Extensions are the webhooks and policies that users have configured.
	Extensions *extension.Extensions
}

// request is an attempt, and what a rule may consult about it.
type request struct {
	pipeline.Attempt
	tx         *pipeline.Tx
	authorizer *auth.Authorizer
}

type rule func(request) error

var mutating = []rule{
	keepServicesReadOnly,
	onCreate(giveDefaultLimits),
	onCreate(giveServiceAccount),
	// These two refuse before validation does, and again after the webhooks.
	onCreate(keepMirrorPodApart),
	limitSecrets,
	onCreate(taintNewNode),
	onCreate(givePriority),
	onWrite(keepPriority),
	onWrite(tolerateBriefOutages),
	onCreate(giveStorageClass),
	onCreate(protectClaim),
	onCreate(protectVolume),
	onCreate(protectAttributesClass),
	onCreate(applyRuntimeClass),
	onCreate(giveIngressClass),
}

var validating = []rule{
	restrictNode,
	keepPodWithinLimits,
	onWrite(keepClaimWithinLimits),
	onCreate(keepMirrorPodApart),
	limitSecrets,
	securePod,
	secureTemplate,
	onWrite(secureNamespace),
	onWrite(keepOneDefaultPriority),
	onWrite(allowExpansion),
	onCreate(refuseOwnOverhead),
	preventEscalation,
	checkSigner,
	onCreate(refuseMastersCertificate),
	restrictAdminAccess,
	onWrite(requireReadableParams),
}

// onWrite makes a rule for writes to objects of one type, and not to their subresources.
func onWrite[T kinds.Object](apply func(request, T) error) rule {
	return func(r request) error {
		if object, ok := r.Object.(T); ok && r.Subresource == "" {
			return apply(r, object)
		}
		return nil
	}
}

func onCreate[T kinds.Object](apply func(request, T) error) rule {
	return onWrite(func(r request, object T) error {
		if r.Old != nil {
			return nil
		}
		return apply(r, object)
	})
}

// Mutate implements pipeline.Admission.
func (c Chain) Mutate(tx *pipeline.Tx, attempt pipeline.Attempt) error {
	if reportsService(tx, attempt) {
		return nil
	}
	return c.Extensions.Mutate(tx, attempt, func() error { return c.run(mutating, tx, attempt) })
}

// Validate implements pipeline.Admission.
func (c Chain) Validate(tx *pipeline.Tx, attempt pipeline.Attempt) error {
	if reportsService(tx, attempt) {
		return c.run([]rule{restrictNode}, tx, attempt)
	}
	if err := c.run(validating, tx, attempt); err != nil {
		return err
	}
	return c.Extensions.Validate(tx, attempt)
}

func (c Chain) run(rules []rule, tx *pipeline.Tx, attempt pipeline.Attempt) error {
	for _, apply := range rules {
		if err := apply(request{attempt, tx, c.Authorizer}); err != nil {
			return err
		}
	}
	return nil
}

func (r request) forbid(format string, arguments ...any) error {
	return r.Forbid(fmt.Errorf(format, arguments...))
}

func (r request) invalid(faults ...*field.Error) error {
	return apierrors.NewInvalid(r.Kind.GroupKind(), r.Name, faults)
}

// may reports whether the caller may take an action.
func (r request) may(action auth.Action) (bool, error) {
	ctx, user := r.tx.Caller()
	allowed, _, err := r.authorizer.Decide(ctx, user, action)
	return allowed, err
}
