package node

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/dockervolume"
	"wherry.dev/wherry/services/node-agent/capacity"
)

// version is the Kubernetes whose behaviour the agent follows. Charts compare against it.
const version = "v1.37.2+wherry"

var platformLabels = map[string]string{
	corev1.LabelOSStable: runtime.GOOS, corev1.LabelArchStable: runtime.GOARCH, "beta.kubernetes.io/os": runtime.GOOS, "beta.kubernetes.io/arch": runtime.GOARCH,
}

// vitals is how the node is doing.
type vitals struct {
	// engine is why the engine does not answer.
	engine    error
	capacity  capacity.Node
	pressures []corev1.NodeConditionType
	// images is nil until the engine has been asked.
	images *[]corev1.ContainerImage
}

// plan returns the transaction that makes the stored Node true, or nothing. It reads no clock.
func (k Keeper) plan(stored *corev1.Node, measured vitals, now time.Time) []client.Write {
	if stored == nil {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: k.Name, Labels: map[string]string{corev1.LabelHostname: k.Name}}}
		k.describe(node, measured, now)
		return []client.Write{client.Create(node)}
	}
	node := stored.DeepCopy()
	k.describe(node, measured, now)
	if equality.Semantic.DeepEqual(stored.Status, node.Status) && maps.Equal(stored.Labels, node.Labels) {
		return nil
	}
	writes := []client.Write{client.UpdateStatus(node)}
	// A condition's reason is also that of its Event, with Node for Kubelet.
	for _, c := range node.Status.Conditions {
		if what, own := strings.CutPrefix(c.Reason, "Kubelet"); own && holds(node, c.Type) != holds(stored, c.Type) {
			writes = append(writes, client.Record(client.Event{
				About: node, Source: EventSource(k.Name), Type: corev1.EventTypeNormal, Reason: "Node" + what,
				Message: fmt.Sprintf("Node %s status is now: Node%s", k.Name, what),
			}))
		}
	}
	return writes
}

// Ready reports whether a node says that it can run pods.
func Ready(node *corev1.Node) bool { return holds(node, corev1.NodeReady) }

func holds(node *corev1.Node, kind corev1.NodeConditionType) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

// describe sets what the agent owns of a Node. Others may add resources and conditions.
func (k Keeper) describe(node *corev1.Node, measured vitals, now time.Time) {
	metav1.SetMetaDataLabel(&node.ObjectMeta, dockervolume.EngineLabel, k.Engine)
	for label, value := range platformLabels {
		if _, has := node.Labels[label]; !has {
			node.Labels[label] = value
		}
	}
	status := &node.Status
	if status.Capacity == nil {
		status.Capacity = corev1.ResourceList{}
	}
	maps.Copy(status.Capacity, measured.capacity.Capacity())
	status.Allocatable = status.Capacity.DeepCopy()
	maps.Copy(status.Allocatable, measured.capacity.Allocatable())
	if measured.images != nil {
		status.Images = *measured.images
	}
	status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: k.Address.String()}, {Type: corev1.NodeHostName, Address: k.Name}}
	if k.Public.IsValid() {
		status.Addresses = append(status.Addresses, corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: k.Public.String()})
	}
	status.NodeInfo = corev1.NodeSystemInfo{
		MachineID: k.Machine.ID, KernelVersion: k.Machine.Kernel, OSImage: k.Machine.OS,
		ContainerRuntimeVersion: "docker://" + k.Machine.EngineVersion, KubeletVersion: version,
		OperatingSystem: runtime.GOOS, Architecture: runtime.GOARCH,
	}

	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionFalse, Reason: "KubeletNotReady"}
	switch {
	case measured.engine != nil:
		ready.Message = measured.engine.Error()
	case node.Spec.PodCIDR == "":
		ready.Message = "the controller has not given the node a range of pod addresses"
	default:
		ready.Status, ready.Reason, ready.Message = corev1.ConditionTrue, "KubeletReady", "the agent is ready to run pods"
	}
	for _, condition := range []corev1.NodeCondition{
		measured.pressure(corev1.NodeMemoryPressure, "KubeletHasInsufficientMemory", "KubeletHasSufficientMemory", "memory"),
		measured.pressure(corev1.NodeDiskPressure, "KubeletHasDiskPressure", "KubeletHasNoDiskPressure", "disk space"),
		measured.pressure(corev1.NodePIDPressure, "KubeletHasInsufficientPID", "KubeletHasSufficientPID", "process IDs"),
		ready,
	} {
		set(status, condition, now)
	}
}

func (v vitals) pressure(kind corev1.NodeConditionType, whenLow, otherwise, what string) corev1.NodeCondition {
	if slices.Contains(v.pressures, kind) {
		return corev1.NodeCondition{Type: kind, Status: corev1.ConditionTrue, Reason: whenLow, Message: "the node is running out of " + what}
	}
	return corev1.NodeCondition{Type: kind, Status: corev1.ConditionFalse, Reason: otherwise, Message: "the node has enough " + what}
}

func set(status *corev1.NodeStatus, next corev1.NodeCondition, now time.Time) {
	next.LastHeartbeatTime, next.LastTransitionTime = metav1.NewTime(now), metav1.NewTime(now)
	i := slices.IndexFunc(status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == next.Type })
	if i < 0 {
		status.Conditions = append(status.Conditions, next)
		return
	}
	if before := status.Conditions[i]; before.Status == next.Status {
		if before.Message == next.Message {
			return
		}
		next.LastTransitionTime = before.LastTransitionTime
	}
	status.Conditions[i] = next
}
