package rules

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"wherry.dev/wherry/services/internal/hostports"
	"wherry.dev/wherry/services/internal/terminal"
)

const nodeLost = "NodeLost"

func nodeCondition(node *corev1.Node, kind corev1.NodeConditionType) corev1.NodeCondition {
	for _, c := range node.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.NodeCondition{}
}

func revive(node string) Fix {
	return advise("Start the node again. On the machine that runs it, in the checkout:", "docker compose up --detach "+terminal.Word(node+"-agent")+" "+terminal.Word(node+"-proxy"))
}

func lostNode(e *Evidence, pod *corev1.Pod) []Finding {
	name := pod.Spec.NodeName
	// A pod that has been replaced is no longer its owner's trouble.
	if name == "" || ended(pod) || pod.DeletionTimestamp != nil && pod.UID != e.Asked && e.ownerSettled(pod) {
		return nil
	}
	f := Finding{Layer: running, Reason: nodeLost, Cause: name, Fix: revive(name)}
	switch node, seen := find(e.Nodes, name); {
	case seen && nodeCondition(node, corev1.NodeReady).Status != corev1.ConditionTrue:
		f = unreadyNode(e, node)[0]
		f.Blames = node
	case !seen && e.Nodes.Whole:
		f.Layer, f.Reason, f.Outlook = scheduling, "NoSuchNode", Stuck
		f.Message = fmt.Sprintf("It is bound to the node %q, and the nodes are %s.", name, listed(namesOf(e.Nodes.Items)))
		if _, state := e.workloadOf(pod); state.Template.Spec.NodeName == name {
			f.Fix = e.edit(pod, "Leave the choice of a node to the scheduler", remove("/nodeName"))
		}
	case !seen && podCondition(pod, corev1.PodReady).Reason == "NodeNotReady":
		f.Message = fmt.Sprintf("Its node %s has stopped reporting.", name)
	default:
		return nil
	}
	return []Finding{f}
}

func unreadyNode(e *Evidence, node *corev1.Node) []Finding {
	ready := nodeCondition(node, corev1.NodeReady)
	f := Finding{Layer: running, Reason: nodeLost, Cause: node.Name, Quote: quote(ready.Message), Fix: revive(node.Name)}
	switch ready.Status {
	case corev1.ConditionTrue:
		for _, c := range node.Status.Conditions {
			if strings.HasSuffix(string(c.Type), "Pressure") && c.Status == corev1.ConditionTrue {
				return []Finding{{Layer: running, Reason: string(c.Type), Quote: quote(c.Message),
					Message: fmt.Sprintf("The node has had %s for %s, and takes no new pods.", c.Type, span(e.since(c.LastTransitionTime))),
					Fix:     advise("Free some of that on its host.")}}
			}
		}
		return fine
	case corev1.ConditionFalse:
		f.Reason, f.Message = "NodeNotReady", fmt.Sprintf("The node %s has not been ready for %s.", node.Name, span(e.since(ready.LastTransitionTime)))
		f.Fix = advise("See what its agent says:", "docker compose logs "+terminal.Word(node.Name+"-agent"))
	case corev1.ConditionUnknown:
		f.Message = fmt.Sprintf("The node %s has stopped reporting, and was given up for lost %s ago.", node.Name, span(e.since(ready.LastTransitionTime)))
	default:
		f.Message = fmt.Sprintf("No agent has ever reported for the node %s.", node.Name)
	}
	return []Finding{f}
}

// closedHostPorts is for a port that is free on the pod's node, and taken on the host that the nodes share.
func closedHostPorts(e *Evidence, pod *corev1.Pod) []Finding {
	for _, node := range e.Nodes.Items {
		for _, port := range hostports.Of(node) {
			// One of several pods with one hostPort has it on the host, and that is as it should be.
			if port.Pod == pod.Namespace+"/"+pod.Name && port.Problem != "" && !strings.Contains(port.Problem, "is taken by") {
				return []Finding{{Layer: scheduling, Reason: "HostPortTaken", Outlook: Tolerable, Quote: quote(port.Problem),
					Message: fmt.Sprintf("Its hostPort %d is not open on the host.", port.Port), Fix: e.edit(pod, "Free the port, or choose another")}}
			}
		}
	}
	return nil
}
