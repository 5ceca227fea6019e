package admission

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	security "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"wherry.dev/wherry/services/gateway/audit"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/internal/check"
)

// podsSurveyed is how many of a namespace's pods are checked when its level is raised.
const podsSurveyed = 3000

var (
	privileged = security.LevelVersion{Level: security.LevelPrivileged, Version: security.LatestVersion()}
	unlabelled = security.Policy{Enforce: privileged, Audit: privileged, Warn: privileged}

	standards = sync.OnceValue(func() policy.Evaluator {
		// The only error is for checks that are malformed, and these are the library's own.
		evaluator, _ := policy.NewEvaluator(policy.DefaultChecks(), nil)
		return evaluator
	})
)

func measure(level security.LevelVersion, metadata *metav1.ObjectMeta, spec *corev1.PodSpec) policy.AggregateCheckResult {
	if level.Level == security.LevelPrivileged {
		return policy.AggregateCheckResult{Allowed: true}
	}
	return policy.AggregateCheckResults(standards().EvaluatePod(level, metadata, spec))
}

func (r request) securityLevels() (security.Policy, error) {
	namespace, err := pipeline.Peek[*corev1.Namespace](r.tx, kinds.Namespace, "", r.Namespace)
	if namespace == nil {
		return unlabelled, err
	}
	// A label that cannot be read counts as the strictest.
	levels, _ := security.PolicyToEvaluate(namespace.Labels, unlabelled)
	return levels, nil
}

// securePod judges a new pod, and one that is about to run an image that it has not run before.
func securePod(r request) error {
	pod, isPod := r.Object.(*corev1.Pod)
	if !isPod || r.Subresource == "status" {
		return nil
	}
	if old, _ := r.Old.(*corev1.Pod); old != nil && slices.Equal(imagesOf(old), imagesOf(pod)) {
		return nil
	}
	levels, err := r.securityLevels()
	if err != nil || levels.FullyPrivileged() {
		return err
	}
	r.annotateSecurity(security.EnforcedPolicyAnnotationKey, levels.Enforce.String())
	if result := measure(levels.Enforce, &pod.ObjectMeta, &pod.Spec); !result.Allowed {
		// The refusal says all that a warning would.
		levels.Warn, err = privileged, r.forbid("violates PodSecurity %q: %s", levels.Enforce, result.ForbiddenDetail())
	}
	r.advise(levels, &pod.ObjectMeta, &pod.Spec)
	return err
}

func imagesOf(pod *corev1.Pod) (images []string) {
	for _, container := range containersOf(pod) {
		images = append(images, container.Image)
	}
	for _, container := range pod.Spec.EphemeralContainers {
		images = append(images, container.Image)
	}
	return images
}

// secureTemplate never refuses. It tells the author of a workload what its pods will meet.
func secureTemplate(r request) error {
	template := kinds.TemplateOf(r.Object)
	if template == nil || r.Subresource != "" {
		return nil
	}
	levels, err := r.securityLevels()
	r.advise(levels, &template.ObjectMeta, &template.Spec)
	return err
}

func (r request) advise(levels security.Policy, metadata *metav1.ObjectMeta, spec *corev1.PodSpec) {
	const advice = "would violate PodSecurity %q: %s"
	if result := measure(levels.Audit, metadata, spec); !result.Allowed {
		r.annotateSecurity(security.AuditViolationsAnnotationKey, fmt.Sprintf(advice, levels.Audit, result.ForbiddenDetail()))
	}
	if result := measure(levels.Warn, metadata, spec); !result.Allowed {
		r.tx.Warn(fmt.Sprintf(advice, levels.Warn, result.ForbiddenDetail()))
	}
}

func (r request) annotateSecurity(key, value string) {
	ctx, _ := r.tx.Caller()
	audit.Annotate(ctx, security.AuditAnnotationPrefix+key, value)
}

// secureNamespace refuses a level that does not exist, and names the pods that a new one would refuse.
func secureNamespace(r request, namespace *corev1.Namespace) error {
	levels, faults := security.PolicyToEvaluate(namespace.Labels, unlabelled)
	if r.Old == nil {
		if len(faults) > 0 {
			return r.invalid(faults...)
		}
		return nil
	}
	before, earlierFaults := security.PolicyToEvaluate(r.Old.GetLabels(), unlabelled)
	if len(faults) > 0 && check.Differ(faults, earlierFaults) {
		return r.invalid(faults...)
	}
	now, was := levels.Enforce, before.Enforce
	if now.Level == security.LevelPrivileged || now.Version == was.Version && security.CompareLevels(now.Level, was.Level) <= 0 {
		return nil
	}
	return r.surveyPods(now)
}

func (r request) surveyPods(level security.LevelVersion) error {
	stored, err := r.tx.Objects(kinds.Pod, r.Name)
	if len(stored) > podsSurveyed {
		r.tx.Warn(fmt.Sprintf("new PodSecurity enforce level only checked against the first %d of %d existing pods", podsSurveyed, len(stored)))
		stored = stored[:podsSurveyed]
	}
	offenders := map[string][]string{}
	for _, object := range stored {
		decoded, err := object.Decode(kinds.Pod)
		if err != nil {
			return err
		}
		pod, _ := decoded.(*corev1.Pod)
		if result := measure(level, &pod.ObjectMeta, &pod.Spec); !result.Allowed {
			offenders[result.ForbiddenReason()] = append(offenders[result.ForbiddenReason()], pod.Name)
		}
	}
	if len(offenders) > 0 {
		r.tx.Warn(fmt.Sprintf("existing pods in namespace %q violate the new PodSecurity enforce level %q", r.Name, level))
	}
	for _, reason := range slices.Sorted(maps.Keys(offenders)) {
		who := offenders[reason][0]
		if others := len(offenders[reason]) - 1; others == 1 {
			who += " (and 1 other pod)"
		} else if others > 1 {
			who += fmt.Sprintf(" (and %d other pods)", others)
		}
		r.tx.Warn(who + ": " + reason)
	}
	return err
}
