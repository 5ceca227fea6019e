package flowspec

import (
	"cmp"
	"math"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/apis/flowcontrol/bootstrap"

	"wherry.dev/wherry/services/internal/check"
)

const (
	maxQueues = 10_000_000
	// maxHandBits is how much of a flow's hash can be spent on choosing its queues.
	maxHandBits = 60
)

// DefaultLevel fills in what a PriorityLevelConfiguration leaves out.
func DefaultLevel(l *flowcontrolv1.PriorityLevelConfiguration) {
	if exempt := l.Spec.Exempt; exempt != nil {
		exempt.NominalConcurrencyShares = cmp.Or(exempt.NominalConcurrencyShares, new(int32(0)))
		exempt.LendablePercent = cmp.Or(exempt.LendablePercent, new(int32(0)))
	}
	if limited := l.Spec.Limited; limited != nil {
		limited.NominalConcurrencyShares = cmp.Or(limited.NominalConcurrencyShares, new(int32(30)))
		limited.LendablePercent = cmp.Or(limited.LendablePercent, new(int32(0)))
		if q := limited.LimitResponse.Queuing; q != nil {
			q.Queues, q.HandSize, q.QueueLengthLimit = cmp.Or(q.Queues, 64), cmp.Or(q.HandSize, 8), cmp.Or(q.QueueLengthLimit, 50)
		}
	}
}

// ValidateLevel checks a PriorityLevelConfiguration.
func ValidateLevel(at check.Field, l, _ *flowcontrolv1.PriorityLevelConfiguration) {
	const exempt, limited = flowcontrolv1.PriorityLevelEnablementExempt, flowcontrolv1.PriorityLevelEnablementLimited
	at, spec := at.Child("spec"), &l.Spec
	check.RequiredOneOf(at.Child("type"), &spec.Type, exempt, limited)
	if (l.Name == flowcontrolv1.PriorityLevelConfigurationNameExempt) != (spec.Type == exempt) {
		at.Child("type").Invalid(spec.Type, "is Exempt in the level named exempt, and in no other")
	}
	at.Forbid("does not belong to the level's type", map[string]bool{
		"limited": spec.Limited != nil && spec.Type != limited, "exempt": spec.Exempt != nil && spec.Type != exempt,
	})
	if spec.Limited != nil {
		validateResponse(at.Child("limited", "limitResponse"), spec.Limited.LimitResponse)
	}
	if fixed := bootstrap.MandatoryPriorityLevelConfigurationCatchAll; l.Name == fixed.Name && check.Differ(*spec, fixed.Spec) {
		at.Invalid(field.OmitValueType{}, fixedSpec)
	}
	switch spec.Type {
	case exempt:
		if spec.Exempt != nil {
			validateShares(at.Child("exempt"), spec.Exempt.NominalConcurrencyShares, spec.Exempt.LendablePercent)
		}
	case limited:
		if at = at.Child("limited"); spec.Limited == nil {
			at.Required("the type Limited needs it")
			return
		}
		validateShares(at, spec.Limited.NominalConcurrencyShares, spec.Limited.LendablePercent)
		check.NotNegative(at.Child("borrowingLimitPercent"), spec.Limited.BorrowingLimitPercent)
	}
}

func validateShares(at check.Field, shares, lendable *int32) {
	check.NotNegative(at.Child("nominalConcurrencyShares"), shares)
	check.Between(at.Child("lendablePercent"), lendable, 0, 100)
}

func validateResponse(at check.Field, response flowcontrolv1.LimitResponse) {
	const queue, reject = flowcontrolv1.LimitResponseTypeQueue, flowcontrolv1.LimitResponseTypeReject
	check.RequiredOneOf(at.Child("type"), &response.Type, queue, reject)
	switch at, q := at.Child("queuing"), response.Queuing; {
	case response.Type != queue && q != nil:
		at.Forbidden("is only for the type Queue")
	case response.Type == queue && q == nil:
		at.Required("the type Queue needs it")
	case response.Type == queue:
		check.Positive(at.Child("queueLengthLimit"), &q.QueueLengthLimit)
		check.Between(at.Child("queues"), &q.Queues, 1, maxQueues)
		check.Between(at.Child("handSize"), &q.HandSize, 1, q.Queues)
		if math.Log2(float64(q.Queues))*float64(q.HandSize) > maxHandBits {
			at.Child("handSize").Invalid(q.HandSize, "is too large for so many queues")
		}
	}
}
