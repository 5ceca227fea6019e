package disruption

import (
	"fmt"
	"math"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"wherry.dev/wherry/services/internal/cache"
)

// demand returns how many pods there should be, and how many of them a budget wants healthy.
func demand(s *cache.State, budget *policyv1.PodDisruptionBudget, selected []*corev1.Pod) (expected, desired int32, err error) {
	least, most := budget.Spec.MinAvailable, budget.Spec.MaxUnavailable
	switch {
	case least == nil && most == nil:
		return 0, 0, nil
	case least != nil && least.Type == intstr.Int:
		return int32(len(selected)), least.IntVal, nil
	}
	if expected, err = scaleOf(s, selected); err != nil {
		return 0, 0, err
	}
	if least != nil {
		available, err := intstr.GetScaledValueFromIntOrPercent(least, int(expected), true)
		return expected, int32(available), err
	}
	unavailable, err := intstr.GetScaledValueFromIntOrPercent(most, int(expected), true)
	return expected, max(0, expected-int32(unavailable)), err
}

// scaleOf adds up what the pods' workloads ask for. Counting the pods would forget each one that
// has been evicted.
func scaleOf(s *cache.State, selected []*corev1.Pod) (int32, error) {
	var sum int64
	counted := map[types.UID]bool{}
	for _, pod := range selected {
		owner := metav1.GetControllerOfNoCopy(pod)
		if owner == nil {
			continue
		}
		workload := scalable(s, pod.Namespace, owner)
		if workload == nil {
			return 0, fmt.Errorf("the number of replicas of %s %s is not known; give minAvailable as a whole number", owner.Kind, owner.Name)
		}
		if above := scalable(s, pod.Namespace, metav1.GetControllerOfNoCopy(workload)); above != nil {
			workload = above
		}
		if !counted[workload.GetUID()] {
			counted[workload.GetUID()], sum = true, sum+int64(replicasOf(workload))
		}
	}
	return int32(min(sum, math.MaxInt32)), nil
}

var scalableResources = map[string]string{
	"Deployment": cache.Deployments.Resource, "ReplicaSet": cache.ReplicaSets.Resource,
	"StatefulSet": cache.StatefulSets.Resource, "ReplicationController": cache.ReplicationControllers.Resource,
}

// scalable returns the workload that owner names, or nil.
func scalable(s *cache.State, namespace string, owner *metav1.OwnerReference) cache.Object {
	if owner == nil {
		return nil
	}
	workload := s.Get(cache.Ref{Resource: scalableResources[owner.Kind], Namespace: namespace, Name: owner.Name})
	if workload == nil || workload.GetUID() != owner.UID {
		return nil
	}
	return workload
}

// replicasOf returns -1 for nil, and for a kind that has no replicas.
func replicasOf(object cache.Object) int32 {
	switch workload := object.(type) {
	case *appsv1.Deployment:
		return *workload.Spec.Replicas
	case *appsv1.ReplicaSet:
		return *workload.Spec.Replicas
	case *appsv1.StatefulSet:
		return *workload.Spec.Replicas
	case *corev1.ReplicationController:
		return *workload.Spec.Replicas
	}
	return -1
}
