package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"wherry.dev/wherry/services/gateway/spelling"
)

// selected returns the nodes that a pod's selector and affinity allow.
func (e *Evidence) selected(pod *corev1.Pod) []*corev1.Node {
	required := nodeaffinity.GetRequiredNodeAffinity(pod)
	return slices.DeleteFunc(slices.Clone(e.Nodes.Items), func(node *corev1.Node) bool {
		matches, _ := required.Match(node) // A term that cannot be parsed matches no node.
		return !matches
	})
}

// eligible returns the selected nodes whose taints a pod tolerates.
func (e *Evidence) eligible(pod *corev1.Pod) []*corev1.Node {
	return slices.DeleteFunc(e.selected(pod), func(node *corev1.Node) bool { return len(barriers(pod, node)) > 0 })
}

func barriers(pod *corev1.Pod, node *corev1.Node) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(taint corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectPreferNoSchedule || helpers.TolerationsTolerateTaint(logr.Discard(), pod.Spec.Tolerations, &taint, false)
	})
}

// lasting is false for a taint that the cluster has set, and will take away.
func lasting(taint corev1.Taint) bool { return !strings.HasPrefix(taint.Key, "node.kubernetes.io/") }

func untolerated(e *Evidence, pod *corev1.Pod) Finding {
	nodes := e.selected(pod)
	if len(nodes) == 0 {
		return plainly("UntoleratedTaint", "The nodes that could take the pod are tainted, cordoned or not ready.", "Ask whoever runs the nodes, or add a toleration")(e, pod)
	}
	node := slices.MinFunc(nodes, func(a, b *corev1.Node) int { return len(barriers(pod, a)) - len(barriers(pod, b)) })
	if nodeCondition(node, corev1.NodeReady).Status != corev1.ConditionTrue {
		f := unreadyNode(e, node)[0]
		f.Blames = node
		return f
	}
	if node.Spec.Unschedulable {
		return Finding{Reason: "NodeCordoned", Message: fmt.Sprintf("The pod could go to %s, but that node is cordoned.", node.Name),
			Fix: advise("If the work on the node is done:", kubectl("", "uncordon", node.Name))}
	}
	_, state := e.workloadOf(pod)
	f, tolerations := Finding{Reason: "UntoleratedTaint", Outlook: Stuck}, slices.Clone(state.Template.Spec.Tolerations)
	var taints []string
	for _, taint := range barriers(pod, node) {
		taints = append(taints, taint.ToString())
		tolerations = append(tolerations, corev1.Toleration{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
		if !lasting(taint) {
			f.Outlook = Unsure
		}
	}
	if len(taints) == 0 {
		return Finding{Reason: "Starting", Outlook: Underway, Message: fmt.Sprintf("The node %s has just opened to it.", node.Name)}
	}
	f.Message = fmt.Sprintf("The pod could go to %s, but does not tolerate that node's taint %s.", node.Name, listed(taints))
	f.Fix = e.edit(pod, "Take the taint off the node, or tolerate it", set("/tolerations", tolerations))
	return f
}

func unselected(e *Evidence, pod *corev1.Pod) Finding {
	f := Finding{Reason: "NoMatchingNode", Outlook: Stuck, Message: "No node matches the pod's nodeSelector and required node affinity.",
		Fix: e.edit(pod, "Label a node, or correct the nodeSelector or affinity")}
	if !e.Nodes.Whole {
		return f
	}
	for _, key := range slices.Sorted(maps.Keys(pod.Spec.NodeSelector)) {
		value, values := pod.Spec.NodeSelector[key], e.nodeValues(key)
		if slices.Contains(values, value) {
			continue
		}
		f.Message = fmt.Sprintf("No node has the label %s=%s, which the pod's nodeSelector asks for%s", key, value, e.nodesHave(key))
		if nearest := spelling.Nearest(value, values); nearest != "" {
			f.Fix = e.edit(pod, "Ask for "+nearest, set("/nodeSelector/"+escaped(key), nearest))
		} else {
			f.Fix = e.edit(pod, "Give a node that label, or drop it from the nodeSelector", remove("/nodeSelector/"+escaped(key)))
		}
		return f
	}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil && affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		var terms []string
		has := "."
		for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			var parts []string
			for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
				parts, has = append(parts, strings.TrimSpace(fmt.Sprintf("%s %s %s", r.Key, r.Operator, strings.Join(r.Values, ",")))), e.nodesHave(r.Key)
			}
			terms = append(terms, strings.Join(parts, " and "))
		}
		f.Message = fmt.Sprintf("No node matches the pod's required node affinity (%s)%s", strings.Join(terms, "; or "), has)
		f.Fix = e.edit(pod, "Label a node to match, or drop the requirement", remove("/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution"))
	}
	return f
}

func (e *Evidence) nodeValues(key string) (values []string) {
	for _, node := range e.Nodes.Items {
		if value, has := node.Labels[key]; has && !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values
}

// nodesHave ends a sentence with what the nodes have under a key.
func (e *Evidence) nodesHave(key string) string {
	if values := e.nodeValues(key); len(values) > 0 {
		return fmt.Sprintf("; for %s the nodes have %s.", key, listed(values))
	}
	return "."
}

// placedNowhere is for a DaemonSet that looks complete because it wants no pod.
func placedNowhere(e *Evidence, set *appsv1.DaemonSet) []Finding {
	pod := &corev1.Pod{Spec: set.Spec.Template.Spec}
	if set.UID != e.Asked && e.Applied.IsZero() || set.Status.DesiredNumberScheduled > 0 || !e.Nodes.Whole || len(e.selected(pod)) > 0 {
		return nil
	}
	return []Finding{{Layer: scheduling, Reason: "NoMatchingNode", Outlook: Tolerable, Message: "It runs no pod, because no node matches its nodeSelector and required node affinity.",
		Fix: e.edit(set, "Label the nodes that it is for, or correct the nodeSelector or affinity")}}
}
