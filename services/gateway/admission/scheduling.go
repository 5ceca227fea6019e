package admission

import (
	"cmp"
	"math"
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

// keepPriority lets a pod be replaced by the file that it came from, which lacks what it was given.
func keepPriority(r request, pod *corev1.Pod) error {
	if old, isUpdate := r.Old.(*corev1.Pod); isUpdate {
		pod.Spec.Priority, pod.Spec.PreemptionPolicy = cmp.Or(pod.Spec.Priority, old.Spec.Priority), cmp.Or(pod.Spec.PreemptionPolicy, old.Spec.PreemptionPolicy)
	}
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

// runtimeClassOf returns an empty class for a pod that names none.
func runtimeClassOf(r request, pod *corev1.Pod) (*nodev1.RuntimeClass, error) {
	name := pod.Spec.RuntimeClassName
	if name == nil {
		return &nodev1.RuntimeClass{}, nil
	}
	class, err := pipeline.Find[*nodev1.RuntimeClass](r.tx, kinds.RuntimeClass, "", *name)
	if class == nil {
		return nil, cmp.Or(err, r.forbid("pod rejected: RuntimeClass %q not found", *name))
	}
	return class, nil
}

func refuseOwnOverhead(r request, pod *corev1.Pod) error {
	class, err := runtimeClassOf(r, pod)
	if err == nil && !equality.Semantic.DeepEqual(pod.Spec.Overhead, ptr.Deref(class.Overhead, nodev1.Overhead{}).PodFixed) {
		return r.forbid("pod rejected: spec.overhead comes from the RuntimeClass; leave it out")
	}
	return err
}

func applyRuntimeClass(r request, pod *corev1.Pod) error {
	class, err := runtimeClassOf(r, pod)
	if err != nil {
		return err
	}
	spec := &pod.Spec
	if class.Overhead != nil {
		if len(spec.Overhead) == 0 {
			spec.Overhead = class.Overhead.PodFixed
		}
		if err := refuseOwnOverhead(r, pod); err != nil {
			return err
		}
	}
	if class.Scheduling == nil {
		return nil
	}
	if labels.Conflicts(spec.NodeSelector, class.Scheduling.NodeSelector) {
		return r.forbid("pod rejected: its nodeSelector conflicts with that of RuntimeClass %q", class.Name)
	}
	spec.NodeSelector = labels.Merge(spec.NodeSelector, class.Scheduling.NodeSelector)
	all := slices.Concat(spec.Tolerations, class.Scheduling.Tolerations)
	spec.Tolerations = nil
	for i, t := range all {
		covering := func(other corev1.Toleration) bool { return covers(other, t) }
		wider := func(other corev1.Toleration) bool { return covers(other, t) && !equality.Semantic.DeepEqual(other, t) }
		if !slices.ContainsFunc(spec.Tolerations, covering) && !slices.ContainsFunc(all[i+1:], wider) {
			spec.Tolerations = append(spec.Tolerations, t)
		}
	}
	return nil
}

// covers reports whether a toleration makes another needless.
func covers(wide, narrow corev1.Toleration) bool {
	anyValue := wide.Operator == corev1.TolerationOpExists
	return equality.Semantic.DeepEqual(wide, narrow) ||
		(wide.Key == narrow.Key || wide.Key == "" && anyValue) &&
			(wide.Effect == narrow.Effect || wide.Effect == "") &&
			(anyValue || narrow.Operator == corev1.TolerationOpEqual && wide.Value == narrow.Value) &&
			ptr.Deref(narrow.TolerationSeconds, math.MaxInt64) <= ptr.Deref(wide.TolerationSeconds, math.MaxInt64)
}
