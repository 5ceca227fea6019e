package admission

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
)

const toleratedSeconds = 300

func tolerateBriefOutages(_ request, pod *corev1.Pod) error {
	declared := pod.Spec.Tolerations
	for _, taint := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		if !slices.ContainsFunc(declared, func(t corev1.Toleration) bool {
			return (t.Key == taint || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "")
		}) {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
				Key: taint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(toleratedSeconds)),
			})
		}
	}
	return nil
}

// taintNewNode keeps pods off a node until the controller has seen it Ready.
func taintNewNode(_ request, node *corev1.Node) error {
	taint := corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}
	if !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
		node.Spec.Taints = append(node.Spec.Taints, taint)
	}
	return nil
}

// defaultPriority returns an empty class if none is the default.
func defaultPriority(r request) (*schedulingv1.PriorityClass, error) {
	classes, err := pipeline.All[*schedulingv1.PriorityClass](r.tx, kinds.PriorityClass, "")
	if i := slices.IndexFunc(classes, func(c *schedulingv1.PriorityClass) bool { return c.GlobalDefault }); i >= 0 {
		return classes[i], nil
	}
	return &schedulingv1.PriorityClass{}, err
}

func givePriority(r request, pod *corev1.Pod) (err error) {
	spec := &pod.Spec
	var class *schedulingv1.PriorityClass
	if spec.PriorityClassName == "" {
		class, err = defaultPriority(r)
	} else {
		class, err = pipeline.Find[*schedulingv1.PriorityClass](r.tx, kinds.PriorityClass, "", spec.PriorityClassName)
	}
	if err != nil {
		return err
	}
	if class == nil {
		return r.forbid("no PriorityClass with name %s was found", spec.PriorityClassName)
	}
	policy := ptr.Deref(class.PreemptionPolicy, corev1.PreemptLowerPriority)
	if ptr.Deref(spec.Priority, class.Value) != class.Value || ptr.Deref(spec.PreemptionPolicy, policy) != policy {
		return r.forbid("spec.priority and spec.preemptionPolicy come from the PriorityClass, which gives %d and %s; leave them out", class.Value, policy)
	}
	spec.PriorityClassName, spec.Priority, spec.PreemptionPolicy = class.Name, new(class.Value), &policy
	return nil
}

func keepOneDefaultPriority(r request, class *schedulingv1.PriorityClass) error {
	if !class.GlobalDefault {
		return nil
	}
	current, err := defaultPriority(r)
	if err == nil && cmp.Or(current.Name, class.Name) != class.Name {
		return r.forbid("PriorityClass %s is already marked as default, and only one can be", current.Name)
	}
	return err
}

func applyRuntimeClass(r request, pod *corev1.Pod) error {
	spec, class := &pod.Spec, &nodev1.RuntimeClass{}
	if name := spec.RuntimeClassName; name != nil {
		var err error
		if class, err = pipeline.Find[*nodev1.RuntimeClass](r.tx, kinds.RuntimeClass, "", *name); class == nil {
			return cmp.Or(err, r.forbid("pod rejected: RuntimeClass %q not found", *name))
		}
	}
	overhead := ptr.Deref(class.Overhead, nodev1.Overhead{}).PodFixed
	if len(spec.Overhead) > 0 && !equality.Semantic.DeepEqual(spec.Overhead, overhead) {
		return r.forbid("pod rejected: spec.overhead comes from the RuntimeClass; leave it out")
	}
	if spec.Overhead = overhead; class.Scheduling == nil {
		return nil
	}
	if labels.Conflicts(spec.NodeSelector, class.Scheduling.NodeSelector) {
		return r.forbid("pod rejected: its nodeSelector conflicts with that of RuntimeClass %q", class.Name)
	}
	spec.NodeSelector = labels.Merge(spec.NodeSelector, class.Scheduling.NodeSelector)
	for _, toleration := range class.Scheduling.Tolerations {
		if !slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&toleration) }) {
			spec.Tolerations = append(spec.Tolerations, toleration)
		}
	}
	return nil
}
