package endpoints

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/controller/pods"
	"wherry.dev/wherry/services/internal/cache"
)

func addressable(pod *corev1.Pod) bool { return pod.Status.PodIP != "" && !pods.Finished(pod) }

func groupPods(s *cache.State, service *corev1.Service) groups {
	found := groups{}
	for _, pod := range cache.Pods.Matching(s, service.Namespace, labels.SelectorFromValidatedSet(service.Spec.Selector)) {
		if addressable(pod) {
			found.add(portsOf(service, pod), endpointOf(s, service, pod))
		}
	}
	return found
}

func endpointOf(s *cache.State, service *corev1.Service, pod *corev1.Pod) discoveryv1.Endpoint {
	serving, terminating := pods.Ready(pod), pod.DeletionTimestamp != nil
	endpoint := discoveryv1.Endpoint{
		Addresses: []string{pod.Status.PodIP},
		Conditions: discoveryv1.EndpointConditions{
			Ready: new(service.Spec.PublishNotReadyAddresses || serving && !terminating), Serving: &serving, Terminating: &terminating,
		},
		TargetRef: &corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
	}
	if pod.Spec.NodeName != "" {
		endpoint.NodeName = new(pod.Spec.NodeName)
	}
	if zone := zoneOf(s.Get(cache.Nodes.Ref("", pod.Spec.NodeName))); zone != "" {
		endpoint.Zone = &zone
	}
	if pod.Spec.Hostname != "" && pod.Spec.Subdomain == service.Name {
		endpoint.Hostname = new(pod.Spec.Hostname)
	}
	return endpoint
}

// zoneOf returns "" for nil.
func zoneOf(node cache.Object) string {
	if node == nil {
		return ""
	}
	return node.GetLabels()[corev1.LabelTopologyZone]
}

// portsOf leaves out a port whose target is a name that the pod does not have.
func portsOf(service *corev1.Service, pod *corev1.Pod) (ports []discoveryv1.EndpointPort) {
	for _, port := range service.Spec.Ports {
		if number, ok := targetOf(port, pod); ok {
			ports = append(ports, discoveryv1.EndpointPort{Name: &port.Name, Port: &number, Protocol: &port.Protocol, AppProtocol: port.AppProtocol})
		}
	}
	return ports
}

func targetOf(port corev1.ServicePort, pod *corev1.Pod) (int32, bool) {
	if port.TargetPort.Type == intstr.Int {
		return port.TargetPort.IntVal, true
	}
	sidecars := slices.DeleteFunc(slices.Clone(pod.Spec.InitContainers), func(c corev1.Container) bool {
		return ptr.Deref(c.RestartPolicy, "") != corev1.ContainerRestartPolicyAlways
	})
	for _, container := range slices.Concat(pod.Spec.Containers, sidecars) {
		for _, declared := range container.Ports {
			if declared.Name == port.TargetPort.StrVal && declared.Protocol == port.Protocol {
				return declared.ContainerPort, true
			}
		}
	}
	return 0, false
}
