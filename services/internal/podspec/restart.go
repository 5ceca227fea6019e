package podspec

import (
	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/check"
)

const (
	rulesNeedPolicy = "restartPolicyRules need a policy to fall back on"
	maxRestartRules = 20
	maxExitCodes    = 255
)

func validateRestartRules(at check.Field, c *corev1.Container) {
	if c.RestartPolicy == nil && len(c.RestartPolicyRules) > 0 {
		at.Child("restartPolicy").Required(rulesNeedPolicy)
	}
	check.OneOf(at.Child("restartPolicy"), c.RestartPolicy,
		corev1.ContainerRestartPolicyAlways, corev1.ContainerRestartPolicyNever, corev1.ContainerRestartPolicyOnFailure)
	at = at.Child("restartPolicyRules")
	if len(c.RestartPolicyRules) > maxRestartRules {
		at.TooLong(maxRestartRules)
	}
	for i, rule := range c.RestartPolicyRules {
		at := at.Index(i)
		check.OneOf(at.Child("action"), &rule.Action,
			corev1.ContainerRestartRuleActionRestart, corev1.ContainerRestartRuleActionRestartAllContainers)
		if rule.ExitCodes == nil {
			at.Child("exitCodes").Required("")
			continue
		}
		check.OneOf(at.Child("exitCodes", "operator"), &rule.ExitCodes.Operator,
			corev1.ContainerRestartRuleOnExitCodesOpIn, corev1.ContainerRestartRuleOnExitCodesOpNotIn)
		if len(rule.ExitCodes.Values) > maxExitCodes {
			at.Child("exitCodes", "values").TooLong(maxExitCodes)
		}
	}
}

func (s scope) validateResizePolicy(at check.Field, policies []corev1.ContainerResizePolicy) {
	resources := check.Unique[corev1.ResourceName]{}
	for i, policy := range policies {
		resources.Add(at.Index(i), policy.ResourceName)
		check.RequiredOneOf(at, &policy.ResourceName, corev1.ResourceCPU, corev1.ResourceMemory)
		check.RequiredOneOf(at, &policy.RestartPolicy, corev1.NotRequired, corev1.RestartContainer)
		if s.spec.RestartPolicy == corev1.RestartPolicyNever && policy.RestartPolicy != corev1.NotRequired {
			at.Invalid(policy.RestartPolicy, "must be NotRequired in a pod that never restarts")
		}
	}
}
