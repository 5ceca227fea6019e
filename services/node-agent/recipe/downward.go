package recipe

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// podField returns the value of a fieldRef.
func podField(pod *corev1.Pod, path string) (string, error) {
	if field, key, subscripted := strings.Cut(strings.TrimSuffix(path, "']"), "['"); subscripted {
		switch field {
		case "metadata.labels":
			return pod.Labels[key], nil
		case "metadata.annotations":
			return pod.Annotations[key], nil
		}
	}
	switch path {
	case "metadata.name":
		return pod.Name, nil
	case "metadata.namespace":
		return pod.Namespace, nil
	case "metadata.uid":
		return string(pod.UID), nil
	case "metadata.labels":
		return listing(pod.Labels), nil
	case "metadata.annotations":
		return listing(pod.Annotations), nil
	case "spec.nodeName", "spec.host":
		return pod.Spec.NodeName, nil
	case "spec.serviceAccountName":
		return pod.Spec.ServiceAccountName, nil
	// Nodes and pods have one address each.
	case "status.hostIP", "status.hostIPs":
		return pod.Status.HostIP, nil
	case "status.podIP", "status.podIPs":
		return pod.Status.PodIP, nil
	}
	return "", fmt.Errorf("unsupported fieldPath: %s", path)
}

func listing(pairs map[string]string) string {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		lines = append(lines, fmt.Sprintf("%s=%q", key, pairs[key]))
	}
	return strings.Join(lines, "\n")
}

// resourceField returns the value of a resourceFieldRef, in whole divisors and rounded up.
func resourceField(pod *corev1.Pod, own string, ref *corev1.ResourceFieldSelector, allocatable corev1.ResourceList) (string, error) {
	c := Container(pod, cmp.Or(ref.ContainerName, own))
	if c.Name == "" {
		return "", fmt.Errorf("container %s not found", ref.ContainerName)
	}
	list, text, _ := strings.Cut(ref.Resource, ".")
	name := corev1.ResourceName(text)
	amount := c.Resources.Requests[name]
	if list == "limits" {
		if amount = *limit(pod, c, name); amount.IsZero() {
			amount = allocatable[name]
		}
	}
	divisor := ref.Divisor
	if divisor.IsZero() {
		divisor = *resource.NewQuantity(1, resource.DecimalSI)
	}
	whole, part := amount.Value(), divisor.Value()
	if name == corev1.ResourceCPU {
		whole, part = amount.MilliValue(), divisor.MilliValue()
	}
	return strconv.FormatInt(whole/part+min(whole%part, 1), 10), nil
}
