package rules

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

func schedulingGates(e *Evidence, pod *corev1.Pod) []Finding {
	var gates []string
	for _, gate := range pod.Spec.SchedulingGates {
		gates = append(gates, gate.Name)
	}
	if len(gates) == 0 {
		return nil
	}
	const advice = "Run the controller that opens the gate, or remove it"
	fix := advise(advice+":", patch(pod, remove("/spec/schedulingGates")))
	if workload, state := e.workloadOf(pod); replacesBrokenPods(workload) && len(state.Template.Spec.SchedulingGates) > 0 {
		fix = e.edit(pod, advice, remove("/schedulingGates"))
	}
	return []Finding{{Layer: scheduling, Reason: "SchedulingGated", Message: fmt.Sprintf("The scheduling gate %s holds the pod back.", listed(gates)), Fix: fix}}
}

func otherScheduler(e *Evidence, pod *corev1.Pod) []Finding {
	name := pod.Spec.SchedulerName
	if pod.Spec.NodeName != "" || name == "" || name == corev1.DefaultSchedulerName || len(pod.Status.Conditions) > 0 || e.since(pod.CreationTimestamp) < settle {
		return nil
	}
	return []Finding{{Layer: scheduling, Reason: "NoScheduler", Message: fmt.Sprintf("It asks for the scheduler %q, which has not looked at it.", name),
		Fix: e.edit(pod, "Run that scheduler, or use the cluster's own", set("/schedulerName", corev1.DefaultSchedulerName))}}
}

// The scheduler counts each node under the first filter that refused it. So of the phrases in its
// message, the one from the latest filter is about the nodes that came nearest to taking the pod.
var obstacles = []struct {
	phrase  string
	explain func(*Evidence, *corev1.Pod) Finding
}{
	{"anti-affinity rules", plainly("PodAntiAffinity", "Every node that could take the pod has a pod that anti-affinity keeps it from.", "Run fewer replicas, or make the anti-affinity preferred rather than required")},
	{"pod affinity rules", plainly("PodAffinity", "No node that could take the pod has a pod that its podAffinity requires.", "Start the pods that it wants to be near, or correct its podAffinity")},
	{"missing required label", plainly("TopologySpread", "No node has the topologyKey that the pod is to be spread by.", "Label the nodes, or set whenUnsatisfiable: ScheduleAnyway")},
	{"topology spread", plainly("TopologySpread", "Any node would put the pod's topologySpreadConstraints out of balance.", "Raise maxSkew, or set whenUnsatisfiable: ScheduleAnyway")},
	{"ReadWriteOncePod", plainly("ClaimInUse", "Another pod has the ReadWriteOncePod claim that this one needs.", "Stop the other pod, or give each a claim of its own")},
	{"persistent volumes to bind", plainly("UnboundClaim", "No PersistentVolume fits the pod's claim.", "Create a volume that fits, or use a claim of another class")},
	{"PersistentVolume's node affinity", plainly("VolumeElsewhere", "The pod's volume is on a node that the pod cannot go to.", "Let the pod go to its volume's node")},
	{"Insufficient ", insufficient},
	{"Too many pods", plainly("TooManyPods", "Every node that could take the pod has as many pods as it may.", "Add a node, or run fewer replicas")},
	{"free ports", takenHostPort},
	{"untolerated taint", untolerated},
	{"were unschedulable", untolerated},
	{"were not ready", untolerated},
	{"node affinity/selector", unselected},
}

func plainly(reason, message, advice string) func(*Evidence, *corev1.Pod) Finding {
	return func(e *Evidence, pod *corev1.Pod) Finding {
		return Finding{Reason: reason, Message: message, Fix: e.edit(pod, advice)}
	}
}

func unschedulable(e *Evidence, pod *corev1.Pod) []Finding {
	verdict := podCondition(pod, corev1.PodScheduled)
	if pod.Spec.NodeName != "" || verdict.Status != corev1.ConditionFalse || verdict.Reason == corev1.PodReasonSchedulingGated {
		return nil
	}
	// What preemption could not do adds nothing.
	verdict.Message, _, _ = strings.Cut(verdict.Message, " preemption: ")
	f := Finding{Reason: verdict.Reason, Message: "No node can take the pod.", Fix: e.edit(pod, "Correct what the scheduler names")}
	switch {
	case pod.Status.NominatedNodeName != "":
		return []Finding{{Layer: scheduling, Reason: "Starting", Outlook: Underway, Message: fmt.Sprintf("Room is being made for it on %s.", pod.Status.NominatedNodeName)}}
	case e.Nodes.Whole && len(e.Nodes.Items) > 0 && len(e.selected(pod)) == 0:
		f = unselected(e, pod)
	default:
		for _, obstacle := range obstacles {
			if strings.Contains(verdict.Message, obstacle.phrase) {
				f = obstacle.explain(e, pod)
				break
			}
		}
	}
	if f.Layer == "" {
		f.Layer = scheduling
	}
	f.Quote = append(f.Quote, verdict.Reason+": "+verdict.Message)
	return []Finding{f}
}
