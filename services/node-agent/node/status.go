package node

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/internal/dockervolume"
)

const (
	maxPods = 110
	// version is the Kubernetes whose behaviour the agent follows. Charts compare against it.
	version = "v1.37.2+wherry"
)

// plan returns the transaction that makes the stored Node true, or nothing. It reads no clock.
func (k Keeper) plan(stored *corev1.Node, measured vitals, now time.Time) []client.Write {
	if stored == nil {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: k.Name, Labels: map[string]string{
			corev1.LabelHostname: k.Name, corev1.LabelOSStable: runtime.GOOS, corev1.LabelArchStable: runtime.GOARCH,
			"beta.kubernetes.io/os": runtime.GOOS, "beta.kubernetes.io/arch": runtime.GOARCH,
		}}}
		k.describe(node, measured, now)
		return []client.Write{client.Create(node)}
	}
	node := stored.DeepCopy()
	k.describe(node, measured, now)
	if equality.Semantic.DeepEqual(stored.Status, node.Status) && maps.Equal(stored.Labels, node.Labels) {
		return nil
	}
	writes := []client.Write{client.UpdateStatus(node)}
	if is := Ready(node); is != Ready(stored) {
		reason := "NodeNotReady"
		if is {
			reason = "NodeReady"
		}
		writes = append(writes, client.Record(client.Event{
			About: node, Source: EventSource(k.Name), Type: corev1.EventTypeNormal, Reason: reason,
			Message: fmt.Sprintf("Node %s status is now: %s", k.Name, reason),
		}))
	}
	return writes
}

// Ready reports whether a node says that it can run pods.
func Ready(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// describe sets what the agent owns of a Node. Others may add resources and conditions.
func (k Keeper) describe(node *corev1.Node, measured vitals, now time.Time) {
	metav1.SetMetaDataLabel(&node.ObjectMeta, dockervolume.EngineLabel, k.Engine)
	status := &node.Status
	if status.Capacity == nil {
		status.Capacity = corev1.ResourceList{}
	}
	status.Capacity[corev1.ResourceCPU] = *resource.NewQuantity(int64(k.Machine.CPUs), resource.DecimalSI)
	status.Capacity[corev1.ResourceMemory] = *resource.NewQuantity(k.Machine.Memory, resource.BinarySI)
	status.Capacity[corev1.ResourceEphemeralStorage] = *resource.NewQuantity(measured.diskSize, resource.BinarySI)
	status.Capacity[corev1.ResourcePods] = *resource.NewQuantity(maxPods, resource.DecimalSI)
	status.Allocatable = status.Capacity.DeepCopy()
	status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: k.Address.String()}, {Type: corev1.NodeHostName, Address: k.Name}}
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
		pressure(corev1.NodeMemoryPressure, measured.lowMemory, "KubeletHasInsufficientMemory", "KubeletHasSufficientMemory", "memory"),
		pressure(corev1.NodeDiskPressure, measured.lowDisk, "KubeletHasDiskPressure", "KubeletHasNoDiskPressure", "disk space"),
		pressure(corev1.NodePIDPressure, measured.lowPIDs, "KubeletHasInsufficientPID", "KubeletHasSufficientPID", "process IDs"),
		ready,
	} {
		set(status, condition, now)
	}
}

func pressure(kind corev1.NodeConditionType, low bool, whenLow, otherwise, what string) corev1.NodeCondition {
	if low {
		return corev1.NodeCondition{Type: kind, Status: corev1.ConditionTrue, Reason: whenLow, Message: "the host is running out of " + what}
	}
	return corev1.NodeCondition{Type: kind, Status: corev1.ConditionFalse, Reason: otherwise, Message: "the host has enough " + what}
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
